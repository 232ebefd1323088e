"""What a game's review says of one step. A review reads only stored steps."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Remark:
    # The possibilities after the step.
    left: int
    solver: str
    # Expected information in bits, where the game has any to gain.
    bits: float | None = None
    solver_bits: float | None = None
    # True if `left` comes from a sample.
    estimated: bool = False


def information(answers: Iterable[Hashable]) -> float:
    """The entropy of an action's answer, given that of each possibility."""
    sizes = Counter(answers).values()
    total = sum(sizes)
    return sum(size / total * math.log2(total / size) for size in sizes)
