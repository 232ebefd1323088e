"""What entries earned, game by game and week by week."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from headway.apps.pickem.data.entities import Result, Week
from headway.apps.pickem.pools.entries import Choice, Entry, Tiebreaker
from headway.apps.pickem.pools.rules import Pool
from headway.apps.pickem.pools.wording import line_for

Results = Mapping[tuple[Week, frozenset[str]], Result]
Outcome = Literal["won", "lost", "push", "waiting", "late"]


@dataclass(frozen=True, slots=True)
class Mark:
    game_id: str
    away: str
    home: str
    pick: str
    is_own: bool
    # The points that the pool adds to the picked team's.
    line: float | None
    # The away team's points and then the home team's.
    score: tuple[float, float] | None
    outcome: Outcome
    stake: int
    points: float


@dataclass(frozen=True, slots=True)
class WeekMarks:
    season: int
    week: int
    won: int
    lost: int
    pushes: int
    waiting: int
    points: float
    most_points: int
    # The total that was guessed, and the real one once it is known.
    tiebreaker: tuple[int, float | None] | None
    games: list[Mark]


@dataclass(frozen=True, slots=True)
class PoolMarks:
    pool: str
    kind: str
    points: float
    most_points: int
    # In a survivor pool: the week of the first loss in the latest season, if there has been one.
    out_in_week: int | None
    weeks: list[WeekMarks]


def mark_week(week: Week, entry: Entry, results: Results) -> WeekMarks:
    def result_of(game: Choice | Tiebreaker) -> Result | None:
        return results.get((week, frozenset((game.home, game.away))))

    marks = [
        _mark(one, result_of(one), entry.pool) for one in sorted(entry.choices, key=lambda one: one.kickoff)
    ]
    counts = [sum(one.outcome == outcome for one in marks) for outcome in ("won", "lost", "push", "waiting")]
    at_stake = ("won", "lost", "push") if entry.pool else ("won", "lost")
    most = sum(one.stake for one in marks if one.outcome in at_stake)
    last = result_of(entry.tiebreaker) if entry.tiebreaker else None
    tiebreaker = (entry.tiebreaker.total, sum(last.points) if last else None) if entry.tiebreaker else None
    won, lost, pushes, waiting = counts
    return WeekMarks(
        *week, won, lost, pushes, waiting, sum(one.points for one in marks), most, tiebreaker, marks
    )


def mark_pool(pool: Pool, entries: Iterable[tuple[Week, Entry]], results: Results) -> PoolMarks:
    weeks = [mark_week(week, entry, results) for week, entry in entries]
    losses = (one.week for one in weeks if one.season == weeks[-1].season and one.points < one.most_points)
    points, most = sum(one.points for one in weeks), sum(one.most_points for one in weeks)
    out = next(losses, None) if pool.kind == "survivor" else None
    return PoolMarks(pool.name, pool.kind, points, most, out, weeks)


def _mark(choice: Choice, result: Result | None, pool: Pool | None) -> Mark:
    is_home = choice.team == choice.home
    line = line_for(choice, choice.line)
    outcome: Outcome = "waiting"
    score = None
    if result:  # The game may have been moved to the other team's field.
        points = dict(zip(result.match.teams, result.points, strict=True))
        score = points[choice.away], points[choice.home]
        ahead = score[is_home] - score[not is_home] + (line or 0)
        outcome = "won" if ahead > 0 else "lost" if ahead else "push"
    outcome = "late" if choice.state == "late" else outcome
    worth = {"won": 1, "push": pool.worth_of_push if pool else 0}.get(outcome, 0)
    game = choice.game_id, choice.away, choice.home
    return Mark(*game, choice.team, choice.is_own, line, score, outcome, choice.points, worth * choice.points)
