"""Find the models that a job will ask, and check their keys and prices."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from headway.core.errors import AccessDenied, UsageError
from headway.core.messages import Model, Reply, Request
from headway.models.keys import keys_are_elsewhere
from headway.models.managed import Hired
from headway.models.pool import hire_other
from headway.models.prices import find_price, unknown_price
from headway.models.settings import DEFAULT_MODEL, ModelSettings
from headway.models.specs import checked_model, make_model
from headway.models.stand_in import StandIn
from headway.plugins import registry
from headway.runner.job import Job
from headway.runner.spec import RunSpec


class NoModel:
    """Stands in where a model cannot be had, and says why only if it is asked after all."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    async def complete(self, request: Request) -> Reply:
        raise AccessDenied(self._reason)


def hire(given: str | Model | None, settings: ModelSettings) -> Hired:
    chosen = (os.environ.get("HEADWAY_MODEL") or DEFAULT_MODEL) if given is None else given
    if not isinstance(chosen, str):
        name = str(getattr(chosen, "name", None) or getattr(chosen, "__name__", type(chosen).__name__))
        model, settings = checked_model(chosen, name), _priced(name, settings)
        return Hired(name, model, settings, find_price(model, settings), by_name=False)
    if settings.base_url and given is None and chosen.startswith("local/"):
        raise UsageError("--base-url needs the name of a model on that server: --model openai/NAME")
    settings = _priced(chosen, settings)
    model = make_model(chosen, settings)
    return Hired(
        getattr(model, "spec", registry.absolute(chosen)), model, settings, find_price(model, settings)
    )


def _priced(name: str, settings: ModelSettings) -> ModelSettings:
    return replace(settings, price=settings.prices.get(name, settings.price))


def with_models(job: Job, given: str | Model | None) -> Job:
    token = keys_are_elsewhere.set(bool(job.spec.cluster))
    try:
        return _with_models(job, given)
    finally:
        keys_are_elsewhere.reset(token)


def _with_models(job: Job, given: str | Model | None) -> Job:
    spec, budgeted = job.spec, job.spec.budget is not None
    if job.agents.uses_model is False and not job.needs_model and not isinstance(given, StandIn):
        spec, hired = (
            replace(spec, model=None),
            nobody(spec, "This agent says that it uses no model, but asked one."),
        )
    else:
        try:
            hired = hire(given, spec.model_settings)
        except UsageError as error:
            # Code that only might ask the default model can run without it.
            if job.needs_model or given not in (None, DEFAULT_MODEL) or os.environ.get("HEADWAY_MODEL"):
                raise
            spec, hired = replace(spec, model=DEFAULT_MODEL), nobody(spec, str(error))
        else:
            if budgeted and hired.price is None:
                raise unknown_price(hired.name)
            unnamed = [part for part in spec.unnamed if part != "model"] + ["model"] * (not hired.by_name)
            spec = replace(spec, model=hired.name, unnamed=unnamed)
    choices: list[Mapping[str, Any]] = [{"model": name} for name in job.task.models if name]
    choices += [{"model": name} for name in spec.actor_models.values()]
    choices += [choice for source in job.agents.sources for choice in source.models]
    return replace(
        job, spec=spec, hired=hired, others=[hire_other(hired, choice, budgeted) for choice in choices]
    )


def nobody(spec: RunSpec, reason: str) -> Hired:
    return Hired("", NoModel(reason), spec.model_settings, None)
