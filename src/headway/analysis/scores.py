"""The measures over a run's scored episodes. With repeats, each instance counts once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from headway.analysis.intervals import Sample, clustered_share, pass_at, wilson
from headway.core.guard import repetition_rate
from headway.core.records import Tally

_MEANS = ("progress", "best_progress", "repetition", "invalid", "steps")
_USUAL_TRIES = (2, 5, 10, 100)
MEASURES = ("success", "progress", "best_progress", "repetition", "invalid", "steps")


class Scores:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._solved = 0
        self._samples = [Sample() for _ in _MEANS]
        self._by_instance: dict[int, list[tuple[float, ...]]] = defaultdict(list)

    def add(self, episode: int, tally: Tally) -> None:
        rate, solved = repetition_rate(tally.repeats, tally.chances), tally.outcome == "solved"
        values = tally.progress, tally.best_progress, rate, tally.invalid / max(tally.steps, 1), tally.steps
        if self._settings["repeats"] > 1:
            self._by_instance[episode % self._settings["instances"]].append((solved, *values))
        else:
            self._solved += solved
            self._take(values)

    def estimates(self) -> dict[str, Any]:
        """Once, after the last episode."""
        counts = []
        for own in self._by_instance.values():
            solved, *values = zip(*own, strict=True)
            counts.append((int(sum(solved)), len(own)))
            self._take(tuple(map(fmean, values)))
        repeats, played = self._settings["repeats"], sum(count for _, count in counts)
        chances = {
            str(k): clustered_share([pass_at(k, *one) for one in counts if one[1] >= k], played // k)
            for k in sorted({1, repeats, *_USUAL_TRIES})
            if k <= repeats and counts
        }
        highest = [1.0] * (len(_MEANS) - 1) + [float(self._settings["max_steps"])]
        return {
            "success": chances.pop("1", None) or wilson(self._solved, self._samples[0].count),
            "pass_at": chances,
            **{
                name: one.estimate(0.0, most)
                for name, one, most in zip(_MEANS, self._samples, highest, strict=True)
            },
        }

    def _take(self, values: tuple[float, ...]) -> None:
        for sample, value in zip(self._samples, values, strict=True):
            sample.add(value)
