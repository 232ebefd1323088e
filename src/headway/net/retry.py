"""Try again what is worth trying again, and say so."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TypeVar

from headway.core.control import Control
from headway.core.errors import ModelError
from headway.net.faults import Fault, FaultKind, backoff
from headway.net.throttle import Throttle

T = TypeVar("T")
DEFAULT_RETRIES = 12
LONGEST_ASKED_DELAY = 600
# A server that has never answered is more likely a wrong address than an outage, so give up sooner.
_RETRIES_BEFORE_FIRST_ANSWER: dict[FaultKind, int] = {"unreachable": 2, "passing": 5}


class Retrier:
    """Shared by all the calls of a run to one server."""

    def __init__(self, control: Control, retries: int | None = None, per_minute: float | None = None) -> None:
        self._has_answered = False
        self._control = control
        self._retries = retries
        self._throttle = Throttle(control, per_minute)
        # An attempt calls this itself, after any wait of its own.
        self.pace = self._throttle.pace

    async def call(self, attempt: Callable[[], Awaitable[T]]) -> T:
        failures: list[FaultKind] = []
        while True:
            ticket = await self._throttle.enter()
            try:
                result = await attempt()
            except Fault as fault:
                failures.append(fault.kind)
                if fault.kind == "rate_limit":
                    self._throttle.lower(ticket)
                delay = self._delay(fault, failures)
            else:
                self._has_answered = True
                self._throttle.raise_a_little()
                return result
            finally:
                self._throttle.leave()
            await self._control.sleep(delay)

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
