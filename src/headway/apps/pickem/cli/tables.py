"""Picks, backtests and grades in a terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from rich.table import Table
from rich.text import Text

from headway.analysis.labels import short_name
from headway.apps.pickem import outputs
from headway.apps.pickem.cli import pool_tables
from headway.apps.pickem.cli.cells import interval
from headway.apps.pickem.picks import Sheet
from headway.apps.pickem.pools import wording
from headway.apps.pickem.scoring import Score
from headway.apps.pickem.service import Grades
from headway.cli.display.output import console
from headway.cli.display.tables import plain_table
from headway.core.text import count, percent, printable

_COLUMNS, _ROWS = 21, 11


def print_week(sheet: Sheet) -> None:
    screen, has_points, chosen = console(), outputs.has_points(sheet), outputs.chosen(sheet)
    by = _label(sheet.predictor, sheet.model)
    screen.print(Text(printable(f"{outputs.title(sheet)} · {by} · run {sheet.run}"), "bold"))
    width = max([4, *(len(wording.taken(choice)) for choice, _ in chosen)])
    screen.print(Text(f"{'rank  ' * has_points}{'pick':<{width}}  chance  game        kickoff", "dim"))
    for choice, pick in chosen:
        line = Text.assemble(
            f"{choice.points:>4}  " * has_points,
            (f"{printable(wording.taken(choice)):<{width}}  {percent(choice.chance):>6}", "bold"),
            f"  {printable(outputs.game(pick)):<10}  {outputs.local_time(pick)}",
        )
        screen.print(line)
        links = [f"{one['headline']}: {one['link']}" for one in pick.articles]
        for reason in [*outputs.reasons(choice, pick), *links]:
            style = "yellow" if reason.startswith("An upset") else "dim"
            screen.print(Text(f"{'':6}{printable(reason)}", style), soft_wrap=True)
    if options := sheet.as_entry().options:
        table = plain_table(*wording.OPTION_HEADINGS)
        for option in options:
            table.add_row(*map(printable, wording.option_cells(option)))
        screen.print(table)
    for remark in outputs.remarks(sheet):
        screen.print(
            Text(printable(remark), "yellow" if remark.startswith("Missing") else ""), soft_wrap=True
        )


def print_backtest(sheets: Sequence[Sheet], scores: Mapping[str, Score], unscored: Sequence[int]) -> None:
    """`unscored` has, for each sheet, how many of its weeks ended in error or are unfinished."""
    screen, settings, first = console(), sheets[0].settings, scores[sheets[0].predictor]
    seasons = "-".join(map(str, dict.fromkeys((settings["first_season"], settings["last_season"]))))
    if settings.get("last_week", 30) < 30:
        seasons += f", weeks {settings['first_week']}-{settings['last_week']}"
    screen.print(Text(f"Backtest of {seasons} · {count(first.ties, 'tie')} not scored", "bold"))
    labelled = {_label(sheet.predictor, sheet.model): scores[sheet.predictor] for sheet in sheets}
    weeks = {_label(sheet.predictor, sheet.model): own for sheet, own in zip(sheets, unscored, strict=True)}
    screen.print(*filter(None, [_scores(labelled, weeks), _against_market(labelled, weeks)]))
    screen.print(Text("With 95% intervals. A lower Brier score is better.", "dim"))
    if settings.get("pool"):
        return
    screen.print()
    screen.print(
        Text("Calibration: how often the home team won (up), by the chance it was given (across)", "bold")
    )
    plots = [_calibration(name, score) for name, score in scores.items() if score.games]
    across = max(screen.width // (_COLUMNS + 7), 1)
    for start in range(0, len(plots), across):
        grid = Table.grid(padding=(0, 2))
        grid.add_row(*plots[start : start + across])
        screen.print(grid)
    screen.print(Text("● has 30 games or more, and ○ fewer. The dots mark perfect calibration.", "dim"))


def print_grades(grades: Grades) -> None:
    screen, graded = console(), grades.predictors
    for pool in grades.pools:
        pool_tables.print_pool(pool)
    for one in graded:
        if one.weeks and (one.predictor, one.model) in grades.unpooled:
            pool_tables.print_weeks(_label(one.predictor, one.model), one.weeks)
    scored = {_label(one.predictor, one.model): one.score for one in graded if one.score.games}
    if scored:
        screen.print(_scores(scored, {}), _against_market(scored, {}))
    for one in graded:
        parts = [f"{one.points} of {one.most_points} confidence points"] if one.score.games else []
        if (one.predictor, one.model) not in grades.unpooled:
            parts = []
        if one.score.ties:
            parts.append(f"{count(one.score.ties, 'tie')} not scored")
        if one.waiting:
            parts.append(f"{count(one.waiting, 'game')} with no result")
        if one.late:
            parts.append(f"{count(one.late, 'game')} picked only after kickoff, and not graded")
        if parts:
            screen.print(f"{_label(one.predictor, one.model)}: {', '.join(parts)}.", soft_wrap=True)


def _label(predictor: str, model: str | None) -> str:
    return f"{predictor} {short_name(model).removesuffix('-Instruct')}".strip()


def _scores(scores: Mapping[str, Score], unscored: Mapping[str, int]) -> Table:
    table = plain_table("", "correct", "accuracy", "Brier")
    for name, score in scores.items():
        accuracy = interval(score.accuracy, partial(percent, digits=1))
        cells = _with_unscored(accuracy, unscored.get(name, 0)), interval(score.brier, "{:.4f}".format)
        table.add_row(name, f"{score.correct:,} of {score.games:,}", *cells)
    return table


def _against_market(scores: Mapping[str, Score], unscored: Mapping[str, int]) -> Table | str:
    table = plain_table("less the market's", "accuracy", "Brier", "won when they differ")
    for name, score in scores.items():
        if name != "market" and score.games_with_line:
            accuracy = interval(score.accuracy_less_market, partial(percent, digits=1, signed=True), " to ")
            brier = interval(score.brier_less_market, "{:+.4f}".format, " to ")
            won = interval(score.won_against_line, percent)
            differ = Text.assemble(won, f" of {score.against_line:,}") if score.against_line else "-"
            table.add_row(name, _with_unscored(accuracy, unscored.get(name, 0)), brier, differ)
    return table if table.rows else ""


def _with_unscored(figure: Text, weeks: int) -> Text:
    return Text.assemble(figure, (f"\n{count(weeks, 'week')} unscored", "yellow")) if weeks else figure


def _calibration(name: str, score: Score) -> Text:
    cells = {(row, row * 2): "·" for row in range(_ROWS)}
    for one in score.calibration:
        place = round((one.won.mean or 0) * (_ROWS - 1)), round(one.forecast * (_COLUMNS - 1))
        cells[place] = "●" if one.games >= 30 else "○"
    lines = [
        f"{f'{row * 10}%' if row % 5 == 0 else '':>4}│"
        + "".join(cells.get((row, column), " ") for column in range(_COLUMNS))
        for row in reversed(range(_ROWS))
    ]
    return Text("\n".join([f"{'':5}{name}", *lines, f"{'':5}0%       50%     100%"]))
