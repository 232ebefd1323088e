"""A Kalman filter over the ratings of teams and quarterbacks, for the predictors that rate them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

# A kind of rating, and whose it is.
Name = tuple[str, str]
# Ratings that add up to a figure, each with its factor.
Terms = dict[Name, float]
_SEASONS_REMEMBERED = 2


class RatingFilter:
    def __init__(self, start: Mapping[Name, tuple[float, float]], constants: Any) -> None:
        """`start` has means and variances. `constants` has `newcomer_deficit`, and a spread for each kind."""
        self._constants = constants
        self.places = {name: place for place, name in enumerate(start)}
        self._mean = np.array([mean for mean, _ in start.values()], float)
        self._covariance = np.diag([variance for _, variance in start.values()])
        # Each team's quarterback.
        self.starters: dict[str, Name] = {}
        self.starts: defaultdict[tuple[int, str], Counter[Name]] = defaultdict(Counter)
        self._last_seen: dict[Name, int] = {}
        self._debuts: dict[Name, int] = {}

    def rating(self, name: Name) -> float:
        if name in self.places:
            return float(self._mean[self.places[name]])
        if name[0] != "quarterback" or len(self.starters) < 30:  # In the first week all are new.
            return 0.0
        starters = [self.places[starter] for starter in self.starters.values()]
        return float(self._mean[starters].mean() - self._constants.newcomer_deficit)

    def form(self, quarterback: Name, season: int, team: str) -> float:
        """He gains for good after his first season, and loses by the share of games that others started."""
        starts = self.starts.get((season, team))
        missed = 1 - starts[quarterback] / starts.total() if starts else 0
        has_grown = season > self._debuts.get(quarterback, season)
        return float(self._constants.second_year_gain * has_grown - self._constants.stand_in_cost * missed)

    def count_start(self, quarterback: Name, season: int, team: str) -> None:
        self._last_seen[quarterback] = season
        self._debuts.setdefault(quarterback, season)
        self.starts[season, team][quarterback] += 1

    def expect(self, terms: Terms) -> float:
        """The sum of the terms. A rating that is new joins the filter."""
        for name in [name for name in terms if name not in self.places]:
            self._mean = np.append(self._mean, self.rating(name))
            self.places[name] = len(self._mean) - 1
            self._covariance = np.pad(self._covariance, (0, 1))
            self._covariance[-1, -1] = getattr(self._constants, f"{name[0]}_spread") ** 2
        return float(self._mean[[self.places[name] for name in terms]] @ np.array(list(terms.values())))

    def observe(self, terms: Terms, surprise: float, noise: float) -> None:
        """Learn that the sum of the terms was `surprise` more than expected."""
        places, signs = [self.places[name] for name in terms], np.array(list(terms.values()))
        shared = signs @ self._covariance[places]
        gain = shared / (shared[places] @ signs + noise**2)
        self._mean += gain * surprise
        self._covariance -= gain[:, None] * shared

    def shift(self, name: Name, points: float) -> None:
        self._mean[self.places[name]] += points

    def begin_season(self, season: int, kept_by_kind: Mapping[str, float]) -> None:
        """Quarterbacks who have long gone are dropped, and each kind of rating keeps its share."""
        oldest, starters = season - _SEASONS_REMEMBERED, set(self.starters.values())
        kept = [
            name for name in self.places if self._last_seen.get(name, season) >= oldest or name in starters
        ]
        places = [self.places[name] for name in kept]
        scale = np.array([kept_by_kind.get(kind, 1) for kind, _ in kept])
        self._mean = self._mean[places] * scale
        self._covariance = self._covariance[np.ix_(places, places)] * np.outer(scale, scale)
        self.places = {name: place for place, name in enumerate(kept)}

    def drift(self, variances: Iterable[float]) -> None:
        """They are in the order of `places`."""
        self._covariance += np.diag(list(variances))
