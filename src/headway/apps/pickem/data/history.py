"""The repository of past games. It gives only what was known when a week began."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import mean

from headway.apps.pickem.data.entities import GAME_SECONDS, Match, Result, Schedule, Statistics, Week


class History:
    def __init__(self, matches: Iterable[Match], results: Iterable[Result]) -> None:
        self._matches: dict[Week, list[Match]] = defaultdict(list)
        for match in sorted(matches, key=_order):
            self._matches[match.week].append(match)
        self._results = sorted(results, key=lambda result: _order(result.match))

    @property
    def weeks(self) -> list[Week]:
        return list(self._matches)

    def schedule(self, week: Week) -> Schedule:
        """With its results, which are for scoring alone."""
        results = tuple(result for result in self._results if result.match.week == week)
        return Schedule(week, tuple(self._matches.get(week, ())), results)

    def results(self, before: Week, moment: float) -> list[Result]:
        """Those of earlier weeks that were over at that moment, oldest first."""
        return [
            result
            for result in self._results
            if result.match.week < before and result.match.kickoff + GAME_SECONDS <= moment
        ]


def team_statistics(known: Sequence[Result], team: str, season: int) -> Statistics | None:
    """This season's so far or, before its first game, last season's."""
    played = [one for one in known if one.match.week.season >= season - 1 and team in one.match.teams]
    if not played:
        return None
    latest = played[-1].match.week.season
    games = [(one, one.match.teams.index(team)) for one in played if one.match.week.season == latest]
    points = [(one.points[side], one.points[1 - side]) for one, side in games]
    wins, losses = sum(own > other for own, other in points), sum(own < other for own, other in points)
    statistics = Statistics(
        latest,
        (wins, losses, len(points) - wins - losses),
        {"points": mean(own for own, _ in points)},
        {"points allowed": mean(other for _, other in points)},
        {},
        {},
    )
    own = [one.statistics[side] for one, side in games if one.statistics]
    others = [one.statistics[1 - side] for one, side in games if one.statistics]
    if own:
        statistics.offence["passing yards"] = mean(one.passing_yards for one in own)
        statistics.offence["rushing yards"] = mean(one.rushing_yards for one in own)
        statistics.defence["yards allowed"] = mean(one.yards for one in others)
        statistics.defence["sacks"] = mean(one.sacks_taken for one in others)
        statistics.turnovers["lost"] = mean(one.giveaways for one in own)
        statistics.turnovers["taken"] = mean(one.giveaways for one in others)
    if tried := sum(one.field_goals_tried for one in own):
        made = sum(one.field_goals_made for one in own)
        statistics.special_teams["percent of field goals"] = 100 * made / tried
    if returns := sum(one.returns for one in own):
        statistics.special_teams["yards a return"] = sum(one.return_yards for one in own) / returns
    return statistics


def _order(match: Match) -> tuple[Week, float, str]:
    return match.week, match.kickoff, match.home
