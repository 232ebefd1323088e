"""Part a task's instances into training, validation and test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

from headway.core.errors import UsageError

# With fewer, not even a gain of 50 points would usually show.
FEWEST_TEST_CASES = 10
_FEWEST_OTHERS = 3


@dataclass(frozen=True, slots=True)
class Split:
    training: list[int]
    validation: list[int]
    test: list[int]


def split(keys: Sequence[Hashable], shares: Sequence[float], seed: int) -> Split:
    """Instances with the same key stay together. The order in which they are given does not matter."""
    groups = defaultdict[Hashable, list[int]](list)
    for instance, key in enumerate(keys):
        groups[key].append(instance)
    training, validation, test = list[int](), list[int](), list[int]()
    wanted = [round(len(keys) * share / sum(shares)) for share in shares]
    for key in sorted(groups, key=lambda key: blake2b(f"{seed} {key}".encode(errors="replace")).digest()):
        part = test if len(test) < wanted[2] else validation if len(validation) < wanted[1] else training
        part.extend(groups[key])
    if len(test) < FEWEST_TEST_CASES or min(len(training), len(validation)) < _FEWEST_OTHERS:
        raise UsageError(
            f"There are too few cases to tell a gain from chance: {len(training)} for training, "
            f"{len(validation)} for validation and {len(test)} for the test. The test needs at least "
            f"{FEWEST_TEST_CASES}, and the others {_FEWEST_OTHERS}. Add cases (200 in all is a good number), "
            "or for a game raise --episodes. Nothing was spent."
        )
    return Split(sorted(training), sorted(validation), sorted(test))
