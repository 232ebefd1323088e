"""Hold a run to its dollars and tokens, however many calls are in flight."""

from __future__ import annotations

import asyncio
import math
from dataclasses import dataclass

from headway.core.control import Control
from headway.core.messages import Usage
from headway.models.prices import Price


@dataclass(frozen=True, slots=True)
class Amount:
    dollars: float = 0.0
    tokens: float = 0

    def __add__(self, other: Amount) -> Amount:
        return Amount(self.dollars + other.dollars, self.tokens + other.tokens)

    def is_below(self, limit: Amount) -> bool:
        return self.dollars < limit.dollars and self.tokens < limit.tokens


@dataclass(frozen=True, slots=True, eq=False)
class Reservation:
    bound: Usage
    amount: Amount


class Budget:
    """A call is sent only if the limit would be unreached after the worst case of all those in flight.

    So only the last call sent can cross it.
    """

    def __init__(
        self, control: Control, dollars: float | None, tokens: int | None, spent: Amount, price: Price | None
    ) -> None:
        self._control = control
        self._limit = Amount(math.inf if dollars is None else dollars, math.inf if tokens is None else tokens)
        self._spent = spent
        self._price = price
        self._open: set[Reservation] = set()
        # The most by which a provider has passed a bound, as with a preamble of its own. Until one
        # call has shown that, no other is sent.
        self._excess: Usage | None = None
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()

    async def reserve(self, bound: Usage) -> Reservation:
        async with self._turn:
            while not self._has_room():
                self._settled.clear()
                await self._settled.wait()
            excess = self._excess or Usage()
            sent, made = bound.input + excess.input, bound.output + excess.output
            # Writing to a prompt cache can cost more than plain input.
            worst = (
                max(self._price(Usage(sent, made, 0, written)) for written in (0, sent)) if self._price else 0
            )
            reservation = Reservation(bound, Amount(worst, sent + made))
            self._open.add(reservation)
            return reservation

    def settle(self, reservation: Reservation, usage: Usage | None, cost: float | None) -> None:
        """`usage` is None for a call that failed unbilled."""
        self._open.remove(reservation)
        self._settled.set()
        if usage is not None:
            self._spent += Amount(cost or 0.0, usage.input + usage.output)
            excess, bound = self._excess or Usage(), reservation.bound
            self._excess = Usage(
                max(excess.input, usage.input - bound.input), max(excess.output, usage.output - bound.output)
            )

    def _has_room(self) -> bool:
        spent, limit = self._spent, self._limit
        if spent.dollars >= limit.dollars:
            self._control.stop(f"The budget of ${limit.dollars:g} is spent. Raise it with --budget.")
        elif spent.tokens >= limit.tokens:
            self._control.stop(
                f"The budget of {limit.tokens:,} tokens is spent. Raise it with --max-tokens-total."
            )
        self._control.check()
        if self._excess is None:
            return not self._open
        return sum((held.amount for held in self._open), spent).is_below(limit)
