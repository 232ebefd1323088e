"""How often the 95% intervals hold the truth, and how often the gate fails an equal agent, in simulation."""

import math
import sys
from collections.abc import Callable
from random import Random
from statistics import fmean

from headway.analysis.comparison import difference
from headway.analysis.intervals import Estimate, clustered_share, estimate_of, wilson

TRIALS, SIZES, REPEATS = 300, (20, 100), 4
RATES = [rate / 20 for rate in range(1, 20)]
LEAST_COVERAGE, MOST_FALSE_FAILS = 0.93, 0.06
random = Random(0)
# For each measure: what it stands for, a draw, its true mean and its highest value.
SHAPES: list[tuple[str, str, Callable[[], float], float, float]] = [
    ("progress", "even", random.random, 0.5, 1),
    ("progress", "mostly near 0", lambda: random.betavariate(0.5, 4.5), 0.1, 1),
    ("repetition", "0 in nine of ten", lambda: random.random() * (random.random() < 0.1), 0.05, 1),
    ("steps", "exponential", lambda: random.expovariate(0.1), 10, math.inf),
    ("cost", "log-normal", lambda: random.lognormvariate(0, 1), math.exp(0.5), math.inf),
]


def holds(estimate: Estimate, truth: float) -> bool:
    assert estimate.low is not None
    assert estimate.high is not None
    return estimate.low <= truth <= estimate.high


def wins(rate: float, count: int) -> list[float]:
    return [float(random.random() < rate) for _ in range(count)]


def plain(rate: float, count: int) -> bool:
    return holds(wilson(sum(wins(rate, count)), count), rate)


def repeated(rate: float, count: int) -> bool:
    """Each instance has a rate of its own, so its repeats are alike."""
    own = [random.betavariate(rate, 1 - rate) for _ in range(count)]
    return holds(clustered_share([fmean(wins(one, REPEATS)) for one in own], count * REPEATS), rate)


def paired(rate: float, count: int) -> bool:
    """Instances differ in difficulty, which A and B both feel. B also solves a fifth of the rest."""
    own = [random.betavariate(rate, 1 - rate) for _ in range(count)]
    a, b = ([float(random.random() < one + gain * (1 - one)) for one in own] for gain in (0, 0.2))
    return holds(difference("success", a, b).difference, 0.2 * (1 - rate))


def fails_an_equal(rate: float, count: int) -> bool:
    return difference("success", wins(rate, count), wins(rate, count)).verdict == "worse"


def main() -> int:
    missed = False
    for count in SIZES:
        print(f"{count} episodes")
        shares = {
            trial.__name__: fmean(trial(rate, count) for rate in RATES for _ in range(TRIALS))
            for trial in (plain, repeated, paired, fails_an_equal)
        }
        print(f"  success: {', '.join(f'{name} {share:.1%}' for name, share in shares.items())}")
        missed |= shares.pop("fails_an_equal") > MOST_FALSE_FAILS or min(shares.values()) < LEAST_COVERAGE
        for measure, shape, draw, truth, highest in SHAPES:
            pairs = [[[draw() for _ in range(count)] for _ in "ab"] for _ in range(10 * TRIALS)]
            found = [difference(measure, a, b) for a, b in pairs]
            alone = fmean(holds(estimate_of(a, 0, highest), truth) for a, _ in pairs)
            # B's values are halved, so that the differences are skewed too.
            halved = [difference(measure, a, [value / 2 for value in b]) for a, b in pairs]
            both = fmean(holds(one.difference, -truth / 2) for one in halved)
            fails = fmean(one.verdict == "worse" for one in found)
            print(f"  {measure}, {shape}: plain {alone:.1%}, paired {both:.1%}, fails_an_equal {fails:.1%}")
            missed |= fails > MOST_FALSE_FAILS
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
