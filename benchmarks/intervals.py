"""How often the 95% intervals hold the truth, and how often the gate fails an equal agent, in simulation."""

import math
import sys
from collections.abc import Callable
from random import Random
from statistics import fmean

from headway.analysis.comparison import difference
from headway.analysis.intervals import Estimate, clustered_share, estimate_of, wilson

TRIALS, SIZES, REPEATS = 300, (10, 20, 100), 4
RATES = [rate / 20 for rate in range(1, 20)]
LEAST_COVERAGE, MOST_FALSE_FAILS = 0.93, 0.06
random = Random(0)


def rarely(rare: float, usual: float) -> float:
    return rare if random.random() < 0.1 else usual


def alike_repeats() -> float:
    """An instance counts once, with the mean of its episodes."""
    rate = random.betavariate(0.2, 0.8)
    return fmean(random.random() * (random.random() < rate) for _ in range(REPEATS))


# For each measure: what it stands for, a draw, its true mean and its highest value.
SHAPES: list[tuple[str, str, Callable[[], float], float, float]] = [
    ("progress", "even", random.random, 0.5, 1),
    ("progress", "mostly near 0", lambda: random.betavariate(0.5, 4.5), 0.1, 1),
    ("progress", "mostly near 1", lambda: random.betavariate(4.5, 0.5), 0.9, 1),
    ("progress", "at both ends", lambda: random.betavariate(0.2, 0.2), 0.5, 1),
    ("progress", "1 in nineteen of twenty, else 0", lambda: float(random.random() < 0.95), 0.95, 1),
    ("progress", "low, but 1 in one of ten", lambda: rarely(1, random.uniform(0, 0.2)), 0.19, 1),
    ("progress", "four repeats that are alike", alike_repeats, 0.1, 1),
    ("repetition", "0 in nine of ten", lambda: random.random() * (random.random() < 0.1), 0.05, 1),
    ("steps", "exponential", lambda: random.expovariate(0.1), 10, math.inf),
    ("steps", "few, but the limit in one of ten", lambda: rarely(60, random.randint(3, 7)), 10.5, 60),
    ("cost", "log-normal", lambda: random.lognormvariate(0, 1), math.exp(0.5), math.inf),
    ("cost", "Pareto", lambda: random.paretovariate(2.5), 2.5 / 1.5, math.inf),
    ("score", "normal", lambda: random.gauss(2, 3), 2, math.inf),
    ("score", "with a long tail of losses", lambda: -random.lognormvariate(0, 1), -math.exp(0.5), math.inf),
]


def holds(estimate: Estimate, truth: float) -> bool:
    assert estimate.low is not None
    assert estimate.high is not None
    return estimate.low <= truth <= estimate.high


def width(estimates: list[Estimate]) -> float:
    return fmean((estimate.high or 0) - (estimate.low or 0) for estimate in estimates)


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


def paired_repeats(rate: float, count: int) -> bool:
    own = [random.betavariate(rate, 1 - rate) for _ in range(count)]
    a, b = ([fmean(wins(one + gain * (1 - one), REPEATS)) for one in own] for gain in (0, 0.2))
    return holds(difference("success", a, b).difference, 0.2 * (1 - rate))


def fails_an_equal(rate: float, count: int) -> bool:
    return difference("success", wins(rate, count), wins(rate, count)).verdict == "worse"


def main() -> int:
    missed = False
    for count in SIZES:
        print(f"{count} episodes")
        shares = {
            trial.__name__: fmean(trial(rate, count) for rate in RATES for _ in range(TRIALS))
            for trial in (plain, repeated, paired, paired_repeats, fails_an_equal)
        }
        print(f"  success: {', '.join(f'{name} {share:.1%}' for name, share in shares.items())}")
        missed |= shares.pop("fails_an_equal") > MOST_FALSE_FAILS or min(shares.values()) < LEAST_COVERAGE
        for measure, shape, draw, truth, highest in SHAPES:
            pairs = [[[draw() for _ in range(count)] for _ in "ab"] for _ in range(10 * TRIALS)]
            alone = [estimate_of(a, -math.inf if measure == "score" else 0, highest) for a, _ in pairs]
            # B's values are halved, so that the differences are skewed too.
            halved = [
                difference(measure, a, [value / 2 for value in b], limit=highest).difference for a, b in pairs
            ]
            covered = fmean(holds(estimate, truth) for estimate in alone)
            both = fmean(holds(estimate, -truth / 2) for estimate in halved)
            fails = fmean(difference(measure, a, b, limit=highest).verdict == "worse" for a, b in pairs)
            print(
                f"  {measure}, {shape}: plain {covered:.1%} (width {width(alone):.3g}), "
                f"paired {both:.1%} (width {width(halved):.3g}), fails_an_equal {fails:.1%}"
            )
            missed |= fails > MOST_FALSE_FAILS or min(covered, both) < LEAST_COVERAGE
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
