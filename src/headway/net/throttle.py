"""Send fewer calls at once under rate limits, and more again when they pass."""

from __future__ import annotations

import asyncio
import math
from collections import deque
from time import monotonic

from headway.core.control import Control


class Throttle:
    """A rate limit halves the calls in flight, and each round of successes allows one more."""

    def __init__(self, control: Control, per_minute: float | None = None) -> None:
        self.limit = math.inf
        self._control = control
        self._spacing = 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0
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
        if self._spacing:
            start = max(self._next_start, monotonic())
            self._next_start = start + self._spacing
            await self._control.sleep(start - monotonic())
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
