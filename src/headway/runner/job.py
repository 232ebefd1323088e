"""A run that is ready to go: its settings, and the live objects that they name."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from headway import __version__
from headway.agents.definitions import as_tool, listed, stored_tool
from headway.core.context import Scope
from headway.core.errors import AccessDenied, UsageError, unknown_name
from headway.core.journal import Journal
from headway.core.loop import Episode
from headway.core.messages import Model, Reply, Request
from headway.core.parts import actors_of
from headway.core.records import Step
from headway.core.seeds import derive_seed
from headway.models.keys import guard_known_keys
from headway.models.managed import Hired
from headway.models.pool import hire_other
from headway.models.prices import find_price, unknown_price
from headway.models.settings import DEFAULT_MODEL, ModelSettings
from headway.models.specs import checked_model, make_model
from headway.plugins import registry
from headway.runner.casting import AgentCast, TaskCast
from headway.runner.spec import RunSpec


@dataclass(frozen=True, slots=True)
class Given:
    """The parts of a run as a user names them. For a stored run, None stands for what it had."""

    task: Any = None
    settings: Mapping[str, Any] | None = None
    agent: Any = None
    model: str | Model | None = None
    tools: Sequence[Any] | None = None
    # Terms that flags lay over those of the tools: for a name in capitals, or "*" for all.
    tool_terms: dict[str, dict[str, Any]] | None = None


@dataclass(frozen=True, slots=True)
class Job:
    spec: RunSpec
    task: TaskCast
    agents: AgentCast
    hired: Hired
    # The other models that its task and its tools say they will ask.
    others: Sequence[Hired] = ()

    @property
    def needs_model(self) -> bool:
        return bool(self.agents.uses_model) or None in getattr(self.task.example, "models", ())

    @property
    def asks_a_person(self) -> bool:
        return self.agents.interactive or any(source.asks_a_person for source in self.agents.sources)

    def episode(
        self, number: int, journal: Journal, model: Model, on_step: Callable[[Step], object] | None = None
    ) -> Episode:
        spec = self.spec
        scope = Scope(
            number, derive_seed(spec.seed, number), journal, model, on_step, spec.max_tokens_episode
        )
        return Episode(scope, spec.rules)

    async def play(self, episode: Episode, journal: Journal) -> None:
        """Whatever the user's code wrapped or swallowed on the way, raise what really ended the episode."""
        task = asyncio.current_task()
        assert task is not None
        try:
            await episode.play(self.task.make, self.agents)
        except BaseException as raised:
            cancelled = isinstance(raised, asyncio.CancelledError)
            if cancelled and task.cancelling():
                await journal.settle(wait=False)
                raise
            while task.uncancel():  # In Python 3.11, a task group that failed leaves this count raised.
                pass
            await journal.settle()
            cause: BaseException = journal.interruption or raised
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            if isinstance(cause, asyncio.CancelledError):
                raise RuntimeError("a task that it awaited was cancelled").with_traceback(
                    cause.__traceback__
                ) from None
            raise cause from cause.__cause__
        await journal.settle()


