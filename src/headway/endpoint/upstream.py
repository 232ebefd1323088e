"""Send a program's request through the gateway: where it would have gone, or to the run's own model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from headway.core.control import Control
from headway.core.errors import ContextOverflow, Paused, UsageError
from headway.core.messages import Message, RawReply, Reply, Request
from headway.core.options import RunOptions
from headway.core.text import to_json
from headway.endpoint.errors import error_reply, overflow_reply
from headway.endpoint.rendering import renderer_for
from headway.endpoint.translation import allows_parallel_calls, translated
from headway.models.forwarding import rejection
from headway.models.gateway import Connection, Gateway
from headway.models.own_provider import own_provider, provider_of, users_gateway
from headway.models.prices import unknown_price
from headway.models.resolve import ResolvedModel
from headway.wire.incoming import json_object
from headway.wire.proxied import ProxiedRequest, as_proxied


class Upstream:
    """For one actor in one episode. `choice` is a model of the actor's own."""

    def __init__(
        self,
        gateway: Gateway,
        control: Control,
        options: RunOptions,
        swaps_model: bool,
        choice: Mapping[str, Any] | None,
    ) -> None:
        self._gateway = gateway
        self._control = control
        self._options = options
        self._choice = choice
        self._swaps = swaps_model or choice is not None
        # Replies with something that their provider wants back, which the program's format cannot hold.
        self._signed: dict[tuple[str, ...], Message] = {}

    def model_of(self, proxied: ProxiedRequest) -> str | None:
        """The name under which a call is stored. None for the run's own model."""
        if self._swaps and proxied.path != "embeddings":
            return self._choice["model"] if self._choice else None
        return f"{provider_of(proxied)}/{proxied.fields['model']}" if "model" in proxied.fields else None

    async def complete(self, request: Request, knows_previous: bool) -> Reply:
        """The reply has its `raw`."""
        proxied = as_proxied(request)
        provider = provider_of(proxied)
        try:
            if not self._swaps or proxied.path == "embeddings":
                return await self._own_connection(provider, proxied).complete(request)
            connection = self._gateway.connection(self._swapped_in or None)
            if proxied.path.startswith("models"):
                return _listing(connection.resolved.name, proxied.path)
            if connection.resolved.speaks and connection.resolved.speaks(proxied):
                return await connection.complete(request)
            return await self._translate(request, proxied, connection.resolved, knows_previous)
        except ContextOverflow as overflow:
            return rejection(str(overflow), overflow_reply(provider, str(overflow)))
        except UsageError as error:
            return rejection(str(error), error_reply(provider, 400, str(error)))

    @cached_property
    def _swapped_in(self) -> dict[str, Any]:
        return {**(self._choice or {}), **users_gateway(self._gateway.connection(self._choice).resolved)}

    def _own_connection(self, provider: str, proxied: ProxiedRequest) -> Connection:
        name, settings = str(proxied.fields.get("model") or ""), self._options.model_settings
        if self._swaps:  # The run's price and limits are another model's.
            settings = replace(settings, price=None, context_tokens=None)
        try:
            connection = self._gateway.connection_to(
                f"{provider} {name}", partial(own_provider, provider, name, settings)
            )
            if proxied.is_billed and self._options.budget is not None and connection.resolved.price is None:
                raise unknown_price(connection.resolved.name, is_runs_own=False)
        except UsageError as error:  # No call can succeed until a person acts.
            self._control.stop(str(error))
            raise Paused(str(error)) from None
        return connection

    async def _translate(
        self, request: Request, proxied: ProxiedRequest, model: ResolvedModel, knows_previous: bool
    ) -> Reply:
        if not proxied.is_generation:
            raise UsageError(f"{model.name} speaks another format, and cannot answer /{proxied.path}.")
        options, settings = translated(request, model.settings, knows_previous)
        connection = self._gateway.connection(self._swapped_in | settings or None)
        renderer = renderer_for(proxied, model.name)
        messages = tuple(
            self._signed.get(_identity(one)) or replace(one, echo=None) for one in request.messages
        )
        on_text = renderer.hear if proxied.stream else None
        sent = replace(request, messages=messages, options=options, on_text=on_text, envelope=None)
        reply = await connection.complete(sent)
        if not allows_parallel_calls(proxied.fields) and len(reply.tool_calls) > 1:
            reply = replace(reply, message=Message("assistant", reply.text, reply.tool_calls[:1]))
        self.remember(reply)
        return replace(reply, raw=renderer.finish(reply))

    def remember(self, reply: Reply) -> None:
        if reply.message.echo:
            self._signed[_identity(reply.message)] = reply.message


def _identity(message: Message) -> tuple[str, ...]:
    return (
        message.role,
        message.text,
        *(f"{call.id} {call.name} {to_json(json_object(call.arguments))}" for call in message.tool_calls),
    )


def _listing(name: str, path: str) -> Reply:
    """With the fields of both providers."""
    name = path.partition("/")[2] or name
    model = {"id": name, "object": "model", "type": "model", "display_name": name, "owned_by": "headway"}
    listing = {"object": "list", "data": [model], "has_more": False, "first_id": name, "last_id": name}
    return Reply(Message("assistant", ""), cost=0.0, raw=RawReply(to_json(model if "/" in path else listing)))
