"""The table of `report --by`."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from headway.analysis.groups import Group
from headway.analysis.intervals import Estimate
from headway.analysis.labels import run_label, unscored_label
from headway.analysis.results import Run
from headway.cli.display.output import console
from headway.cli.display.tables import plain_table, score_and_span
from headway.core.episode import SUCCESS
from headway.core.text import count, excerpt, printable

EMPTY = "(empty)"
_GROUPS_SHOWN = 50


def print_groups(run: Run, column: str, groups: Sequence[Group]) -> None:
    if not groups:
        return
    out, scorers = console(), [name for name in run.scores if name != SUCCESS]
    measures = ["success"] if run.progress.mean is None else ["success", "progress"]
    headings = [column, "episodes", *measures, *scorers]
    table = plain_table(*(printable(excerpt(one, 30)) for one in headings))
    table.show_edge = False
    for group in groups[:_GROUPS_SHOWN]:
        value = Text(EMPTY, "dim") if group.value is None else Text(printable(excerpt(group.value, 40)))
        episodes = Text(f"{group.episodes:,}")
        if unscored := unscored_label(group.episodes - group.scored, group.unjudged):
            episodes.append(f"\n{unscored}", "yellow")
        scores = [_score(group, name) for name in scorers]
        table.add_row(value, episodes, *(_cell(getattr(group, name)) for name in measures), *scores)
    title = printable(f" by {excerpt(column, 40)}, worst first")
    out.print(Text.assemble("\n", (run_label(run.summary()), "bold"), title))
    out.print(table)
    if rest := groups[_GROUPS_SHOWN:]:
        out.print(f"And {count(len(rest), 'more group')}, which --json lists.")


def _score(group: Group, name: str) -> Text:
    cell, scored = _cell(group.scores.get(name, Estimate())), group.score_counts.get(name, 0)
    return cell.append(f"\nof {count(scored, 'episode')}", "yellow") if 0 < scored < group.played else cell


def _cell(estimate: Estimate) -> Text:
    mean, span = score_and_span(estimate)
    return Text.assemble((mean.rjust(4), "bold"), (f" ({span})" if span else "", "dim"))
