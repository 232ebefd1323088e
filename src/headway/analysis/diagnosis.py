"""Say why an episode was not solved, from its steps alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from headway.core.notes import view_in
from headway.core.records import Step, Tally

Cause = Literal["crashed", "looped", "unreadable", "lost_progress", "stalled", "climbing"]
LABELS: dict[Cause, str] = {
    "crashed": "the agent raised an exception",
    "looped": "looped",
    "unreadable": "unreadable replies",
    "lost_progress": "lost progress",
    "stalled": "stalled",
    "climbing": "still climbing at the limit",
}
_COUNT = re.compile(r"(\d+(?: \w+)?)")


@dataclass(frozen=True, slots=True)
class Finding:
    cause: Cause
    # The step that shows the cause, and the last that set a new best. 0 means that there is none.
    step: int
    last_gain: int


def diagnose(steps: Sequence[Step], tally: Tally, start: float) -> Finding:
    best, gains, outcome = start, [0], tally.outcome
    for step in steps:
        if step.progress > best:
            best = step.progress
            gains.append(step.number)
    last_gain, since = gains[-1], steps[gains[-1] :]
    unread = [step.number for step in since if step.action is None]
    again = [number for number in _repeats_in_vain(steps) if number > last_gain]
    if tally.crashed:
        return Finding("crashed", 0, last_gain)
    if steps and _had_no_answer(steps[-1]):
        return Finding("unreadable", len(steps), last_gain)
    if outcome == "stuck":
        return Finding("looped", again[0] if again else len(steps), last_gain)
    # One slip at the very end explains nothing, unless it is all that happened.
    if len(unread) * 2 >= len(since) and len(unread) >= min(2, len(steps)) and unread:
        return Finding("unreadable", unread[0], last_gain)
    if len(again) * 2 >= len(since) and len(again) >= 2:
        return Finding("looped", again[0], last_gain)
    if steps and steps[-1].progress < best:
        return Finding("lost_progress", next(one.number for one in since if one.progress < best), last_gain)
    longest_wait = max((after - before for before, after in pairwise(gains)), default=0)
    if outcome != "failed" and last_gain and len(since) <= max(min(longest_wait, len(steps) / 4), 1):
        return Finding("climbing", last_gain, last_gain)
    return Finding("stalled", min(last_gain + 1, len(steps)), last_gain)


def _had_no_answer(step: Step) -> bool:
    mark = (step.notes or {}).get("mark")
    return isinstance(mark, dict) and mark.get("verdict") == "unreadable"


def _repeats_in_vain(steps: Sequence[Step]) -> list[int]:
    """Those that did what their actor had done before, with the same in view, and were told the same."""
    answers: dict[tuple[str, str, object], str] = {}
    found = []
    for step in steps:
        if step.action is not None:
            key = step.actor, step.action, view_in(step.notes)
            if key in answers and _same_answer(answers[key], step.observation):
                found.append(step.number)
            answers[key] = step.observation
    return found


def _same_answer(first: str, second: str) -> bool:
    """One number may differ, as a count of tries does, and with it the word that it counts."""
    before, after = (_COUNT.split(text) for text in (first, second))
    changed = sum(old != new for old, new in zip(before[1::2], after[1::2], strict=False))
    return before[::2] == after[::2] and changed <= 1