class NoModel:
    """Stands in where a model cannot be had, and says why only if it is asked after all."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    async def complete(self, request: Request) -> Reply:
        raise AccessDenied(self._reason)


def plan(
    given: Given, options: Mapping[str, Any], store: Path, defaults: Mapping[str, Any] | None = None
) -> Job:
    """Check everything that can be checked without a call.

    An option comes from the first that has it: `options`, the agent, `defaults`, the task.
    """
    guard_known_keys(options.get("api_key_env"))
    task = TaskCast(given.task, given.settings or {})
    tools = [as_tool(tool, Path.cwd()) for tool in listed(given.tools or ())]
    agents = AgentCast(given.agent, task, tools, Path.cwd())
    stored_tools = [stored_tool(tool) for tool in tools]
    spec = RunSpec(
        task=task.found.name,
        task_version=getattr(task.example, "version", None),
        task_settings=task.settings,
        agent=agents.name,
        tools=[tool for tool in stored_tools if tool],
        tool_terms=given.tool_terms or {},
        folder=str(store.parent),
        working_folder=str(Path.cwd()),
        headway_version=__version__,
    )
    spec = spec.with_options({name: getattr(task.example, name, None) for name in ("max_steps", "episodes")})
    spec = spec.with_options(defaults or {})
    if lead := agents.lead:
        spec = spec.with_options(lead.options)
        if lead.model:
            spec = replace(spec, model=lead.model).for_model(given.model)
    spec = spec.with_options(options)
    _check_against_task(spec, task, agents)
    if spec.actor_models and not spec.model and agents.askers <= spec.actor_models.keys():
        # Nobody is left to ask the default model, so it is not downloaded.
        spec = replace(spec, model=next(iter(spec.actor_models.values())))
    job = _with_models(
        Job(spec, task, agents, _nobody(spec, "")), spec.model if given.model is None else given.model
    )
    at_once = (
        1
        if agents.interactive
        else options.get("concurrency") or getattr(job.hired.model, "concurrency", None)
    )
    named = {
        "task": task.found.named,
        "settings": task.settings_named,
        "agent": agents.named,
        "tools": all(stored_tools),
    }
    spec = replace(
        job.spec.with_options({"concurrency": at_once}),
        system_prompt=(spec.system_prompt or agents.default_prompt)
        if "system_prompt" in agents.takes
        else None,
        unnamed=[*job.spec.unnamed, *(part for part, has_name in named.items() if not has_name)],
    )
    agents.take_settings(spec, Path.cwd())
    return replace(job, spec=spec)


def revive(spec: RunSpec, given: Given, store: Path, with_model: bool = True) -> Job:
    """The job of a stored run."""
    guard_known_keys(*spec.key_variables)
    wanted = [
        part for part in spec.unnamed if getattr(given, part) is None and (with_model or part != "model")
    ]
    if wanted:
        keywords = ", ".join(f"{part}=..." for part in wanted)
        raise UsageError(
            f"This run's {' and '.join(wanted)} cannot be loaded by name. From Python, give {keywords} again."
        )
    moved = _Moved(spec.folder, store.parent)
    settings = moved.name(spec.task_settings) if given.settings is None else given.settings
    task = TaskCast(moved.name(spec.task) if given.task is None else given.task, settings)
    tools = (
        [{**tool, "source": moved.name(tool["source"])} for tool in spec.tools]
        if given.tools is None
        else given.tools
    )
    agent = moved.name(spec.agent) if given.agent is None else given.agent
    agents = AgentCast(agent, task, tools, Path(moved.name(spec.working_folder)))
    agents.take_settings(spec, Path(moved.name(spec.working_folder)))
    if not with_model:
        return Job(spec, task, agents, _nobody(spec, "A replay asks no model."))
    version = getattr(task.example, "version", None)
    if version != spec.task_version:
        raise UsageError(
            f"The run has version {spec.task_version} of its task, which is now at version {version}. "
            "Their scores would not be comparable, so start a new run."
        )
    model = moved.name(spec.model) if given.model is None else given.model
    return _with_models(Job(spec, task, agents, _nobody(spec, "")), model)


def hire(given: str | Model | None, settings: ModelSettings) -> Hired:
    chosen = (os.environ.get("HEADWAY_MODEL") or DEFAULT_MODEL) if given is None else given
    if not isinstance(chosen, str):
        name = str(getattr(chosen, "name", None) or getattr(chosen, "__name__", type(chosen).__name__))
        model = checked_model(chosen, name)
        return Hired(name, model, settings, find_price(model, settings), by_name=False)
    if settings.base_url and given is None and chosen.startswith("local/"):
        raise UsageError("--base-url needs the name of a model on that server: --model openai/NAME")
    model = make_model(chosen, settings)
    return Hired(
        getattr(model, "spec", registry.absolute(chosen)), model, settings, find_price(model, settings)
    )


def _with_models(job: Job, given: str | Model | None) -> Job:
    spec, budgeted = job.spec, job.spec.budget is not None
    if job.agents.uses_model is False and not job.needs_model:
        spec, hired = (
            replace(spec, model=None),
            _nobody(spec, "This agent says that it uses no model, but asked one."),
        )
    else:
        try:
            hired = hire(given, spec.model_settings)
        except UsageError as error:
            # Code that only might ask the default model can run without it.
            if job.needs_model or given not in (None, DEFAULT_MODEL) or os.environ.get("HEADWAY_MODEL"):
                raise
            spec, hired = replace(spec, model=DEFAULT_MODEL), _nobody(spec, str(error))
        else:
            if budgeted and hired.price is None:
                raise unknown_price(hired.name)
            unnamed = [part for part in spec.unnamed if part != "model"] + ["model"] * (not hired.by_name)
            spec = replace(spec, model=hired.name, unnamed=unnamed)
    choices: list[Mapping[str, Any]] = [
        {"model": name} for name in getattr(job.task.example, "models", ()) if name
    ]
    choices += [{"model": name} for name in spec.actor_models.values()]
    choices += [choice for source in job.agents.sources for choice in source.models]
    return replace(
        job, spec=spec, hired=hired, others=[hire_other(hired, choice, budgeted) for choice in choices]
    )


def _check_against_task(spec: RunSpec, task: TaskCast, agents: AgentCast) -> None:
    for actor in spec.actor_models.keys() - set(actors_of(task.example)):
        raise unknown_name("actor", actor, actors_of(task.example))
    most = getattr(task.example, "most_episodes", spec.episodes)
    if spec.episodes > most:
        raise UsageError(f"The task has only {most} cases, so --episodes can be {most} at most.")
    if check := getattr(task.example, "check_tools", None):
        known = all(source.names_known for source in agents.sources)
        check({source.name.casefold() for source in agents.sources} if known else set())


def _nobody(spec: RunSpec, reason: str) -> Hired:
    return Hired("", NoModel(reason), spec.model_settings, None)


@dataclass(frozen=True, slots=True)
class _Moved:
    """Finds a user's file again after the project, with its store, was moved or cloned."""

    before: str
    now: Path

    def name(self, stored: Any) -> Any:
        if isinstance(stored, dict):
            return {actor: self.name(one) for actor, one in stored.items()}
        found = (
            re.fullmatch(r"(files:)?(.+?)((?<=\.py):[\w.]+)?", stored) if isinstance(stored, str) else None
        )
        if not found or not Path(found[2]).is_absolute() or Path(found[2]).drive != Path(self.before).drive:
            return stored
        beside = Path(os.path.normpath(self.now / os.path.relpath(found[2], self.before)))
        return f"{found[1] or ''}{beside}{found[3] or ''}" if beside.exists() else stored
