"""How good picks were. Ties are not scored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from headway.analysis.intervals import Estimate, estimate_of, wilson
from headway.apps.pickem.data.entities import Result, Week
from headway.apps.pickem.data.sources import Sources
from headway.apps.pickem.gathering import find_week
from headway.apps.pickem.picks import Pick, Sheet

_BINS = 10


@dataclass(frozen=True, slots=True)
class Bin:
    """Games with about one chance for the home team, and how often it won them."""

    games: int
    forecast: float
    won: Estimate


@dataclass(frozen=True, slots=True)
class Score:
    games: int
    correct: int
    ties: int
    accuracy: Estimate
    brier: Estimate
    # Game by game, over those that had a line.
    games_with_line: int
    accuracy_less_market: Estimate
    brier_less_market: Estimate
    calibration: list[Bin]


@dataclass(frozen=True, slots=True)
class Graded:
    """One predictor's stored picks against what happened."""

    predictor: str
    model: str | None
    score: Score
    points: int
    most_points: int
    # Games that were picked only after kickoff, and those with no result yet.
    late: int
    waiting: int


def score(picks: Sequence[Pick]) -> Score:
    decided = [(pick, (pick.margin or 0) > 0) for pick in picks if pick.margin]
    right = [(pick.pick == pick.home) == won for pick, won in decided]
    errors = [(pick.home_win_probability - won) ** 2 for pick, won in decided]
    lined = [
        (hit - ((pick.market >= 0.5) == won), error - (pick.market - won) ** 2)
        for (pick, won), hit, error in zip(decided, right, errors, strict=True)
        if pick.market is not None
    ]
    bins: dict[int, list[tuple[float, bool]]] = defaultdict(list)
    for pick, won in decided:
        bins[min(int(pick.home_win_probability * _BINS), _BINS - 1)].append((pick.home_win_probability, won))
    return Score(
        len(decided),
        sum(right),
        len(picks) - len(decided),
        wilson(sum(right), len(decided)),
        estimate_of(errors, 0, 1),
        len(lined),
        estimate_of((hits for hits, _ in lined), -1, 1),
        estimate_of((round(error, 5) for _, error in lined), -1, 1),
        [
            Bin(
                len(own),
                sum(chance for chance, _ in own) / len(own),
                wilson(sum(won for _, won in own), len(own)),
            )
            for _, own in sorted(bins.items())
        ],
    )


async def grade(sheets: Sequence[Sheet], sources: Sources, from_files: bool) -> list[Graded]:
    weeks = sorted({sheet.week for sheet in sheets})
    history = await sources.history(range(weeks[0].season, weeks[-1].season + 1)) if from_files else None
    results: dict[tuple[Week, frozenset[str]], Result] = {}
    for week in weeks:
        found = history.schedule(week) if history else None
        found = found or await sources.or_missing(find_week(sources, week), "Results", str(week))
        results |= {(week, frozenset(one.match.teams)): one for one in found.results} if found else {}
    by_predictor: dict[tuple[str, str | None], list[Sheet]] = defaultdict(list)
    for sheet in sheets:
        by_predictor[sheet.predictor, sheet.model].append(sheet)
    return [_graded(*who, own, results) for who, own in by_predictor.items()]


def _graded(
    predictor: str,
    model: str | None,
    sheets: Iterable[Sheet],
    results: dict[tuple[Week, frozenset[str]], Result],
) -> Graded:
    """Of several picks of one game, the last before kickoff counts."""
    counted: dict[Week, dict[str, Pick]] = defaultdict(dict)
    games, waiting = set(), set()
    for sheet in sheets:
        for pick in sheet.picks:
            games.add(pick.game_id)
            result = results.get((sheet.week, frozenset((pick.home, pick.away))))
            if result:  # The game may have been moved since.
                margin = result.margin if result.match.home == pick.home else -result.margin
                kickoff = result.match.kickoff if result.match.time_known else pick.kickoff
                pick = replace(pick, margin=margin, kickoff=kickoff)
            earlier = counted[sheet.week].get(pick.game_id)
            if not pick.late and (earlier is None or (earlier.made or 0) <= (pick.made or 0)):
                counted[sheet.week][pick.game_id] = pick
                waiting |= set() if result else {pick.game_id}
    points = most = 0
    for week in counted.values():
        ranks = Sheet(0, predictor, model, {}, list(week.values())).ranks()
        for pick in (pick for pick in week.values() if pick.margin):
            most += ranks[pick.game_id]
            points += ranks[pick.game_id] if (pick.pick == pick.home) == ((pick.margin or 0) > 0) else 0
    timely = [pick for week in counted.values() for pick in week.values()]
    over = [pick for pick in timely if pick.margin is not None]
    return Graded(predictor, model, score(over), points, most, len(games) - len(timely), len(waiting))
