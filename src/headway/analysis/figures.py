"""Figures as text, for the terminal, Markdown, notebooks and the viewer alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from headway.analysis.comparison import Difference
from headway.analysis.intervals import Estimate
from headway.analysis.scores import MEASURES
from headway.core.text import percent

_VERDICTS = {
    "better": "B is better",
    "worse": "B is worse",
    "same": "no pair differs",
    "unclear": "cannot tell",
    "unknown": "not measured",
}


class Figure(NamedTuple):
    """The mean is a dash if it is unknown, and the ends are empty if it has no interval."""

    mean: str
    low: str = ""
    high: str = ""

    @property
    def span(self) -> str:
        """Give the interval in full, as in `21% to 94%`."""
        return self.low and f"{self.low} to {self.high}"

    @property
    def short_span(self) -> str:
        """Give the interval for a narrow column, as in `21-94`."""
        return self.low and f"{self.low}-{self.high}".replace("%", "")


def measure_figure(measure: str, estimate: Estimate) -> Figure:
    """Every measure of a run is a share, except its steps."""
    values = [value for value in (estimate.mean, estimate.low, estimate.high) if value is not None]
    texts = [f"{value:.1f}" if measure == "steps" else percent(value) for value in values]
    return Figure(*texts or ["-"])


def score_figure(estimate: Estimate) -> Figure:
    """A score is shown as a share if it cannot be anything else."""
    mean, low, high = estimate.mean, estimate.low, estimate.high
    if mean is None or low is None or high is None:
        return Figure("-" if mean is None else f"{mean:,.4g}")
    if low >= 0 and high <= 1:
        return measure_figure("score", estimate)
    return Figure(*(f"{value:,.{0 if abs(mean) >= 100 else 2}f}" for value in (mean, low, high)))


def run_figures(summary: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Give the mean and the span of every estimate in a run's summary, by its label."""
    figures = {name: measure_figure(name, Estimate(**summary[name])) for name in MEASURES}
    for key, label in (("pass_at", "pass@"), ("pass_all", "pass^")):
        figures |= {label + k: measure_figure(key, Estimate(**chance)) for k, chance in summary[key].items()}
    figures |= {f"score {name}": score_figure(Estimate(**score)) for name, score in summary["scores"].items()}
    return {label: {"mean": figure.mean, "span": figure.span} for label, figure in figures.items()}


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if cost >= 1 or cost == 0:
        return f"${cost:,.2f}"
    return f"${cost:.4f}" if cost >= 0.0001 else "under $0.0001"


def amount(measure: str, difference: Difference, value: float | None, sign: str = "") -> str:
    """Format a value of a measure in which two runs are compared."""
    if value is None:
        return "-"
    if difference.is_share:
        return percent(value, 1, signed=bool(sign))
    if measure == "cost":
        return f"{value:{sign}z.4f}" if sign else dollars(value)
    return format(value, f"{sign}z" + {"steps": ".1f", "tokens": ",.0f"}.get(measure, ",.2f"))


def change_figure(measure: str, difference: Difference) -> Figure:
    found = difference.difference
    values = [value for value in (found.mean, found.low, found.high) if value is not None]
    return Figure(*[amount(measure, difference, value, "+") for value in values] or ["-"])


def verdict(measure: str, difference: Difference) -> str:
    is_unpriced = difference.verdict == "unknown" and measure == "cost"
    return "no price is known" if is_unpriced else _VERDICTS[difference.verdict]


def difference_figures(measures: Mapping[str, Difference]) -> dict[str, dict[str, str]]:
    """Give every cell of a comparison's table, by its measure."""
    return {
        name: {
            **{key: amount(name, difference, getattr(difference, key)) for key in ("a", "b", "needed_for")},
            "change": change_figure(name, difference).mean,
            "span": change_figure(name, difference).span,
            "verdict": verdict(name, difference),
        }
        for name, difference in measures.items()
    }


def search_score(measure: str, value: float) -> str:
    return percent(value) if measure in ("success", "progress") else f"{value:.3g}"
