"""Runs as tables for a terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from headway.analysis.intervals import Estimate
from headway.analysis.labels import model_label, names_of, run_label_with_unscored, short_name, unscored_label
from headway.analysis.results import Run
from headway.analysis.scores import MEASURES
from headway.cli.display.output import console
from headway.core.text import count, excerpt, percent, printable

_LABEL_WIDTH = 15
_COLUMN_WIDTH = 18
_CURVE_ROWS = 4
_BLOCKS = " ▁▂▃▄▅▆▇█"
_STATUS_STYLES = {"finished": "green", "running": "cyan", "stopped": "yellow", "errors": "red"}


def print_comparison(runs: Sequence[Run]) -> None:
    out = console()
    abreast = max((out.width - _LABEL_WIDTH) // (_COLUMN_WIDTH + 3), 1)
    for _, alike in groupby(runs, lambda run: _conditions(run)["task"]):
        group = list(alike)
        conditions = [_conditions(run) for run in group]
        differing = [name for name in conditions[0] if len({one[name] for one in conditions}) > 1]
        title = " · ".join(words for name, words in conditions[0].items() if name not in differing)
        curves = [run.progress_curve() for run in group]
        longest = max(map(len, curves))
        out.print(
            title + (" · scores are model-judged" if group[0].settings["model_judged"] else ""), style="bold"
        )
        for start in range(0, len(group), abreast):
            out.print(
                _side_by_side(
                    group[start : start + abreast], curves[start : start + abreast], longest, differing
                )
            )
        _note_versions(group)
    out.print("Means over the scored episodes, with 95% intervals.", style="dim")


def _note_versions(runs: Sequence[Run]) -> None:
    for setting, what in (("task_version", "the task"), ("rules_version", "the rules")):
        if len({run.settings[setting] for run in runs}) > 1:
            versions = ", ".join(f"run {run.id} has {run.settings[setting]}" for run in runs)
            note = f"These scores are not comparable, since the versions of {what} differ: {versions}."
            console().print(Text(printable(note), "yellow"))


def print_run_list(runs: Sequence[Run]) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim", collapse_padding=True, padding=(0, 1))
    headings = ["run", "started", "task", "agent", "model", "scored", "success", "status"]
    # An app's run has no success to qualify.
    unscored = [run.unscored if names_of(run.settings)["kind"] == "task" else 0 for run in runs]
    beside_success = any(unscored)
    if beside_success:
        headings.insert(-1, "")
    for heading in headings:
        names = heading in ("task", "agent", "model")
        table.add_column(
            heading,
            no_wrap=not names,
            overflow="ellipsis",
            justify="right" if heading in ("scored", "success", "") else "left",
        )
    for run, left_out in zip(runs, unscored, strict=True):
        named = names_of(run.settings)
        cells: list[str | Text] = [
            run.id,
            f"{datetime.fromtimestamp(run.created):%m-%d %H:%M}",
            named["task"],
            named["agent"],
            _model(run),
            f"{run.scored}/{run.episodes}",
            "-" if run.success.mean is None or named["kind"] != "task" else percent(run.success.mean),
        ]
        if beside_success:
            cells.append(Text(unscored_label(left_out), "yellow"))
        table.add_row(*cells, Text(run.status, _STATUS_STYLES[run.status]))
    console().print(table)


def plain_table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, header_style="dim")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _conditions(run: Run) -> dict[str, str]:
    settings = run.settings
    chosen = [
        f"{key}={excerpt(short_name(str(value)), 40)}"
        for key, value in settings["task_settings"].items()
        if value not in (None, key)
    ]
    parent = settings["parent"]
    episodes = "episode {episode} of run {run}, from step {step}".format(**parent) if parent else None
    return {
        "task": printable(" ".join([short_name(settings["task"]), *chosen])),
        "episodes": episodes
        or count(run.episodes, "episode")
        + (f" ({settings['repeats']} of each instance)" if settings["repeats"] > 1 else ""),
        "seed": f"seed {settings['seed']}",
        "limit": f"at most {count(settings['max_steps'], 'step')}",
        "guard": f"guard {settings['guard']}",
    }


def _side_by_side(
    runs: Sequence[Run], curves: Sequence[list[float]], longest: int, differing: Sequence[str]
) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column(style="dim", no_wrap=True)
    for run in runs:
        heading = Text.assemble((f"run {run.id}\n", "dim not bold"), short_name(run.settings["agent"]), "\n")
        table.add_column(heading.append(_model(run), "not bold"), min_width=_COLUMN_WIDTH, overflow="fold")
    for name in differing:
        table.add_row(name, *(Text(_conditions(run)[name].replace(", ", ",\n"), "dim") for run in runs))
    tries = sorted({k for run in runs for k in run.pass_at}, key=int)
    columns = [_figures(run, tries) for run in runs]
    for name in columns[0]:
        table.add_row(name, *(column[name] for column in columns))
    table.add_row("outcomes", *map(_outcomes, runs))
    for name in ("unreadable", "crashed"):
        counts = [getattr(run, name) for run in runs]
        if any(counts):
            table.add_row(name, *("-" if number is None else f"{number:,}" for number in counts))
    optional: dict[str, list[Any]] = {
        "refusals": [run.refusals and f"{run.refusals:,}" for run in runs],
        "tokens in": [run.calls and f"{run.tokens['input']:,}" for run in runs],
        "tokens out": [run.calls and f"{run.tokens['output']:,}" for run in runs],
        "cost": [run.calls and _dollars(run.cost) for run in runs],
        "reused replies": [run.reused_calls and f"{run.reused_calls:,}" for run in runs],
    }
    for name, cells in optional.items():
        if any(cells):
            table.add_row(name, *(cell or "-" for cell in cells))
    if longest:
        table.add_row()
        label = "\n".join(
            f"{words:<9}{scale:>4}"
            for words, scale in (("progress", "100%"), ("by step", ""), ("", ""), ("", "0%"))
        )
        table.add_row(label, *(_curve(curve, longest) for curve in curves))
    return table


def _model(run: Run) -> str:
    return model_label(run.summary())


def print_findings(overview: Mapping[str, Any]) -> None:
    out, name = console(), run_label_with_unscored(overview["summary"])
    if (moves := overview["contradictions"]) and moves["of"]:
        share = f"{percent(moves['moves'] / moves['of'])} of {count(moves['of'], 'move')}"
        out.print(Text.assemble("\n", (name, "bold"), f" · {share} contradicted what it had been told"))
    elif overview["diagnosis"]:
        out.print(Text.assemble("\n", (name, "bold")))
    for one in overview["diagnosis"]:
        out.print(Text.assemble((f"{one['episodes']:>6,} {one['label']}", "yellow"), _wasted(one)))
        line = f"{'':7}{_example(one['example'])}"
        out.print(Text(printable(line), "dim"), no_wrap=True, overflow="ellipsis")


def _wasted(cause: Mapping[str, Any]) -> str:
    steps, tokens = cause["steps_after_last_gain"], cause["tokens_after_last_gain"]
    if tokens:
        return f", {count(steps, 'step')} and {count(tokens, 'token')} after the last gain"
    return f", {count(steps, 'step')} after the last gain" if steps else ""


def _example(example: Mapping[str, Any]) -> str:
    if not example["step"]:  # An exception belongs to no step.
        return f"episode {example['episode']}: {example['observation']}"
    action = excerpt(example["action"] or "(no action)", 40)
    return f"episode {example['episode']}, step {example['step']}: {action} → {example['observation']}"


def _figures(run: Run, tries: Sequence[str]) -> dict[str, Text]:
    """One run's cells by the name of their row, with the means ending in one column."""
    estimates = {name.replace("_", " "): getattr(run, name) for name in MEASURES}
    estimates |= {f"pass@{k}": run.pass_at.get(k, Estimate()) for k in tries}
    parts = {name: _mean_and_span(one, name != "steps") for name, one in estimates.items()}
    width = max(len("100%"), *(len(mean) for mean, _ in parts.values()))
    cells = {
        name: Text.assemble((mean.rjust(width), "bold"), (f" ({span})", "dim")) if span else Text(mean)
        for name, (mean, span) in parts.items()
    }
    if run.unscored:
        cells["success"].append(f"\n{unscored_label(run.unscored)}", "yellow")
    return cells


