"""From a spec such as `openai/gpt-6-luna`, or a user's own object, to a model with its settings and price."""

from __future__ import annotations

import inspect
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from headway.core.attachments import MEDIA_TYPES, PDF
from headway.core.errors import AccessDenied, UsageError, unknown_name
from headway.core.messages import Model, Reply, Request
from headway.core.options import DEFAULT_MODEL, MODEL_OPTIONS, ModelSettings, overlay, values_of
from headway.core.signatures import is_built_in
from headway.models.prices import Price, flat_price, listed_price, unknown_price
from headway.models.stand_in import StandIn
from headway.plugins import registry
from headway.wire.proxied import ProxiedRequest

# What another model takes over from the run's: always, and where it has the same provider.
_SHARED = ("timeout", "retries", "stream", "cache", "constrain")
_SHARED_BY_PROVIDER = ("base_url", "api_key_env", "rpm")


@dataclass(frozen=True, slots=True)
class ResolvedModel:
    """A model with its settings, and the optional members of `Model` read once."""

    name: str
    model: Model
    settings: ModelSettings
    price: Price | None = None
    # False for a user's own object, of which no second can be made with other settings.
    by_name: bool = True
    # The run's own --rpm, if this is another model at the run's server.
    shared_rpm: float | None = None
    concurrency: int | None = None
    prepare: Callable[[], Awaitable[None]] | None = None
    open: Callable[..., Awaitable[None]] | None = None
    close: Callable[[], Awaitable[None]] | None = None
    # Whether it takes a program's request untranslated.
    speaks: Callable[[ProxiedRequest], bool] | None = None
    attachment_types: tuple[str, ...] = MEDIA_TYPES

    def takes(self, only_known: bool) -> tuple[str, ...]:
        """An open model's server may have been given any model, and most of those read only text."""
        is_at_maker = self.server in ("openai", "openai-responses", "anthropic", "gemini")
        says_so = not is_built_in(self.model) and hasattr(self.model, "attachment_types")
        return self.attachment_types if is_at_maker or says_so or not only_known else ()

    def refusal_of(self, media_types: Iterable[str]) -> str | None:
        """Why it cannot be sent attachments of these types, with the fix. None if it may be."""
        refused = sorted(set(media_types).difference(self.attachment_types))
        if not refused:
            return None
        takes_some = any(one != PDF for one in self.attachment_types)
        kinds = ("PDFs" if one == PDF else one if takes_some else "pictures" for one in reversed(refused))
        return (
            f"{self.name} takes no {' or '.join(dict.fromkeys(kinds))}. Choose a model that does, "
            "such as --model openai/gpt-6-luna."
        )

    @property
    def server(self) -> str:
        return self.settings.base_url or self.name.partition("/")[0]


class _NoModel:
    def __init__(self, reason: str) -> None:
        self._reason = reason

    async def complete(self, request: Request) -> Reply:
        raise AccessDenied(self._reason)


def no_model(reason: str, settings: ModelSettings) -> ResolvedModel:
    """For a run that cannot have a model. It says why only if it is asked after all."""
    return ResolvedModel("", _NoModel(reason), settings)


def resolve_model(given: str | Model | None, settings: ModelSettings) -> ResolvedModel:
    chosen = (os.environ.get("HEADWAY_MODEL") or DEFAULT_MODEL) if given is None else given
    if not isinstance(chosen, str):
        name = str(getattr(chosen, "name", None) or getattr(chosen, "__name__", type(chosen).__name__))
        return resolved_object(name, _checked_model(chosen, name), _priced(name, settings), by_name=False)
    if settings.base_url and given is None and chosen.startswith("local/"):
        raise UsageError("--base-url needs the name of a model on that server: --model openai/NAME")
    settings = _priced(chosen, settings)
    model = make_model(chosen, settings)
    return resolved_object(getattr(model, "spec", registry.absolute(chosen)), model, settings)


def resolve_other_model(own: ResolvedModel, choice: Mapping[str, Any], needs_price: bool) -> ResolvedModel:
    """The model that a judge, an actor or a nested agent names. `choice` has a "model", settings, or both."""
    options = dict(choice)
    spec = options.pop("model", None) or own.name
    if isinstance(own.model, StandIn):
        return own
    if options.keys() - MODEL_OPTIONS.keys():
        raise UsageError(f"These are not all settings of a model: {', '.join(options)}.")
    base = values_of(own.settings)
    if spec != own.name:
        # The run's server and key are for its provider. With no provider of its own, they are for this one.
        same_provider = own.name.partition("/")[0] in (spec.partition("/")[0], "local", "")
        shared = _SHARED + _SHARED_BY_PROVIDER if same_provider else _SHARED
        base = {name: base[name] for name in shared} | {"price": own.settings.prices.get(spec)}
    cleared: dict[str, Any] = {
        name: MODEL_OPTIONS[name].default for name, value in options.items() if value is None
    }
    settings = ModelSettings(**overlay(base, options) | cleared)
    if spec == own.name and (settings == own.settings or not own.by_name):
        return own
    other = resolved_object(spec, make_model(spec, settings), settings)
    if needs_price and other.price is None:
        raise unknown_price(spec, is_runs_own=False)
    return replace(other, shared_rpm=own.settings.rpm) if other.server == own.server else other


def make_model(spec: str, settings: ModelSettings) -> Model:
    """Check the name and the key, but load and connect nothing."""
    if ".py:" in spec:
        return _checked_model(registry.load("provider", spec), spec)
    if not spec.strip():
        raise UsageError("The model's name is empty. Write provider/name, or leave --model out.")
    provider, _, name = spec.partition("/")
    if provider not in registry.registered("provider"):
        hint = f"A model is written provider/name, such as openai/{name or spec}"
        hint += f", or local/{spec} for a hub repository." if name else "."
        raise unknown_name("model provider", provider, registry.registered("provider"), hint)
    if not name.strip():
        raise UsageError(f"Name a model after the provider: {provider}/NAME.")
    return _checked_model(registry.load("provider", provider)(name, settings), spec)


def _checked_model(target: object, name: str) -> Model:
    model = target() if inspect.isclass(target) else target
    if not inspect.iscoroutinefunction(getattr(model, "complete", None)):
        raise UsageError(f"{name} is not a model: it needs `async def complete(self, request)`.")
    return model  # type: ignore[return-value]


def _priced(name: str, settings: ModelSettings) -> ModelSettings:
    return replace(settings, price=settings.prices[name]) if name in settings.prices else settings


def resolved_object(name: str, model: Model, settings: ModelSettings, by_name: bool = True) -> ResolvedModel:
    rates = settings.price or getattr(model, "price", None)
    price = flat_price(rates) if rates else listed_price(*getattr(model, "price_name", (None, "")))
    members = {member: getattr(model, member, None) for member in ("concurrency", "prepare", "open", "close")}
    speaks = getattr(model, "speaks", None) if is_built_in(model) else None
    types = tuple(getattr(model, "attachment_types", MEDIA_TYPES))
    return ResolvedModel(
        name, model, settings, price, by_name, **members, speaks=speaks, attachment_types=types
    )
