"""Give each remaining week a team of its own, so that the chance that all of them win is greatest."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from headway.apps.pickem.data.entities import LaterGame
from headway.core.errors import missing_extra

# By week and then by team: the chance that it wins.
Chances = Mapping[int, Mapping[str, float]]
_CANNOT = 1e6


@dataclass(frozen=True, slots=True)
class Option:
    """A team for this week, and the best plan that is left with it."""

    team: str
    chance: float
    # The share of the chance to survive the later weeks that is lost by using the team now.
    future_cost: float
    survival: float
    # A week, its team and that team's chance.
    plan: tuple[tuple[int, str, float], ...]


def check_solver() -> None:
    try:
        import scipy.optimize  # noqa: F401
    except ImportError:
        raise missing_extra("survivor", "A survivor pool") from None


def by_week(games: Iterable[LaterGame]) -> Chances:
    weeks: dict[int, dict[str, float]] = {}
    for game in games:
        weeks.setdefault(game.week, {}).update({game.home: game.home_wins, game.away: 1 - game.home_wins})
    return weeks


def options(now: Mapping[str, float], later: Chances, used: Collection[str]) -> list[Option]:
    """The best first. If teams run out, the last weeks are left out of every plan alike."""
    weeks = sorted(later)
    while True:
        unhindered = _plan(weeks, later, used)
        plans = {team: _plan(weeks, later, {*used, team}) for team in now if team not in used}
        if not weeks or any(plan is not None for plan in plans.values()):
            break
        weeks.pop()
    found = [
        Option(
            team, now[team], max(1 - _chance(plan) / _chance(unhindered), 0), now[team] * _chance(plan), plan
        )
        if plan is not None
        else Option(team, now[team], 1, 0, ())
        for team, plan in plans.items()
    ]
    return sorted(found, key=lambda option: (-option.survival, -option.chance, option.team))


def _plan(
    weeks: list[int], later: Chances, used: Collection[str]
) -> tuple[tuple[int, str, float], ...] | None:
    from scipy.optimize import linear_sum_assignment

    teams = sorted({team for week in weeks for team in later[week]} - set(used))
    costs = np.full((len(weeks), len(teams)), _CANNOT)
    for row, week in enumerate(weeks):
        for column, team in enumerate(teams):
            if chance := later[week].get(team):
                costs[row, column] = -math.log(chance)
    rows, columns = linear_sum_assignment(costs)
    if len(rows) < len(weeks) or costs[rows, columns].sum() >= _CANNOT:
        return None
    return tuple((week, teams[at], later[week][teams[at]]) for week, at in zip(weeks, columns, strict=True))


def _chance(plan: Iterable[tuple[int, str, float]] | None) -> float:
    return math.prod(chance for _, _, chance in plan or ())
