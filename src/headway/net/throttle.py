"""Send fewer calls at once under rate limits, and more again when they pass."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from time import monotonic

from headway.core.control import Control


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
