"""What one pass over a run's steps shows: its curves, its diagnosis and a map of its episodes.

Its size does not grow with the run. That of a large run is kept in the store when the run stops.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headway.analysis.diagnosis import LABELS, Cause, Finding, diagnose
from headway.analysis.intervals import between
from headway.analysis.reviews import contradicting, reviewer_of
from headway.analysis.status import resting_status
from headway.core.text import excerpt
from headway.store.episodes import Record
from headway.store.runs import RunRow, Store
from headway.store.totals import longest_unfinished, tokens_after

# Raise it when the content changes. A kept overview of another version is worked out again.
VERSION = 5
_COLUMNS, _ROWS = 120, 300
Values = NDArray[np.float64]


def overview(store: Store, row: RunRow, summary: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """`summary` may read every episode, so it is called only if no overview was kept."""
    return store.kept_overview(row.id, VERSION) or _worked_out(store, row, summary())


def keep_overview(store: Store, row: RunRow, summary: dict[str, Any]) -> None:
    # The process that keeps it still holds the run.
    summary = summary | {"status": resting_status(row.config, summary["outcomes"])}
    store.keep_overview(row.id, VERSION, _worked_out(store, row, summary))


def _worked_out(store: Store, row: RunRow, summary: dict[str, Any]) -> dict[str, Any]:
    has_progress = summary["progress"]["mean"] is not None
    instances, longest, is_judged = {}, 0, has_progress
    for number, _, tally in store.tallies(row.id):
        instances[number] = row.instance_of(number, tally)
        is_judged &= tally.outcome != "unjudged"
        longest = max(longest, tally.steps)
    # An episode's own count is stored only when it stops.
    longest = max(longest, longest_unfinished(store, row.id))
    width = -(-longest // _COLUMNS) or 1
    columns = np.minimum(np.arange(width, longest + width, width), longest)
    curves, causes, reviewer = _Curves(len(columns)), _Causes(), reviewer_of(row.config)
    chart, contradictions = _Map(instances, columns, width), np.zeros(2, int)
    for _, samples in groupby(sorted(instances, key=instances.__getitem__), instances.__getitem__):
        lines = []
        for number in samples:
            record = store.record(row.id, number, with_calls=False)
            past, tally = record.past, record.tally
            if past.opening is None:
                chart.add(number, np.zeros((2, 0)), tally.outcome, None)
                continue
            series = _series(record)
            series[0] *= has_progress and tally.outcome != "unjudged"
            if finding := diagnose(record, row.config):
                causes.add(number, record, finding, tokens_after(store, row.id, number, finding.last_gain))
            if tally.scored and past.steps:
                lines.append(series[:, np.minimum(columns, len(past.steps)) - 1])
                contradictions += contradicting(reviewer, past.opening, past.steps) if reviewer else 0
            elif tally.scored:  # Its agent raised before the first step.
                lines.append(np.array([[past.opening.progress], [0.0]]).repeat(len(columns), axis=1))
            chart.add(number, series, tally.outcome, finding)
        if lines:
            curves.add(np.mean(lines, axis=0))
    return {
        "summary": summary,
        "steps": columns.tolist(),
        **curves.bands() | ({} if is_judged else {"progress": None}),
        "diagnosis": causes.listed(summary["tokens"]["input"] is not None, has_progress),
        "contradictions": dict(zip(("moves", "of"), contradictions.tolist(), strict=True))
        if reviewer
        else None,
        "map": chart.rows(),
    }


def _series(record: Record) -> Values:
    """Progress and repetition after each step."""
    steps = record.past.steps
    latest: dict[str, int] = {}
    repeats = []
    for step in steps:
        latest[step.actor] = step.repeats
        repeats.append(sum(latest.values()))
    chances = max(len(steps) - len(latest), 1)
    return np.array([list(map(record.progress_after, steps)), np.divide(repeats, chances)])


class _Curves:
    """One line for each instance. An episode that has ended keeps its last value."""

    def __init__(self, columns: int) -> None:
        self._count = 0
        self._sums, self._squares = np.zeros((2, 2, columns))

    def add(self, line: Values) -> None:
        self._count += 1
        self._sums += line
        self._squares += line * line

    def bands(self) -> dict[str, dict[str, list[float]] | None]:
        count = self._count
        if not count or not self._sums.size:
            return {"progress": None, "repetition": None}
        means = self._sums / count
        variances = self._squares / count - means * means
        bands: dict[str, dict[str, list[float]] | None] = {}
        for place, name in enumerate(("progress", "repetition")):
            columns = zip(means[place].clip(0, 1).tolist(), variances[place].tolist(), strict=True)
            found = [between(0, 1, mean, variance, count) for mean, variance in columns]
            bands[name] = {
                part: [round(getattr(estimate, part), 7) for estimate in found]
                for part in ("mean", "low", "high")
            }
        return bands


class _Causes:
    """Failures by cause and tool."""

    def __init__(self) -> None:
        self._totals: dict[tuple[Cause, str | None], Counter[str]] = defaultdict(Counter)
        self._examples: dict[tuple[Cause, str | None], tuple[tuple[int, int], dict[str, Any]]] = {}

    def add(self, episode: int, record: Record, finding: Finding, tokens: int) -> None:
        """The example is the episode that wasted most."""
        steps, group = record.past.steps, (finding.cause, finding.tool)
        wasted = tokens, len(steps) - finding.last_gain
        self._totals[group].update(episodes=1, tokens_after_last_gain=tokens, steps_after_last_gain=wasted[1])
        if group not in self._examples or wasted > self._examples[group][0]:
            step = steps[finding.step - 1] if finding.step else None
            self._examples[group] = (
                wasted,
                {
                    "episode": episode,
                    "case": record.case and record.case.id,
                    **finding.summary(),
                    "action": step and step.action and excerpt(step.action),
                    "observation": excerpt(step.observation if step else record.tally.error or ""),
                },
            )

    def listed(self, has_tokens: bool, has_progress: bool) -> list[dict[str, Any]]:
        """The largest group first."""
        order, totals = list(LABELS), self._totals
        groups = sorted(totals, key=lambda one: (-totals[one]["episodes"], order.index(one[0]), one[1] or ""))
        return [
            {
                "cause": cause,
                "tool": tool,
                "label": Finding(cause, 0, tool).label,
                **totals[cause, tool],
                **({} if has_tokens and has_progress else {"tokens_after_last_gain": None}),
                **({} if has_progress else {"steps_after_last_gain": None}),
                "example": self._examples[cause, tool][1],
            }
            for cause, tool in groups
        ]


class _Map:
    """A row for each episode or, past 300, for several. A cell is one digit, in ninths."""

    def __init__(self, numbers: Iterable[int], columns: NDArray[np.int64], width: int) -> None:
        listed = list(numbers)
        self._first = listed[0] if listed else 0
        span = listed[-1] - self._first + 1 if listed else 0
        self._each, self._columns, self._width = -(-span // _ROWS) or 1, columns, width
        # For each row and column: episodes that got there, their progress, and those that repeated there.
        self._cells = np.zeros((-(-span // self._each), 3, len(columns)))
        self._endings: list[Counter[str]] = [Counter() for _ in self._cells]
        self._causes: dict[int, str] = {}
        # For each row: the first and the last of its episodes that began.
        self._spans: dict[int, tuple[int, int]] = {}

    def add(self, episode: int, series: Values, outcome: str | None, finding: Finding | None) -> None:
        row, length = (episode - self._first) // self._each, series.shape[1]
        self._endings[row][outcome or "unfinished"] += 1
        first, last = self._spans.get(row, (episode, episode))
        self._spans[row] = min(first, episode), max(last, episode)
        if finding and self._each == 1:
            self._causes[row] = finding.label
        reached = -(-length // self._width)
        progress, repetition = series[:, np.minimum(self._columns[:reached], length) - 1]
        self._cells[row, :, :reached] += [np.ones(reached), progress, np.diff(repetition, prepend=0) > 0]

    def rows(self) -> list[dict[str, Any]]:
        rows = []
        for row, ((count, progress, repeated), endings) in enumerate(
            zip(self._cells, self._endings, strict=True)
        ):
            if endings:
                reached = count > 0
                rows.append(
                    {
                        "episode": self._spans[row][0],
                        "last": self._spans[row][1],
                        "episodes": endings.total(),
                        "outcomes": dict(endings),
                        "cause": self._causes.get(row),
                        "progress": _digits(progress[reached] / count[reached]),
                        "repeats": _digits(repeated[reached] / count[reached]),
                    }
                )
        return rows


def _digits(shares: Values) -> str:
    return "".join(map(str, np.minimum(np.ceil(shares * 9 - 1e-9), 9).astype(int)))
