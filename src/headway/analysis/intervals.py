"""Means with 95% intervals.

A small sample of skewed values often lacks the rare ones, and then its own variance is too small. So a mean
is tested against the variance that the values would have if enough of them lay at the far end to give that
mean. For values that are 0 or 1, this is the reasoning of Wilson's interval.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

_Z = 1.959964
# Student's t at 97.5%, where the series below is not yet good to three figures.
_T_OF_FEW = {1: 12.7062, 2: 4.3027, 3: 3.1824, 4: 2.7764, 5: 2.5706}
# Up to this many values, an unseen one may lie at a limit however far away. More values soon rule that out.
_FEW = 30
# With no limit, it lies beyond those seen by their range, times this, over their number.
_UNSEEN_RANGES = 8


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean over the scored episodes, and its 95% interval. All None if no episode was scored."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None


class Sample:
    """Takes values one at a time, and keeps none of them."""

    def __init__(self) -> None:
        self.count = 0
        self.total = 0.0
        self._squares = 0.0
        self._least, self._most = math.inf, -math.inf

    def add(self, value: float) -> None:
        self.count += 1
        self.total += value
        self._squares += value * value
        if value < self._least:
            self._least = value
        if value > self._most:
            self._most = value

    def estimate(self, lowest: float, highest: float) -> Estimate:
        """The limits may be infinite. Then values that are all alike may give no interval."""
        if not self.count:
            return Estimate()
        mean = self.total / self.count
        bottom, top = self._far_ends(lowest, highest)
        if bottom == top or (self.count == 1 and math.isinf(highest - lowest)):
            return Estimate(mean)
        if self.count == 1:
            return Estimate(mean, lowest, highest)
        return between(bottom, top, mean, self._squares / self.count - mean * mean, self.count)

    def _far_ends(self, lowest: float, highest: float) -> tuple[float, float]:
        """Give the lowest and the highest value to allow for."""
        least, most, mean = self._least, self._most, self.total / self.count
        is_alike = most - least <= 1e-12 * abs(most)
        if (lowest, highest) == (0, 1) or (is_alike and math.isfinite(highest - lowest)):
            return lowest, highest
        seen_range = (abs(most) if is_alike else most - least) if math.isinf(lowest) else most - lowest

        def far_end(seen: float, limit: float) -> float:
            if math.isfinite(limit):
                return seen + (limit - seen) * min((_FEW / self.count) ** 3, 1)
            beyond = seen + math.copysign(seen_range * _UNSEEN_RANGES / self.count, limit)
            # The extreme of a long tail grows with the sample, while the mean comes nearer to normal.
            return mean + (beyond - mean) * min(math.sqrt(_FEW / self.count), 1)

        return far_end(least, lowest), far_end(most, highest)


def between(bottom: float, top: float, mean: float, variance: float, count: int) -> Estimate:
    """Give the interval for `count` values, of which unseen ones may lie as far as `bottom` and `top`."""
    variance, weight = max(variance, 0), 1 + count / t_quantile(count) ** 2

    def reach(room: float) -> float:
        # Moving the mean by r towards the end makes the variance (1 - r / room) * (variance + r * room).
        if room <= 1e-12 * abs(mean):
            return 0.0
        slope = room - variance / room
        return (slope + math.sqrt(slope * slope + 4 * weight * variance)) / (2 * weight)

    return Estimate(mean, max(mean - reach(mean - bottom), bottom), min(mean + reach(top - mean), top))


def paired_change(changes: Sequence[float], limit: float) -> Estimate:
    """Estimate the mean of changes that lie within plus and minus `limit`.

    Between equal runs each change is as likely to have the other sign. Where the signs rule that out, the
    interval stops short of 0, so that a small loss in every case is not excused by a gain that nobody saw.
    """
    found = estimate_of(changes, -limit, limit)
    if found.mean is None or found.low is None or found.high is None:
        return found
    by_chance = _Z * math.hypot(*changes) / len(changes)
    if found.mean > by_chance:
        return replace(found, low=max(found.low, found.mean - by_chance))
    if found.mean < -by_chance:
        return replace(found, high=min(found.high, found.mean + by_chance))
    return found


def paired_flips(changes: Sequence[float]) -> Estimate:
    """For changes in a yes or no. One made-up flip each way allows for few flips (Bonett and Price)."""
    mean, padded = fmean(changes), [*changes, 1, -1]
    centre, reach = fmean(padded), t_quantile(len(padded) - 1) * stdev(padded) / math.sqrt(len(padded))
    return Estimate(mean, max(min(centre - reach, mean), -1), min(max(centre + reach, mean), 1))


def estimate_of(values: Iterable[float], lowest: float, highest: float) -> Estimate:
    sample = Sample()
    for value in values:
        sample.add(value)
    return sample.estimate(lowest, highest)


def wilson(successes: float, count: float) -> Estimate:
    if not count:
        return Estimate()
    centre = (successes + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(successes * (count - successes) / count + _Z**2 / 4) / (count + _Z**2)
    return Estimate(
        successes / count, centre - reach if successes else 0.0, centre + reach if successes < count else 1.0
    )


def clustered_share(shares: Sequence[float], episodes: int) -> Estimate:
    """Wilson's interval for the mean of the instances' shares, at what their episodes are worth."""
    count = len(shares)
    if not count:
        return Estimate()
    mean = sum(shares) / count
    variance = sum((share - mean) ** 2 for share in shares) / max(count - 1, 1) / count
    worth = mean * (1 - mean) / variance * (_Z / t_quantile(count - 1)) ** 2 if variance > 1e-12 else count
    worth = min(max(worth, count), episodes)
    return replace(wilson(mean * worth, worth), mean=mean)


def pass_at(k: int, solved: int, played: int) -> float:
    """The chance that at least one of k tries succeeds, without bias."""
    return 1 - math.comb(played - solved, k) / math.comb(played, k)


def pass_all(k: int, solved: int, played: int) -> float:
    """The chance that all of k tries succeed, without bias."""
    return math.comb(solved, k) / math.comb(played, k)


def t_quantile(freedom: int) -> float:
    if freedom in _T_OF_FEW:
        return _T_OF_FEW[freedom]
    # The Cornish-Fisher expansion around the normal quantile.
    terms = (
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    )
    return _Z + sum(term / freedom**power for power, term in enumerate(terms, 1))
