"""A run's curves as a plot, and its figures for a notebook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape
from itertools import cycle
from pathlib import Path
from typing import Any

from headway.analysis.figures import run_figures
from headway.analysis.labels import left_out_label, run_label, run_label_with_unscored, short_name
from headway.analysis.plotting import new_figure
from headway.analysis.scores import MEASURES

Overview = Mapping[str, Any]
# So that a line still shows where it lies on another.
_DASHES = ("-", "--", "-.", ":")


def plot_runs(overviews: Sequence[Overview], path: Path) -> None:
    tasks = dict.fromkeys(short_name(one["summary"]["task"]) for one in overviews)
    last = max((one["steps"][-1] for one in overviews if one["repetition"]), default=1)
    names = ["progress"] * any(overview["progress"] for overview in overviews) + ["repetition"]
    with new_figure(path, (9, 3.8)) as figure:
        for axes, name in zip(
            figure.subplots(1, len(names), sharey=True, squeeze=False)[0], names, strict=True
        ):
            for one, dashes in zip((one for one in overviews if one[name]), cycle(_DASHES)):
                steps = [*one["steps"], last]
                mean, low, high = ([100 * y for y in (*own, own[-1])] for own in one[name].values())
                label = run_label_with_unscored(one["summary"])
                (line,) = axes.plot(steps, mean, dashes, marker="o" if last == 1 else "", label=label)
                axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
            axes.set(xlabel="step", ylim=(-2, 102))
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.set_title(f"{name} (%)", loc="left")
        figure.suptitle(f"{', '.join(tasks)}: means with 95% bands", x=0.01, ha="left", fontweight="bold")
        if axes.lines:
            figure.legend(handles=axes.lines, loc="outside lower center", ncols=3, frameon=False)


def notebook_html(overview: Overview) -> str:
    summary = overview["summary"]
    figures = {
        name.replace("_", " "): f"<b>{text['mean']}</b>" + (f" ({text['span']})" if text["span"] else "")
        for name, text in run_figures(summary).items()
        if name in MEASURES and (summary["progress"]["mean"] is not None or "progress" not in name)
    }
    if left_out := left_out_label(summary):
        figures["success"] += f", {left_out}"
    rows = list(figures.items())
    rows += [(name, f"{summary[name]:,}") for name in ("unreadable", "crashed") if summary.get(name)]
    rows += [(one["label"], f"{one['episodes']} unsolved") for one in overview["diagnosis"]]
    scored = f"{summary['scored']} of {summary['episodes']} scored, {summary['status']}"
    title = f"{short_name(summary['task'])}, {run_label(summary)}, {scored}"
    curve = overview["progress"]["mean"] if overview["progress"] else []
    points = " ".join(f"{300 * (x + 1) / len(curve):.0f},{62 - 60 * y:.0f}" for x, y in enumerate(curve))
    chart = (
        '<svg width="300" height="80" role="img"><path d="M0 0V62H300" fill="none" stroke="gray"/>'
        f'<polyline points="{points}" fill="none" stroke="#2a9d8f" stroke-width="2"/>'
        '<text y="77" font-size="11" fill="gray">progress by step</text></svg>'
    )
    cells = "".join(f"<tr><td>{escape(name)}</td><td>{value}</td></tr>" for name, value in rows)
    return f"<div><b>{escape(title)}</b><table>{cells}</table>{chart if curve else ''}</div>"
