"""Picks, backtests and grades in a terminal."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from rich.table import Table
from rich.text import Text

from headway.analysis.intervals import Estimate
from headway.analysis.labels import short_name
from headway.apps.pickem import outputs
from headway.apps.pickem.picks import Sheet
from headway.apps.pickem.scoring import Graded, Score
from headway.cli.display.output import console
from headway.cli.display.tables import plain_table
from headway.core.text import count, percent, printable

_COLUMNS, _ROWS = 21, 11


def print_week(sheet: Sheet) -> None:
    screen, ranks = console(), sheet.ranks()
    screen.print(
        Text(f"Picks for {sheet.week} · {_label(sheet.predictor, sheet.model)} · run {sheet.run}", "bold")
    )
    screen.print(Text("rank  pick  chance  game        kickoff", "dim"))
    for pick in outputs.by_rank(sheet):
        line = Text.assemble(
            f"{ranks[pick.game_id]:>4}  ",
            (f"{printable(pick.pick):<4}  {percent(pick.probability):>6}", "bold"),
            f"  {printable(outputs.game(pick)):<10}  {outputs.local_time(pick)}",
        )
        screen.print(line)
        for reason in [*pick.reasons, *(f"{one['headline']}: {one['link']}" for one in pick.articles)]:
            screen.print(Text(f"{'':6}{printable(reason)}", "dim"), soft_wrap=True)
    for remark in outputs.remarks(sheet):
        screen.print(
            Text(printable(remark), "yellow" if remark.startswith("Missing") else ""), soft_wrap=True
        )


def print_backtest(sheets: Sequence[Sheet], scores: Mapping[str, Score], unscored: Sequence[int]) -> None:
    """`unscored` has, for each sheet, how many of its weeks ended in error or are unfinished."""
    screen, settings, first = console(), sheets[0].settings, scores[sheets[0].predictor]
    seasons = "-".join(map(str, dict.fromkeys((settings["first_season"], settings["last_season"]))))
    if settings["last_week"] < 30:
        seasons += f", weeks {settings['first_week']}-{settings['last_week']}"
    screen.print(Text(f"Backtest of {seasons} · {count(first.ties, 'tie')} not scored", "bold"))
    labelled = {_label(sheet.predictor, sheet.model): scores[sheet.predictor] for sheet in sheets}
    weeks = {_label(sheet.predictor, sheet.model): own for sheet, own in zip(sheets, unscored, strict=True)}
    screen.print(_scores(labelled, weeks), _against_market(labelled, weeks))
    screen.print(Text("With 95% intervals. A lower Brier score is better.\n", "dim"))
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


def print_grades(graded: Sequence[Graded]) -> None:
    screen = console()
    scored = {_label(one.predictor, one.model): one.score for one in graded if one.score.games}
    if scored:
        screen.print(_scores(scored, {}), _against_market(scored, {}))
    for one in graded:
        parts = [f"{one.points} of {one.most_points} confidence points"] if one.score.games else []
        if one.score.ties:
            parts.append(f"{count(one.score.ties, 'tie')} not scored")
        if one.waiting:
            parts.append(f"{count(one.waiting, 'game')} with no result")
        if one.late:
            parts.append(f"{count(one.late, 'game')} picked only after kickoff, and not graded")
        screen.print(f"{_label(one.predictor, one.model)}: {', '.join(parts)}.", soft_wrap=True)


def _label(predictor: str, model: str | None) -> str:
    return f"{predictor} {short_name(model).removesuffix('-Instruct')}".strip()


def _scores(scores: Mapping[str, Score], unscored: Mapping[str, int]) -> Table:
    table = plain_table("", "correct", "accuracy", "Brier")
    for name, score in scores.items():
        accuracy = _interval(score.accuracy, partial(percent, digits=1))
        cells = _with_unscored(accuracy, unscored.get(name, 0)), _interval(score.brier, "{:.4f}".format)
        table.add_row(name, f"{score.correct:,} of {score.games:,}", *cells)
    return table


def _against_market(scores: Mapping[str, Score], unscored: Mapping[str, int]) -> Table | str:
    table = plain_table("less the market's", "accuracy", "Brier")
    for name, score in scores.items():
        if name != "market" and score.games_with_line:
            accuracy = _interval(score.accuracy_less_market, partial(percent, digits=1, signed=True), " to ")
            brier = _interval(score.brier_less_market, "{:+.4f}".format, " to ")
            table.add_row(name, _with_unscored(accuracy, unscored.get(name, 0)), brier)
    return table if table.rows else ""


def _interval(estimate: Estimate, show: Callable[[float], str], between: str = "-") -> Text:
    if estimate.mean is None or estimate.low is None or estimate.high is None:
        return Text("-")
    span = f"{show(estimate.low)}{between}{show(estimate.high)}".replace("%", "")
    return Text.assemble(show(estimate.mean), (f" ({span})", "dim"))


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
