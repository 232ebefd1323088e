"""Rate offences, defences and quarterbacks with a Kalman filter. It uses no betting line.

A side's points are taken to be the league's level, plus its offence and its quarterback, less the other
defence, plus half the edge from home field and rest, plus noise. A stand-in quarterback plays below his
rating, and the home field is worth less between rivals, who are teams that met twice in the season before.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist

from headway.apps.pickem.data.entities import Forecast, Match, Result, Week
from headway.apps.pickem.kalman import Name, RatingFilter, Terms

# `benchmarks/fit_ratings.py` fitted every constant on the seasons up to this one.
FITTED_THROUGH = 2018
_LEVEL, _HOME_EDGE = ("league", "level"), ("league", "home edge")
# One side's in a usual game.
_POINTS, _YARDS, _FIRST_DOWNS = 22, 345, 18


@dataclass(frozen=True, slots=True)
class Constants:
    """In points. A spread, a drift and a noise are standard deviations."""

    noise: float = 9.5
    offence_spread: float = 2.63
    offence_weekly_drift: float = 0.407
    offence_carried_over: float = 0.617
    defence_spread: float = 2.82
    defence_weekly_drift: float = 0.391
    defence_carried_over: float = 0.592
    quarterback_spread: float = 2.1
    quarterback_yearly_drift: float = 1.05
    newcomer_deficit: float = 1.27
    second_year_gain: float = 0.939
    stand_in_cost: float = 3.1
    home_edge: float = 2.81
    home_edge_lost_to_rivals: float = 1.09
    home_edge_yearly_drift: float = 0.205
    per_day_of_rest: float = 0.145
    # Where a game has statistics, they correct its points for luck.
    weight_of_points: float = 0.741
    per_yard: float = 0.0197
    per_first_down: float = 0.212
    per_expected_point: float = 0.0934
    noise_with_statistics: float = 9.63
    forecast_spread: float = 12.2


class Ratings:
    def __init__(self, constants: Constants | None = None) -> None:
        self._constants = constants = constants or Constants()
        self._filter = RatingFilter(
            {_LEVEL: (_POINTS, 4), _HOME_EDGE: (constants.home_edge, 0.25)}, constants
        )
        self._week: Week | None = None
        self._last_played: dict[str, Week] = {}
        self._meetings: Counter[tuple[int, frozenset[str]]] = Counter()

    def learn(self, result: Result) -> None:
        match, constants = result.match, self._constants
        self._advance(match.week)
        noise = constants.noise_with_statistics if result.statistics else constants.noise
        for side, team in enumerate(match.teams):
            terms, quarterback = self._terms(match, side), self._quarterback(match, side)
            expected = self._filter.expect(terms) + self._circumstances(match, side)
            self._filter.observe(terms, self._deserved(result, side) - expected, noise)
            self._filter.starters[team], self._last_played[team] = quarterback, match.week
            self._filter.count_start(quarterback, match.week.season, team)
        self._meetings[match.week.season, frozenset(match.teams)] += not match.playoff

    def margin(self, match: Match) -> float:
        """By how much the home team is expected to win. It changes nothing that was learnt."""
        seasons = match.week.season - self._week.season if self._week else 0
        home, away = (
            self._circumstances(match, side)
            + sum(
                sign * self._filter.rating(name) * self._kept(name[0], seasons)
                for name, sign in self._terms(match, side).items()
            )
            for side in (0, 1)
        )
        return home - away

    def forecast(self, match: Match) -> Forecast:
        margin = self.margin(match)
        reasons = [f"Ratings favour {match.teams[margin < 0]} by {abs(margin):.1f} points."]
        for side, team in enumerate(match.teams):
            quarterback = self._quarterback(match, side)
            if team in self._filter.starters and (before := self._likely_starter(team)) != quarterback:
                change = self._worth(quarterback, match, team) - self._worth(before, match, team)
                reasons.append(f"{team} changes its quarterback, worth {change:+.1f}.")
            if (more := match.rest[side] - match.rest[1 - side]) >= 3:
                reasons.append(f"{team} has {more:g} more days of rest.")
        return Forecast(NormalDist().cdf(margin / self._constants.forecast_spread), tuple(reasons))

    def _quarterback(self, match: Match, side: int) -> Name:
        team, named = match.teams[side], match.quarterbacks[side]
        return ("quarterback", named) if named else self._likely_starter(team)

    def _likely_starter(self, team: str) -> Name:
        """Its last one. But a regular season's last game is often a rest, so after that, its usual one."""
        week = self._last_played.get(team)
        if week and week.number == week.last_regular:
            return self._filter.starts[week.season, team].most_common(1)[0][0]
        return self._filter.starters.get(team, ("quarterback", team))

    def _terms(self, match: Match, side: int) -> Terms:
        return {
            _LEVEL: 1,
            _HOME_EDGE: 0 if match.neutral else 0.5 - side,
            ("offence", match.teams[side]): 1,
            self._quarterback(match, side): 1,
            ("defence", match.teams[1 - side]): -1,
        }

    def _circumstances(self, match: Match, side: int) -> float:
        """The points that come from no rating."""
        constants = self._constants
        more_rest = max(min(match.rest[side] - match.rest[1 - side], 7), -7)
        visits_a_rival = (
            not match.neutral and self._meetings[match.week.season - 1, frozenset(match.teams)] > 1
        )
        return (
            constants.per_day_of_rest * more_rest / 2
            - constants.home_edge_lost_to_rivals * visits_a_rival * (0.5 - side)
            + self._filter.form(self._quarterback(match, side), match.week.season, match.teams[side])
        )

    def _worth(self, quarterback: Name, match: Match, team: str) -> float:
        return self._filter.rating(quarterback) + self._filter.form(quarterback, match.week.season, team)

    def _deserved(self, result: Result, side: int) -> float:
        if result.statistics is None:
            return result.points[side]
        constants, own = self._constants, result.statistics[side]
        return (
            _POINTS
            + constants.weight_of_points * (result.points[side] - _POINTS)
            + constants.per_yard * (own.yards - _YARDS)
            + constants.per_first_down * (own.first_downs - _FIRST_DOWNS)
            + constants.per_expected_point * own.expected_points
        )

    def _kept(self, kind: str, seasons: int) -> float:
        return math.pow(getattr(self._constants, f"{kind}_carried_over", 1), seasons)

    def _drift(self, name: Name, seasons: int) -> float:
        """The variance that a rating gains from one week to the next, which may be seasons later."""
        kind, constants = name[0], self._constants
        if kind in ("offence", "defence"):
            spread, weekly = (getattr(constants, f"{kind}_{part}") for part in ("spread", "weekly_drift"))
            return float(spread**2 * (1 - min(self._kept(kind, seasons), 1) ** 2) if seasons else weekly**2)
        yearly = {_LEVEL: 1.0, _HOME_EDGE: constants.home_edge_yearly_drift}
        return seasons * yearly.get(name, constants.quarterback_yearly_drift) ** 2

    def _advance(self, week: Week) -> None:
        before, self._week = self._week, max(week, self._week or week)
        if before is None or week <= before:
            return
        if seasons := week.season - before.season:
            kept = {kind: self._kept(kind, seasons) for kind in ("offence", "defence")}
            self._filter.begin_season(week.season, kept)
        self._filter.drift(self._drift(name, seasons) for name in self._filter.places)