def _mean_and_span(estimate: Estimate, as_share: bool) -> tuple[str, str]:
    if estimate.mean is None or estimate.low is None or estimate.high is None:
        return "-", ""
    if as_share:
        return percent(estimate.mean), f"{percent(estimate.low)}-{percent(estimate.high)}".replace("%", "")
    return f"{estimate.mean:.1f}", f"{estimate.low:.1f}-{estimate.high:.1f}"


def _outcomes(run: Run) -> Text:
    counts = run.outcomes | {"unfinished": run.episodes - sum(run.outcomes.values())}
    styles = {"solved": "green", "error": "red", "unfinished": "yellow"}
    lines = [
        Text(f"{number:,} {name.replace('_', ' ')}", styles.get(name, ""))
        for name, number in counts.items()
        if number
    ]
    return Text("\n").join(lines)


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return (
        f"${cost:,.2f}" if cost >= 1 or cost == 0 else f"${cost:.4f}" if cost >= 0.0001 else "under $0.0001"
    )


def _curve(curve: list[float], longest: int) -> Text:
    """Bars over one axis for all the runs. A curve that ends early stays at its last value."""
    if not curve:
        return Text("")
    width = _COLUMN_WIDTH if longest > _COLUMN_WIDTH else longest * (_COLUMN_WIDTH // longest)
    steps = [-(-(column + 1) * longest // width) for column in range(width)]
    eighths = [round(curve[min(step, len(curve)) - 1] * _CURVE_ROWS * 8) for step in steps]
    rows = [
        "".join(_BLOCKS[min(max(height - row * 8, 0), 8)] for height in eighths)
        for row in reversed(range(_CURVE_ROWS))
    ]
    axis = f"1{longest:>{width - 1}}" if longest > 1 else "1"
    return Text.assemble(("\n".join(rows), "cyan"), (f"\n{axis}", "dim"))
