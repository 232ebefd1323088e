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
from headway.analysis.labels import model_label, names_of, run_label, short_name
from headway.analysis.results import MEASURES, Run
from headway.cli.output import console, count
from headway.core.text import excerpt, printable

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
        out.print(title + " · scores are model-judged" * group[0].settings["model_judged"], style="bold")
        for start in range(0, len(group), abreast):
            out.print(
                _side_by_side(
                    group[start : start + abreast], curves[start : start + abreast], longest, differing
                )
            )
    out.print("Means over the scored episodes, with 95% intervals.", style="dim")


def print_run_list(runs: Sequence[Run]) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim", collapse_padding=True, padding=(0, 1))
    for heading in ("run", "started", "task", "agent", "model", "scored", "success", "status"):
        names = heading in ("task", "agent", "model")
        table.add_column(
            heading,
            no_wrap=not names,
            overflow="ellipsis",
            justify="right" if heading in ("scored", "success") else "left",
        )
    for run in runs:
        named = names_of(run.settings)
        table.add_row(
            run.id,
            f"{datetime.fromtimestamp(run.created):%m-%d %H:%M}",
            named["task"],
            named["agent"],
            _model(run),
            f"{run.scored}/{run.episodes}",
            "-" if run.success.mean is None or named["kind"] != "task" else f"{run.success.mean:.0%}",
            Text(run.status, _STATUS_STYLES[run.status]),
        )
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
        + f" ({settings['repeats']} of each instance)" * (settings["repeats"] > 1),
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
    for name in MEASURES:
        table.add_row(
            name.replace("_", " "), *(_estimate(getattr(run, name), name != "steps") for run in runs)
        )
    for k in sorted({k for run in runs for k in run.pass_at}, key=int):
        table.add_row(f"pass@{k}", *(_estimate(run.pass_at.get(k, Estimate()), True) for run in runs))
    table.add_row("outcomes", *map(_outcomes, runs))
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
    out, name = console(), run_label(overview["summary"])
    if (moves := overview["contradictions"]) and moves["of"]:
        share = f"{moves['moves'] / moves['of']:.0%} of {count(moves['of'], 'move')}"
        out.print(Text.assemble("\n", (name, "bold"), f" · {share} contradicted what it had been told"))
    elif overview["diagnosis"]:
        out.print(Text.assemble("\n", (name, "bold")))
    for one in overview["diagnosis"]:
        example, spent = one["example"], one["tokens_after_last_gain"]
        wasted = " and ".join(
            [count(one["steps_after_last_gain"], "step"), *[count(spent, "token")] * bool(spent)]
        )
        out.print(
            Text.assemble(
                (f"{one['episodes']:>6,} {one['label']}", "yellow"), f", {wasted} after the last gain"
            )
        )
        shown = f"{excerpt(example['action'] or '(no action)', 40)} → {example['observation']}"
        line = f"{'':7}episode {example['episode']}, step {example['step']}: {shown}"
        out.print(Text(printable(line), "dim"), no_wrap=True, overflow="ellipsis")


def _estimate(estimate: Estimate, as_share: bool) -> Text:
    if estimate.mean is None or estimate.low is None or estimate.high is None:
        return Text("-")
    if as_share:
        mean, span = f"{estimate.mean:.0%}", f"{estimate.low * 100:.0f}-{estimate.high * 100:.0f}"
    else:
        mean, span = f"{estimate.mean:.1f}", f"{estimate.low:.1f}-{estimate.high:.1f}"
    return Text.assemble((f"{mean:>4}", "bold"), (f" ({span})", "dim"))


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
