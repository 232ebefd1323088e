"""Everything that stands between an episode and any model: cache, retries, budget and price."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from hashlib import blake2b

from headway.core.control import Control
from headway.core.errors import AccessDenied, ContextOverflow, Paused, UsageError
from headway.core.messages import NO_USAGE, Message, Model, Reply, Request, Usage
from headway.core.parts import takes
from headway.core.text import clean, to_json
from headway.models.budget import Purse, Reservation
from headway.models.prices import Price
from headway.models.settings import ModelSettings
from headway.models.sizes import guess_tokens, request_bytes
from headway.models.wire.markup import for_listener
from headway.net.faults import Fault
from headway.net.retry import Retrier
from headway.store.ledger import Ledger

# A stream cannot tell a null reply from a model that stops at once. One that keeps coming is the latter.
_EMPTY_REPLIES_RETRIED = 3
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


@dataclass(frozen=True, slots=True)
class Hired:
    """A model with the terms on which it is used."""

    name: str
    model: Model
    settings: ModelSettings
    price: Price | None
    # False for a user's own object, of which no second can be made with other settings.
    by_name: bool = True
    # The run's own --rpm, if this is another model at the run's server.
    shared_rpm: float | None = None

    @property
    def server(self) -> str:
        return self.settings.base_url or self.name.partition("/")[0]


class ManagedModel:
    """The model is opened by the first call that needs it, so a run with all its answers loads nothing."""

    def __init__(
        self,
        hired: Hired,
        control: Control,
        ledger: Ledger | None,
        budget: Purse | None,
        concurrency: int,
        pace: Callable[[str, float], Awaitable[None]],
    ) -> None:
        self._hired = hired
        self._control = control
        self._ledger = ledger
        self._budget = budget
        self._concurrency = concurrency
        settings = hired.settings
        self._retrier = Retrier(control, settings.retries)
        self._pace = pace
        self._rpms = sorted({rpm for rpm in (settings.rpm, hired.shared_rpm) if rpm})
        self._context_tokens: int | None = getattr(hired.model, "context_tokens", settings.context_tokens)
        self._output_cap: int = getattr(hired.model, "output_cap", settings.output_cap)
        self._opening = asyncio.Lock()
        self._is_open = self._said_cut = False

    async def complete(self, request: Request) -> Reply:
        if self._context_tokens:
            self._check_fit(request, self._context_tokens)
        key = self._cache_key(request) if self._hired.settings.cache else None
        if key and self._ledger and (reply := await self._ledger.recall(key)):
            if request.on_text:
                request.on_text(for_listener(reply.text, request.wishes.tools))
            return reply
        try:
            if not self._is_open:
                await self._open()
            reply = await self._retrier.call(partial(self._attempt, request, []))
        except AccessDenied as denial:
            self._control.stop(str(denial))
            raise Paused(str(denial)) from None
        # A reply cut short by the budget's cap is not what a run without a budget would have got.
        cut = reply.finish == "interrupted" or (self._budget and reply.finish == "length")
        if key and self._ledger and not cut:
            self._ledger.remember(key, reply)
        return reply

    async def close(self) -> None:
        if self._is_open and (close := getattr(self._hired.model, "close", None)):
            await close()

    async def _open(self) -> None:
        async with self._opening:
            self._control.check()
            if not self._is_open and (open_model := getattr(self._hired.model, "open", None)):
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
            cap = request.wishes.max_tokens or self._output_cap
            reservation = await self._budget.reserve(Usage(request_bytes(request), cap), self._hired.price)
        usage, cost, reply = NO_USAGE, None, None
        try:
            for rpm in self._rpms:
                await self._pace(self._hired.server, rpm)
            self._control.check()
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
        return Reply(reply.message, usage, reply.finish, clean(reply.reasoning), cost)

    async def _ask(self, request: Request, cap: int | None, empty_replies: list[Fault]) -> Reply:
        capped = replace(request, wishes=replace(request.wishes, max_tokens=cap)) if cap else request
        try:
            reply = await self._hired.model.complete(capped)
        except Fault as fault:
            empty_replies += [fault] * fault.empty
            if not fault.empty or len(empty_replies) <= _EMPTY_REPLIES_RETRIED:
                raise
            reply = Reply(Message("assistant", ""), fault.usage)
        if not isinstance(reply, Reply):
            raise UsageError(f"{self._hired.name} must return a headway.Reply, not {type(reply).__name__}.")
        chosen = request.wishes.max_tokens or self._hired.settings.max_tokens
        if cap and not chosen and reply.finish == "length" and not self._said_cut:
            self._said_cut = True
            self._control.notice(
                f"A reply was cut at the budget's cap of {cap:,} tokens. --max-tokens raises it."
            )
        return reply

    def _charge(self, fault: Fault, reservation: Reservation | None) -> tuple[Usage, float | None]:
        """Keep what a failed call cost, and return what the budget should count for it."""
        known = fault.usage
        if self._ledger and known != NO_USAGE:
            self._ledger.charge(known, self._cost(known, None))
        if not (fault.lost and self._budget and reservation and self._ledger):
            return known, self._cost(known, None)
        likely = self._budget.likely(reservation)
        more = Usage(0 if known.input else likely.input, max(likely.output - known.output, 0))
        self._ledger.charge(more, self._cost(more, None), presumed=True)
        whole = replace(known, input=known.input + more.input, output=known.output + more.output)
        return whole, self._cost(whole, None)

    def _cost(self, usage: Usage, reported: float | None) -> float | None:
        """The user's own price comes first, then what the provider says it charged, then the list."""
        if self._hired.price is None or (reported is not None and not self._hired.settings.price):
            return reported
        return self._hired.price(usage)

    def _check_fit(self, request: Request, context_tokens: int) -> None:
        room = min(request.wishes.max_tokens or self._output_cap, context_tokens // 4)
        if guess_tokens(request_bytes(request)) + room > context_tokens:
            raise ContextOverflow(f"The request would not fit in {context_tokens:,} tokens.")

    def _cache_key(self, request: Request) -> bytes:
        # The seed tells two samples of one prompt apart, and finds each again in a later run.
        settings = [getattr(self._hired.settings, name) for name in _ANSWER_SETTINGS]
        identity = [self._hired.name, settings, request.seed, request.messages, asdict(request.wishes)]
        return blake2b(to_json(identity).encode(), digest_size=20).digest()
