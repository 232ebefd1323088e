"""Figures as the cells of a table."""

from __future__ import annotations

from collections.abc import Callable

from rich.text import Text

from headway.analysis.intervals import Estimate


def interval(estimate: Estimate, show: Callable[[float], str], between: str = "-") -> Text:
    if estimate.mean is None or estimate.low is None or estimate.high is None:
        return Text("-" if estimate.mean is None else show(estimate.mean))
    span = f"{show(estimate.low)}{between}{show(estimate.high)}".replace("%", "")
    return Text.assemble(show(estimate.mean), (f" ({span})", "dim"))
