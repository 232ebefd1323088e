"""Everything that stands between an episode and any model: cache, retries, budget and price."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from hashlib import blake2b
from typing import Any

from headway.core.adapters import is_built_in, takes
from headway.core.attachments import MEDIA_TYPES
from headway.core.control import Control
from headway.core.errors import AccessDenied, ContextOverflow, ModelError, Paused, UsageError
from headway.core.messages import NO_USAGE, Message, Reply, Request, Usage, with_options
from headway.core.text import clean, to_json
from headway.models.budget import Reservation, SharedBudget
from headway.models.resolve import ResolvedModel, resolve_other_model
from headway.models.sizes import guess_tokens, request_bytes
from headway.models.wire.markup import for_listener
from headway.net.faults import Fault
from headway.net.retry import Abandoned, RateLimits, Retrier, unless_abandoned
from headway.store.gateway import GatewayStore

# Waits until a request to this server would keep to that many a minute.
Pace = Callable[[str, float], Awaitable[None]]
# A stream cannot tell a null reply from a model that stops at once. One that keeps coming is the latter.
_EMPTY_REPLIES_RETRIED = 3
# The settings that a cached reply depends on.
_ANSWER_SETTINGS = (
    "temperature",
    "top_p",
    "max_tokens",
    "stop",
    "reasoning",
    "extra",
    "constrain",
    "base_url",
)


class Gateway:
    """All of a run's requests pass here, for its own model or for another that a request names."""

    def __init__(
        self,
        own: ResolvedModel,
        control: Control,
        store: GatewayStore | None = None,
        budget: SharedBudget | None = None,
        concurrency: int = 1,
        pace: Pace | None = None,
        needs_price: bool = False,
    ) -> None:
        pace = pace or partial(RateLimits().wait, control=control)
        self._connect = partial(
            Connection, control=control, store=store, budget=budget, concurrency=concurrency, pace=pace
        )
        self._own = own
        self._needs_price = needs_price
        self._main = self._connect(own)
        self._others: dict[str, Connection] = {}

    async def complete(self, request: Request) -> Reply:
        return await self.connection(request.options.model).complete(request)

    async def warm_up(self, messages: Sequence[Message]) -> None:
        if is_built_in(model := self._own.model) and hasattr(model, "warm_up"):
            with suppress(ModelError):  # The request that follows will say so.
                await self._main.open()
                await model.warm_up(messages)

    def connection(self, choice: Mapping[str, Any] | None) -> Connection:
        if choice is None:
            return self._main
        return self.connection_to(
            to_json(choice), partial(resolve_other_model, self._own, choice, self._needs_price)
        )

    def connection_to(self, name: str, resolve: Callable[[], ResolvedModel]) -> Connection:
        if name not in self._others:
            other = resolve()
            self._others[name] = self._main if other is self._own else self._connect(other)
        return self._others[name]

    async def close(self) -> None:
        for connection in {self._main, *self._others.values()}:
            await connection.close()


