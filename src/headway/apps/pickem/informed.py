"""Rate teams and quarterbacks from the closing lines of games that have been played.

A line is taken to be the home side's team and quarterback, less the other side's, plus home field and rest.
A Kalman filter learns those from each line, and a little from how the game differed from it. It is for
games that have no line yet, and never looks at a game's own.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

from headway.apps.pickem.baselines import SPREAD_OF_MARGINS
from headway.apps.pickem.data.entities import Forecast, Match, Result, Week
from headway.apps.pickem.kalman import Name, RatingFilter, Terms

_HOME_EDGE = "league", "home edge"
# In 2002 to 2018: how much of a forecast margin the later closing line kept, and its variance around that.
_KEPT_BY_LINES, _KEPT_A_WEEK, _VARIANCE_OF_LINES, _VARIANCE_A_WEEK = 0.93, 0.986, 5.5, 1.8


@dataclass(frozen=True, slots=True)
class Constants:
    """In points, from `benchmarks/fit_informed.py`. Noises, spreads and drifts are standard deviations."""

    line_noise: float = 1.0
    # Teams rest their starters then.
    last_week_noise: float = 3.38
    team_spread: float = 1.35
    team_weekly_drift: float = 0.36
    team_carried_over: float = 0.587
    quarterback_spread: float = 1.01
    quarterback_weekly_drift: float = 0.155
    quarterback_yearly_drift: float = 0.599
    newcomer_deficit: float = 1.54
    second_year_gain: float = 0.928
    stand_in_cost: float = 1.64
    home_edge_weekly_drift: float = 0.0246
    per_day_of_rest: float = 0.116
    # The share of a surprise that goes to the two teams, and the share that goes to their quarterbacks.
    team_surprise: float = 0.0444
    quarterback_surprise: float = 0.0148
    # Where a game has statistics, its surprise also counts the difference in expected points.
    weight_of_expected_points: float = 0.306
    forecast_spread: float = 11.8


class Informed:
    def __init__(self, constants: Constants | None = None) -> None:
        self._constants = constants or Constants()
        self._filter = RatingFilter({_HOME_EDGE: (2.5, 0.25)}, self._constants)
        self._week: Week | None = None

    def learn(self, result: Result) -> None:
        match, constants = result.match, self._constants
        self._advance(match.week)
        terms, quarterbacks = self._terms(match), [self._quarterback(match, side) for side in (0, 1)]
        expected = self._filter.expect(terms) + self._circumstances(match)
        line, is_last = match.spread, match.week.number == match.week.last_regular
        if line is not None:
            noise = constants.last_week_noise if is_last else constants.line_noise
            self._filter.observe(terms, line - expected, noise)
        surprise = self._deserved(result) - (expected if line is None else line)
        for team, quarterback, sign in zip(match.teams, quarterbacks, (1, -1), strict=True):
            self._filter.shift(("team", team), sign * constants.team_surprise * surprise)
            self._filter.shift(quarterback, sign * constants.quarterback_surprise * surprise)
            self._filter.count_start(quarterback, match.week.season, team)
            if not is_last or team not in self._filter.starters:
                self._filter.starters[team] = quarterback

    def margin(self, match: Match) -> float:
        """By how much the home team is expected to win. It changes nothing that was learnt."""
        kept = self._constants.team_carried_over ** (
            match.week.season - self._week.season if self._week else 0
        )
        ratings = (
            sign * self._filter.rating(name) * (kept if name[0] == "team" else 1)
            for name, sign in self._terms(match).items()
        )
        return float(sum(ratings)) + self._circumstances(match)

    def forecast(self, match: Match) -> Forecast:
        margin, spread = self.margin(match), self._constants.forecast_spread
        reason = f"Earlier lines and results favour {match.teams[margin < 0]} by {abs(margin):.1f} points."
        return Forecast(NormalDist().cdf(margin / spread), (reason,))

    def later_chance(self, match: Match, weeks_ahead: int) -> float:
        """The home team's, on the scale of `market`: what its closing line can be expected to give it."""
        line = self.margin(match) * _KEPT_BY_LINES * _KEPT_A_WEEK**weeks_ahead
        variance = SPREAD_OF_MARGINS**2 + _VARIANCE_OF_LINES + _VARIANCE_A_WEEK * weeks_ahead
        return NormalDist().cdf(line / math.sqrt(variance))

    def _quarterback(self, match: Match, side: int) -> Name:
        team, named = match.teams[side], match.quarterbacks[side]
        return ("quarterback", named) if named else self._filter.starters.get(team, ("quarterback", team))

    def _terms(self, match: Match) -> Terms:
        terms: Terms = {_HOME_EDGE: not match.neutral}
        for side, team in enumerate(match.teams):
            terms["team", team] = terms[self._quarterback(match, side)] = 1 - 2 * side
        return terms

    def _circumstances(self, match: Match) -> float:
        constants, season = self._constants, match.week.season
        points = constants.per_day_of_rest * max(min(match.rest[0] - match.rest[1], 7), -7)
        for side, team in enumerate(match.teams):
            points += (1 - 2 * side) * self._filter.form(self._quarterback(match, side), season, team)
        return points

    def _deserved(self, result: Result) -> float:
        if result.statistics is None:
            return result.margin
        weight, (home, away) = self._constants.weight_of_expected_points, result.statistics
        return (1 - weight) * result.margin + weight * (home.expected_points - away.expected_points)

    def _advance(self, week: Week) -> None:
        before, self._week, constants = self._week, max(week, self._week or week), self._constants
        if before is None or week <= before:
            return
        drifts = {"team": constants.team_weekly_drift, "quarterback": constants.quarterback_weekly_drift}
        if seasons := week.season - before.season:
            share = min(constants.team_carried_over, 1) ** seasons
            self._filter.begin_season(week.season, {"team": share})
            drifts = {
                "team": constants.team_spread * math.sqrt(1 - share**2),
                "quarterback": constants.quarterback_yearly_drift,
            }
        self._filter.drift(
            drifts.get(kind, constants.home_edge_weekly_drift) ** 2 for kind, _ in self._filter.places
        )
