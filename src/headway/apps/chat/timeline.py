"""From when until when each fact held, as the log of changes tells."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from headway.apps.chat.facts import Fact
from headway.apps.chat.history import Change


class Span(NamedTuple):
    fact: Fact
    # The date that the user gave, or else when they said it.
    since: float
    until: float | None = None
    # The words that ended it.
    ending: str = ""


def timeline(log: Iterable[Change]) -> list[Span]:
    """A fact that was corrected, undone or removed by hand is left out: it did not end, it was wrong."""
    present, past = dict[str, Span](), dict[str, Span]()
    for change in log:
        moment = change.effective or change.time
        for fact in change.dropped:
            span = present.pop(str(fact), None)
            if span and change.turn is not None and not change.corrects:
                past[str(fact)] = Span(fact, min(span.since, moment), moment, change.words)
        for fact in change.added:
            before = past.pop(str(fact), None)
            present[str(fact)] = Span(fact, before.since if before and change.turn is None else moment)
    return [*past.values(), *present.values()]


def describe_change(change: Change) -> str:
    added, dropped = (", ".join(map(str, facts)) for facts in (change.added, change.dropped))
    return f"{added} (was {dropped})" if added and dropped else added or f"no longer {dropped}"