class Connection:
    """The model is opened by the first call that needs it, so a run with all its answers loads nothing."""

    def __init__(
        self,
        resolved: ResolvedModel,
        control: Control,
        store: GatewayStore | None,
        budget: SharedBudget | None,
        concurrency: int,
        pace: Pace,
    ) -> None:
        self.resolved = resolved
        self._control = control
        self._store = store
        self._budget = budget
        self._concurrency = concurrency
        settings = resolved.settings
        self._retrier = Retrier(control, settings.retries)
        self._pace = pace
        self._rpms = sorted({rpm for rpm in (settings.rpm, resolved.shared_rpm) if rpm})
        # Only now, since a model may learn these when it is prepared.
        self._context_tokens: int | None = getattr(resolved.model, "context_tokens", settings.context_tokens)
        self._output_cap: int = getattr(resolved.model, "output_cap", settings.output_cap)
        self._opening = asyncio.Lock()
        self._is_open = self._said_cut = False

    async def complete(self, request: Request) -> Reply:
        if self.resolved.attachment_types != MEDIA_TYPES:
            self._check_attachments(request)
        if self._context_tokens:
            self._check_fit(request, self._context_tokens)
        key = self._cache_key(request) if self.resolved.settings.cache else None
        if key and self._store and (reply := await self._store.recall(key)):
            if request.on_text:
                request.on_text(for_listener(reply.text, request.options.tools))
            return reply
        try:
            if not self._is_open:
                await self.open()
            reply = await self._retrier.call(partial(self._attempt, request, []), request.is_awaited)
        except AccessDenied as denial:
            self._control.stop(str(denial))
            raise Paused(str(denial)) from None
        # A reply cut short by the budget's cap is not what a run without a budget would have got.
        cut = reply.finish in ("interrupted", "rejected") or (self._budget and reply.finish == "length")
        if key and self._store and not cut:
            self._store.remember(key, reply)
        return reply

    async def close(self) -> None:
        if self._is_open and self.resolved.close:
            await self.resolved.close()

    async def open(self) -> None:
        async with self._opening:
            self._control.check()
            if not self._is_open and (open_model := self.resolved.open):
                try:
                    await (
                        open_model(concurrency=self._concurrency)
                        if takes(open_model, "concurrency")
                        else open_model()
                    )
                except UsageError as error:
                    raise AccessDenied(str(error)) from None
            self._is_open = True

    async def _attempt(self, request: Request, empty_replies: list[Fault]) -> Reply:
        reservation, cap = None, None
        if self._budget:
            cap = request.options.max_tokens or self._output_cap
            reservation = await self._budget.reserve(Usage(request_bytes(request), cap), self.resolved.price)
        usage, cost, reply = NO_USAGE, None, None
        try:
            for rpm in self._rpms:
                await unless_abandoned(self._pace(self.resolved.server, rpm), request.is_awaited)
            self._control.check()
            if request.is_awaited and not request.is_awaited():
                raise Abandoned(
                    "The agent stopped waiting before its request's turn came, so it was not sent."
                )
            reply = await self._ask(request, cap, empty_replies)
            usage, cost = reply.usage, self._cost(reply.usage, reply.cost)
        except Fault as fault:
            usage, cost = self._charge(fault, reservation)
            raise
        finally:
            if self._budget and reservation:
                self._budget.settle(reservation, usage, cost, answered=reply is not None)
        if cost == reply.cost and not reply.reasoning:
            return reply
        return Reply(reply.message, usage, reply.finish, clean(reply.reasoning), cost, raw=reply.raw)

    async def _ask(self, request: Request, cap: int | None, empty_replies: list[Fault]) -> Reply:
        capped = with_options(request, max_tokens=cap) if cap else request
        try:
            reply = await self.resolved.model.complete(capped)
        except Fault as fault:
            if fault.empty:
                empty_replies.append(fault)
            if not fault.empty or len(empty_replies) <= _EMPTY_REPLIES_RETRIED:
                raise
            reply = Reply(Message("assistant", ""), fault.usage)
        if not isinstance(reply, Reply):
            raise UsageError(f"{self.resolved.name} must return a headway.Reply, not {type(reply).__name__}.")
        chosen = request.options.max_tokens or self.resolved.settings.max_tokens
        if cap and not (chosen or request.foreign) and reply.finish == "length" and not self._said_cut:
            self._said_cut = True
            self._control.notice(
                f"A reply was cut at the budget's cap of {cap:,} tokens. --max-tokens raises it."
            )
        return reply

    def _charge(self, fault: Fault, reservation: Reservation | None) -> tuple[Usage, float | None]:
        """Keep what a failed call cost, and return what the budget should count for it."""
        known = fault.usage
        if self._store and known != NO_USAGE:
            self._store.charge(known, self._cost(known, None))
        if not (fault.lost and self._budget and reservation and self._store):
            return known, self._cost(known, None)
        likely = self._budget.likely(reservation)
        more = Usage(0 if known.input else likely.input, max(likely.output - known.output, 0))
        self._store.charge(more, self._cost(more, None), presumed=True)
        whole = replace(known, input=known.input + more.input, output=known.output + more.output)
        return whole, self._cost(whole, None)

    def _cost(self, usage: Usage, reported: float | None) -> float | None:
        """The user's own price comes first, then what the provider says it charged, then the list."""
        if self.resolved.price is None or (reported is not None and not self.resolved.settings.price):
            return reported
        return self.resolved.price(usage)

    def _check_attachments(self, request: Request) -> None:
        """For those that nothing announced before the run. Every episode would fail alike, so it stops."""
        types = (one.media_type for message in request.messages for one in message.attachments)
        if refusal := self.resolved.refusal_of(types):
            reason = f"A request has attachments, and {refusal}"
            self._control.stop(reason)
            raise Paused(reason)

    def _check_fit(self, request: Request, context_tokens: int) -> None:
        room = min(request.options.max_tokens or self._output_cap, context_tokens // 4)
        if guess_tokens(request_bytes(request)) + room > context_tokens:
            raise ContextOverflow(f"The request would not fit in {context_tokens:,} tokens.")

    def _cache_key(self, request: Request) -> bytes:
        # The seed tells two samples of one prompt apart, and finds each again in a later run.
        settings = [getattr(self.resolved.settings, name) for name in _ANSWER_SETTINGS]
        messages = list(map(_for_key, request.messages))
        identity = [self.resolved.name, settings, request.seed, messages, asdict(request.options)]
        if request.foreign:
            identity += [request.foreign.path, request.foreign.fields]
        return blake2b(to_json(identity).encode(), digest_size=20).digest()


def _for_key(message: Message) -> dict[str, Any]:
    """One without attachments must give the key that it gave before there were any."""
    fields = {name: getattr(message, name) for name in ("role", "text", "tool_calls", "tool_call_id", "echo")}
    if message.attachments:
        fields["attachments"] = [[one.name, one.digest] for one in message.attachments]
    return fields
