"""A run that is ready to go: its settings, and the live objects that they name."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from headway import __version__
from headway.core.errors import AccessDenied, UsageError
from headway.core.messages import Model, Reply, Request
from headway.models.keys import guard_known_keys
from headway.models.managed import Hired
from headway.models.prices import find_price, unknown_price
from headway.models.settings import DEFAULT_MODEL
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


@dataclass(frozen=True, slots=True)
class Job:
    spec: RunSpec
    task: TaskCast
    agents: AgentCast
    hired: Hired


class NoModel:
    """Stands in where a model cannot be had, and says why only if it is asked after all."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    async def complete(self, request: Request) -> Reply:
        raise AccessDenied(self._reason)


def plan(given: Given, options: Mapping[str, Any], store: Path) -> Job:
    """Check everything that can be checked without a call."""
    guard_known_keys()
    task = TaskCast(given.task, given.settings or {})
    agents = AgentCast(given.agent, task, options.get("system_prompt"))
    spec = RunSpec(
        task=task.found.name,
        task_version=getattr(task.example, "version", None),
        task_settings=task.settings,
        agent=agents.name,
        folder=str(store.parent),
        headway_version=__version__,
    )
    spec = spec.with_options({"max_steps": getattr(task.example, "max_steps", None)}).with_options(options)
    spec, hired = _hire(spec, given.model, agents)
    concurrency = (
        1 if agents.interactive else options.get("concurrency") or getattr(hired.model, "concurrency", None)
    )
    named = {"task": task.found.named, "settings": task.settings_named, "agent": agents.named}
    spec = replace(
        spec.with_options({"concurrency": concurrency}),
        system_prompt=spec.system_prompt if agents.takes_prompt else None,
        unnamed=[*spec.unnamed, *(part for part, has_name in named.items() if not has_name)],
    )
    return Job(spec, task, agents, hired)


def revive(spec: RunSpec, given: Given, store: Path, with_model: bool = True) -> Job:
    """The job of a stored run."""
    guard_known_keys()
    wanted = [
        part for part in spec.unnamed if getattr(given, part) is None and (with_model or part != "model")
    ]
    if wanted:
        keywords = ", ".join(f"{part}=..." for part in wanted)
        raise UsageError(
            f"This run's {' and '.join(wanted)} cannot be loaded by name. From Python, give {keywords} again."
        )
    moved = _Moved(spec.folder, store.parent)
    settings = spec.task_settings if given.settings is None else given.settings
    task = TaskCast(moved.name(spec.task) if given.task is None else given.task, settings)
    agents = AgentCast(
        moved.name(spec.agent) if given.agent is None else given.agent, task, spec.system_prompt
    )
    if not with_model:
        return Job(spec, task, agents, _nobody(spec, "A replay asks no model."))
    version = getattr(task.example, "version", None)
    if version != spec.task_version:
        raise UsageError(
            f"The run has version {spec.task_version} of its task, which is now at version {version}. "
            "Their scores would not be comparable, so start a new run."
        )
    spec, hired = _hire(spec, moved.name(spec.model) if given.model is None else given.model, agents)
    return Job(spec, task, agents, hired)


def _hire(spec: RunSpec, given: str | Model | None, agents: AgentCast) -> tuple[RunSpec, Hired]:
    if agents.uses_model is False:
        spec = replace(spec, model=None)
        return spec, _nobody(spec, "This agent says uses_model = False, but asked a model.")
    chosen = given or os.environ.get("HEADWAY_MODEL") or DEFAULT_MODEL
    unnamed = [part for part in spec.unnamed if part != "model"]
    if isinstance(chosen, str):
        spec = replace(spec, model=registry.absolute(chosen), unnamed=unnamed)
        if spec.model_settings.base_url and chosen.startswith("local/"):
            if given is None:
                raise UsageError("--base-url needs the name of a model on that server: --model openai/NAME")
            spec = replace(spec, model_settings=replace(spec.model_settings, base_url=None, price=None))
        try:
            model = make_model(chosen, spec.model_settings)
        except UsageError as error:
            if agents.uses_model or chosen != DEFAULT_MODEL:
                raise
            return spec, _nobody(spec, str(error))
        spec = replace(spec, model=getattr(model, "spec", spec.model))
    else:
        name = str(getattr(chosen, "name", None) or getattr(chosen, "__name__", type(chosen).__name__))
        spec, model = replace(spec, model=name, unnamed=[*unnamed, "model"]), checked_model(chosen, name)
    price = find_price(model, spec.model_settings)
    if spec.budget is not None and price is None:
        raise unknown_price(spec.model)
    return spec, Hired(spec.model or "", model, spec.model_settings, price)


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
        file, _, attribute = (stored or "").rpartition(":")
        if not file.endswith(".py") or Path(file).drive != Path(self.before).drive:
            return stored
        beside = self.now / os.path.relpath(file, self.before)
        return f"{beside}:{attribute}" if beside.is_file() else stored
