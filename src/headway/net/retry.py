"""Try again what is worth trying again, and send fewer calls at once under rate limits."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

from headway.core.control import Control
from headway.core.errors import ModelError
from headway.net.faults import Fault, FaultKind, backoff

T = TypeVar("T")
DEFAULT_RETRIES = 12
LONGEST_ASKED_DELAY = 600
_SECONDS_BETWEEN_LOOKS = 0.1
# A server that has never answered is more likely a wrong address than an outage, so give up sooner.
_RETRIES_BEFORE_FIRST_ANSWER: dict[FaultKind, int] = {"unreachable": 2, "passing": 5}


class Abandoned(ModelError):
    """Whoever asked has stopped waiting, so the request is not sent, or not sent again."""


async def unless_abandoned(wait: Awaitable[None], is_awaited: Callable[[], bool] | None) -> None:
    """End a wait early once nobody wants what follows it."""
    if is_awaited is None:
        return await wait
    waiting = asyncio.ensure_future(wait)
    try:
        while not (await asyncio.wait([waiting], timeout=_SECONDS_BETWEEN_LOOKS))[0]:
            if not is_awaited():
                return None
        return waiting.result()
    finally:
        waiting.cancel()


class Retrier:
    """Shared by all the calls of a run to one server."""

    def __init__(self, control: Control, retries: int | None = None, per_minute: float | None = None) -> None:
        self._has_answered = False
        self._control = control
        self._retries = retries
        self._throttle = Throttle(control, per_minute)
        # An attempt calls this itself, after any wait of its own.
        self.pace = self._throttle.pace

    async def call(
        self, attempt: Callable[[], Awaitable[T]], is_awaited: Callable[[], bool] | None = None
    ) -> T:
        failures: list[FaultKind] = []
        while True:
            ticket = await self._throttle.enter()
            try:
                result = await attempt()
            except Fault as fault:
                failures.append(fault.kind)
                if fault.kind == "rate_limit":
                    self._throttle.lower(ticket)
                abandoned = Abandoned(f"{fault} The agent had stopped waiting, so it was not tried again.")
                if is_awaited and not is_awaited():
                    raise abandoned from None
                delay = self._delay(fault, failures)
            else:
                self._has_answered = True
                self._throttle.raise_a_little()
                return result
            finally:
                self._throttle.leave()
            await unless_abandoned(self._control.sleep(delay), is_awaited)
            if is_awaited and not is_awaited():
                raise abandoned

    def _delay(self, fault: Fault, failures: list[FaultKind]) -> float:
        allowed = DEFAULT_RETRIES if self._retries is None else self._retries
        unproven = self._retries is None and not self._has_answered
        early = _RETRIES_BEFORE_FIRST_ANSWER.get(fault.kind, allowed) if unproven else allowed
        if len(failures) > allowed or failures.count(fault.kind) > early:
            raise ModelError(str(fault)) from None
        delay = backoff(len(failures)) if fault.delay is None else fault.delay
        if delay > LONGEST_ASKED_DELAY:
            raise ModelError(f"{fault} It asks for a wait of {delay / 60:.0f} minutes.") from None
        if not (unproven and fault.kind == "unreachable"):  # That one is given up within moments.
            self._control.waiting(f"Waiting {delay:.1f} s before retry {len(failures)}: {fault}", delay)
        return delay


class RateLimits:
    """Spaces out the requests to each server, whichever model object sends them."""

    def __init__(self) -> None:
        self._next_starts: dict[tuple[str, float], float] = {}

    async def wait(self, server: str, per_minute: float, control: Control) -> None:
        start = max(self._next_starts.get((server, per_minute), 0.0), monotonic())
        self._next_starts[server, per_minute] = start + 60 / per_minute
        await control.sleep(start - monotonic())


class Throttle:
    """A rate limit halves the calls in flight, and each round of successes allows one more."""

    def __init__(self, control: Control, per_minute: float | None = None) -> None:
        self.limit = math.inf
        self._control = control
        self._per_minute = per_minute
        self._rate_limits = RateLimits()
        self._in_flight = 0
        self._cuts = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    async def enter(self) -> int:
        """Wait for a place, and return a ticket for `lower`."""
        if self._queue or self._in_flight + 1 > self.limit:
            await self._wait_for_place()
        else:
            self._in_flight += 1
        return self._cuts

    async def pace(self) -> None:
        """Just before a request is sent: keep to the ceiling, and send nothing once the run has stopped."""
        if self._per_minute:
            await self._rate_limits.wait("", self._per_minute, self._control)
        self._control.check()

    def leave(self) -> None:
        self._in_flight -= 1
        while self._queue and self._in_flight + 1 <= self.limit:
            waiter = self._queue.popleft()
            if not waiter.done():
                self._in_flight += 1
                waiter.set_result(None)

    def lower(self, ticket: int) -> None:
        # Calls that were sent before the last cut say nothing about whether it was enough.
        if ticket == self._cuts:
            self._cuts += 1
            self.limit = max(min(self.limit, self._in_flight) / 2, 1)

    def raise_a_little(self) -> None:
        self.limit += 1 / self.limit

    async def _wait_for_place(self) -> None:
        waiter = asyncio.get_running_loop().create_future()
        self._queue.append(waiter)
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():  # The place was granted in the same instant.
                self.leave()
            raise
