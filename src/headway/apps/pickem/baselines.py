"""The simple predictors that any other should beat, and the market, which few do."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from statistics import NormalDist

from headway.apps.pickem.data.entities import Forecast, Match, Result

# How far margins fall from the line, in points.
SPREAD_OF_MARGINS = 13.5


class Home:
    """The listed home team, as often as home teams won in earlier seasons."""

    def __init__(self) -> None:
        self._wins: dict[int, list[float]] = defaultdict(list)

    def learn(self, result: Result) -> None:
        if not (result.match.neutral or result.match.playoff):
            self._wins[result.match.week.season].append(_home_share(result))

    def forecast(self, match: Match) -> Forecast:
        earlier = [wins for season, wins in self._wins.items() if season < match.week.season]
        rate = max(sum(map(sum, earlier)) / sum(map(len, earlier)), 0.5) if earlier else 0.5
        if match.neutral:
            return Forecast(0.5, (f"{match.home} is listed at home, on a neutral field.",))
        return Forecast(rate, (f"{match.home} is at home.",))


class Record:
    """The better record of this season."""

    _PADDING = 8

    def __init__(self) -> None:
        self._wins: dict[tuple[int, str], float] = defaultdict(float)
        self._games: Counter[tuple[int, str]] = Counter()

    def learn(self, result: Result) -> None:
        share = _home_share(result)
        for team, won in (
            () if result.match.playoff else zip(result.match.teams, (share, 1 - share), strict=True)
        ):
            self._wins[result.match.week.season, team] += won
            self._games[result.match.week.season, team] += 1

    def forecast(self, match: Match) -> Forecast:
        keys = [(match.week.season, team) for team in match.teams]
        games = sum(self._games[key] for key in keys) / 2
        shares = [self._wins[key] / self._games[key] if self._games[key] else 0.5 for key in keys]
        # Both are drawn towards a half alike, so the better record stays the better.
        home, away = (0.5 + (share - 0.5) * games / (games + self._PADDING) for share in shares)
        told = [f"{key[1]} has won {self._wins[key]:g} of {self._games[key]}" for key in keys]
        return Forecast(
            home * (1 - away) / (home * (1 - away) + away * (1 - home)), (", and ".join(told) + ".",)
        )


class Elo:
    """Elo with the margin of victory, on the constants that FiveThirtyEight published."""

    _AVERAGE, _STEP, _HOME_EDGE, _CARRIED_OVER = 1505.0, 20, 65, 2 / 3

    def __init__(self) -> None:
        self._ratings: dict[str, tuple[float, int]] = {}

    def learn(self, result: Result) -> None:
        match, lead = result.match, self._lead(result.match)
        winners_lead = math.copysign(1, result.margin) * lead
        weight = (
            math.log(max(abs(result.margin), 1) + 1)
            * 2.2
            / (winners_lead / 1000 + 2.2 if result.margin else 1)
        )
        shift = self._STEP * weight * (_home_share(result) - _chance(lead))
        for team, sign in zip(match.teams, (1, -1), strict=True):
            self._ratings[team] = self._rating(team, match) + sign * shift, match.week.season

    def forecast(self, match: Match) -> Forecast:
        told = " and ".join(f"{team} {self._rating(team, match):.0f}" for team in match.teams)
        return Forecast(_chance(self._lead(match)), (f"Elo rates {told}.",))

    def _rating(self, team: str, match: Match) -> float:
        rating, season = self._ratings.get(team, (self._AVERAGE, match.week.season))
        return self._AVERAGE + (rating - self._AVERAGE) * self._CARRIED_OVER ** (match.week.season - season)

    def _lead(self, match: Match) -> float:
        edge = 0 if match.neutral else self._HOME_EDGE
        return self._rating(match.home, match) - self._rating(match.away, match) + edge


def market(match: Match) -> Forecast | None:
    if match.spread is None:
        return None
    line = f"favours {match.teams[match.spread < 0]} by {abs(match.spread):g}" if match.spread else "is even"
    return Forecast(NormalDist().cdf(match.spread / SPREAD_OF_MARGINS), (f"The betting line {line}.",))


def line_of(home_wins: float) -> float:
    """The line that `market` gave that chance for."""
    return round(NormalDist().inv_cdf(home_wins) * SPREAD_OF_MARGINS, 2)


def _home_share(result: Result) -> float:
    return 0.5 if result.margin == 0 else float(result.margin > 0)


def _chance(lead: float) -> float:
    return 1 / (1 + math.pow(10, -lead / 400))
