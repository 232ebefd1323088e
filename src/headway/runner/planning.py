"""Make a job from what a user gives, or from a stored run."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from headway import __version__
from headway.agents.toolkit import as_tool, listed, stored_tool
from headway.core.errors import UsageError, unknown_name
from headway.core.hidden_keys import REMOVED, guard_keys, put_back, references_in
from headway.core.parts import actors_of
from headway.models.keys import guard_known_keys
from headway.runner.casting import AgentCast, TaskCast
from headway.runner.hiring import nobody, with_models
from headway.runner.job import Given, Job
from headway.runner.run_keys import missing_keys, with_agents_keys, with_key_sources, with_keys
from headway.runner.spec import RunSpec


def plan(
    given: Given, options: Mapping[str, Any], store: Path, defaults: Mapping[str, Any] | None = None
) -> Job:
    """Check everything that can be checked without a call.

    An option comes from the first that has it: `options`, the agent, `defaults`, the task.
    """
    guard_known_keys(options.get("api_key_env"))
    guard_keys([given.settings, given.tools, options])
    task = TaskCast(given.task, given.settings or {})
    tools = [as_tool(tool, Path.cwd()) for tool in listed(given.tools or ())]
    agents = AgentCast(given.agent, task, tools, Path.cwd())
    stored_tools = [stored_tool(tool) for tool in tools]
    spec = RunSpec(
        task=task.found.name,
        task_version=task.version,
        model_judged=task.model_judged,
        action_is_answer=task.info.action_is_answer,
        task_settings=task.settings,
        agent=agents.name,
        tools=[tool for tool in stored_tools if tool],
        tool_terms=given.tool_terms or {},
        folder=str(store.parent),
        working_folder=str(Path.cwd()),
        headway_version=__version__,
    )
    spec = spec.with_options({"max_steps": task.info.max_steps, "episodes": task.info.episodes})
    spec = spec.with_options(defaults or {})
    if lead := agents.lead:
        spec = spec.with_options(lead.options)
        if lead.model:
            spec = replace(spec, model=lead.model).for_model(given.model)
    spec = spec.with_options(options)
    _check_against_task(spec, task, agents)
    spec = spec.with_repeats()
    if spec.actor_models and not spec.model and agents.askers <= spec.actor_models.keys():
        # Nobody is left to ask the default model, so it is not downloaded.
        spec = replace(spec, model=next(iter(spec.actor_models.values())))
    job = with_models(
        Job(spec, task, agents, nobody(spec, "")), spec.model if given.model is None else given.model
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
    return replace(job, spec=with_key_sources(spec))


def revive(spec: RunSpec, given: Given, store: Path, ask_models: bool = True) -> Job:
    """The job of a stored run."""
    guard_known_keys(*spec.key_variables)
    guard_keys([given.settings, given.tools, given.keys])
    if given.settings and all(references_in(spec.task_settings.get(name)) for name in given.settings):
        # Only keys are given again, so the other settings stay.
        given = replace(given, settings=None, keys={**given.keys, "set": given.settings})
    spec = with_keys(spec, given)
    wanted = [
        part for part in spec.unnamed if getattr(given, part) is None and (ask_models or part != "model")
    ]
    if wanted:
        keywords = ", ".join(f"{part}=..." for part in wanted)
        raise UsageError(
            f"This run's {' and '.join(wanted)} cannot be loaded by name. From Python, give {keywords} again."
        )
    moved = _Moved(spec.folder, store.parent)
    settings = moved.name(spec.task_settings) if given.settings is None else given.settings
    lacks_key = references_in(settings) or (given.tools is None and references_in(spec.tools))
    if ask_models and lacks_key:
        raise UsageError(missing_keys(spec))
    try:
        task = _task_again(moved.name(spec.task) if given.task is None else given.task, settings, spec)
    except UsageError as error:
        raise _with_dropped_setting(error, spec.task_settings) from None
    tools = (
        [{**tool, "source": moved.name(tool["source"])} for tool in spec.tools]
        if given.tools is None
        else given.tools
    )
    agent = moved.name(spec.agent) if given.agent is None else given.agent
    working_folder = Path(moved.name(spec.working_folder))
    agents = AgentCast(agent, task, tools, working_folder)
    agents.take_settings(spec, working_folder)
    if not ask_models:
        return Job(spec, task, agents, nobody(spec, "A replay asks no model."))
    spec = with_agents_keys(spec, agents.lead.options if agents.lead else {})
    if spec.model and (missing := missing_keys(spec, ["--extra", "--base-url"])):
        raise UsageError(missing)
    if task.version != spec.task_version:
        raise UsageError(
            f"The run has version {spec.task_version} of its task, which is now at version {task.version}. "
            "Their scores would not be comparable, so start a new run."
        )
    model = moved.name(spec.model) if given.model is None else given.model
    return with_models(Job(spec, task, agents, nobody(spec, "")), model)


def _with_dropped_setting(error: UsageError, stored: Mapping[str, Any]) -> UsageError:
    for name, value in stored.items():
        if any(f"{words} {name!r}" in str(error) for words in ("setting", "unexpected keyword argument")):
            return UsageError(
                f"The run was made with {name}={value}, a setting that its task no longer has. "
                "Give the task that parameter again, or start a new run."
            )
    return error


def _task_again(task: Any, settings: Mapping[str, Any], spec: RunSpec) -> TaskCast:
    """A replay tries without a missing key, since what the task fetched with it should be on record."""
    missing = references_in(settings)
    try:
        return TaskCast(task, put_back(settings, dict.fromkeys(missing, REMOVED)), spec.rules_version)
    except UsageError as error:
        if missing:
            raise UsageError(f"{error} {missing_keys(spec, ['--set'])}") from None
        raise


def _check_against_task(spec: RunSpec, task: TaskCast, agents: AgentCast) -> None:
    for actor in spec.actor_models.keys() - set(actors_of(task.example)):
        raise unknown_name("actor", actor, actors_of(task.example))
    most = task.most_episodes
    if spec.episodes > most:
        raise UsageError(f"The task has only {most} cases, so --episodes can be {most} at most.")
    if check := task.info.check_tools:
        known = all(source.names_known for source in agents.sources)
        check({source.name.casefold() for source in agents.sources} if known else set())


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
