"""The models of one run: its own, and any other that a judge or a nested agent names."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from headway.core.errors import UsageError
from headway.core.messages import Reply, Request
from headway.core.text import to_json
from headway.models.managed import Hired, ManagedModel
from headway.models.prices import find_price
from headway.models.settings import ModelSettings
from headway.models.specs import make_model
from headway.models.stand_in import StandIn


def hire_other(own: Hired, choice: Mapping[str, Any], needs_price: bool) -> Hired:
    """`choice` has a spec under "model", settings, or both."""
    options = dict(choice)
    spec = options.pop("model", None) or own.name
    if isinstance(own.model, StandIn):
        return own
    settings = own.settings
    if spec != own.name:
        provider, own_provider = spec.partition("/")[0], own.name.partition("/")[0]
        kept = {
            name: getattr(settings, name) for name in ("timeout", "retries", "stream", "cache", "constrain")
        }
        kept["price"] = settings.prices.get(spec)
        if own_provider in (provider, "local", ""):  # The run's server and key are for this provider.
            kept |= {name: getattr(settings, name) for name in ("base_url", "api_key_env", "rpm")}
        settings = ModelSettings(**kept)
    try:
        settings = settings.changed(options)
    except TypeError:
        raise UsageError(f"These are not all settings of a model: {', '.join(options)}.") from None
    if spec == own.name and (settings == own.settings or not own.by_name):
        return own
    model = make_model(spec, settings)
    price = find_price(model, settings)
    if needs_price and price is None:
        raise UsageError(
            f"--budget needs a price, and that of {spec} is unknown. Give dollars for a million tokens "
            f"with --price {spec}=IN,OUT. --max-tokens-total needs no price."
        )
    other = Hired(spec, model, settings, price)
    return replace(other, shared_rpm=own.settings.rpm) if other.server == own.server else other


class ModelPool:
    def __init__(
        self, own: Hired, manage: Callable[[Hired], ManagedModel], needs_price: bool = False
    ) -> None:
        self.identity = f"{own.name} {own.settings.base_url or ''}"
        self._own = own
        self._manage = manage
        self._needs_price = needs_price
        self._main = manage(own)
        self._others: dict[str, ManagedModel] = {}

    async def complete(self, request: Request) -> Reply:
        if request.wishes.model is None:
            return await self._main.complete(request)
        key = to_json(request.wishes.model)
        if key not in self._others:
            hired = hire_other(self._own, request.wishes.model, self._needs_price)
            self._others[key] = self._main if hired is self._own else self._manage(hired)
        return await self._others[key].complete(request)

    async def close(self) -> None:
        for model in {self._main, *self._others.values()}:
            await model.close()
