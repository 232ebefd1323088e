"""Marked entries and pool backtests in a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from rich.text import Text

from headway.apps.pickem.cli.cells import interval
from headway.apps.pickem.pool_backtest import Covers, FirstPlace, Survival
from headway.apps.pickem.pools.marking import Mark, PoolMarks, WeekMarks
from headway.apps.pickem.pools.rules import Pool
from headway.apps.pickem.pools.wording import handicap
from headway.cli.display.output import console
from headway.cli.display.tables import plain_table
from headway.core.text import count, percent, printable

_COLOURS = {"won": "green", "lost": "red"}
_OUTCOMES = {"waiting": "no result", "late": "too late"}


def print_weeks(title: str, weeks: Sequence[WeekMarks]) -> None:
    """Each game of the latest week that has a result, and a line for each week."""
    screen = console()
    latest = next((one for one in reversed(weeks) if one.most_points), weeks[-1])
    screen.print(Text(f"{printable(title)} · {latest.season} week {latest.week}", "bold"))
    games = plain_table("game", "score", "pick", "", "points")
    for mark in latest.games:
        games.add_row(*_cells(mark))
    table = plain_table("week", "won", "lost", "tied", "no result", "points", "tiebreaker")
    for week in weeks:
        counts = map(str, (week.won, week.lost, week.pushes, week.waiting))
        guess, real = week.tiebreaker or (None, None)
        tiebreaker = "-" if guess is None else f"{guess}" if real is None else f"{guess}, and it was {real:g}"
        table.add_row(
            f"{week.season} week {week.week}", *counts, f"{week.points:g} of {week.most_points}", tiebreaker
        )
    screen.print(games, table)


def print_pool(marks: PoolMarks) -> None:
    label = Pool(marks.kind, marks.pool).label
    print_weeks(label.capitalize(), marks.weeks)
    standing = f"{marks.points:g} of {count(marks.most_points, 'point')}"
    if marks.kind == "survivor":
        won = count(int(marks.points), "week")
        standing = f"out in week {marks.out_in_week}" if marks.out_in_week else f"still in, with {won} won"
    console().print(Text(f"{printable(label.capitalize())}: {standing}.\n"), soft_wrap=True)


def _cells(mark: Mark) -> tuple[Text, ...]:
    pick = " ".join(
        [mark.pick, *([] if mark.line is None else [handicap(mark.line)]), *(["(yours)"] * mark.is_own)]
    )
    outcome = (
        "tied" if mark.outcome == "push" and mark.line is None else _OUTCOMES.get(mark.outcome, mark.outcome)
    )
    return (
        Text(printable(f"{mark.away} at {mark.home}")),
        Text("{:g}-{:g}".format(*mark.score) if mark.score else "-"),
        Text(printable(pick), "bold"),
        Text(outcome, _COLOURS.get(mark.outcome, "dim")),
        Text(f"{'-' if mark.outcome == 'waiting' else f'{mark.points:g}'} of {mark.stake}"),
    )


def print_played(predictor: str, pool: Pool, played: list[FirstPlace] | Covers | Survival) -> None:
    screen = console()
    screen.print(Text(f"\n{predictor} in a {pool.kind} pool", "bold"))
    if isinstance(played, Covers):
        share = interval(played.share, partial(percent, digits=1))
        counts = (
            f"Against the closing line: {played.won:,} won, {played.lost:,} lost, {played.pushes:,} pushed: "
        )
        screen.print(Text.assemble(counts, share), soft_wrap=True)
        note = (
            "Where the forecast is the line's own, the underdog is taken. "
            "The files have no earlier lines, so the gain from a stale one is not tested."
        )
    elif isinstance(played, Survival):
        table = plain_table("season", "weeks", "plan survives", "biggest favourite", "weeks really won")
        for one in played.seasons:
            chances = (percent(chance, 2) for chance in one.chances)
            table.add_row(str(one.season), str(one.weeks), *chances, "{} against {}".format(*one.lasted))
        ratio = Text.assemble("The plan's chance over the other's: ", interval(played.ratio, "{:.2f}".format))
        screen.print(table, ratio)
        note = "The chances are those of the closing lines. The real results are too few to decide."
    else:
        table = plain_table("results", "rivals", "picks finish first", "all favourites", "ratio")
        for row in played:
            rivals = row.rivals + ("" if row.planned_for == row.rivals else "*")
            shares = (interval(one, lambda share: f"{share:.2%}") for one in (row.picks, row.favourites))
            table.add_row(row.results, rivals, *shares, interval(row.ratio, "{:.1f}".format))
        screen.print(table)
        note = (
            f"{count(played[0].weeks, 'weekly pool')} of {pool.entries:,} entries. The rivals are simulated. "
            "*The picks were made for rivals who lean to favourites. Drawn results follow the closing lines. "
            "The real ones are too few to decide."
        )
    screen.print(Text(note, "dim"))
