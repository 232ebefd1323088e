"""Change the texts of stored runs, and leave no trace of what they were."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from headway.core.attachments import Attachment
from headway.core.messages import Request, with_options
from headway.store.episodes import Record
from headway.store.recorder import EpisodeRecorder
from headway.store.runs import Store
from headway.store.writer import Collected

# These hold names and structure, not what anybody said.
_KEPT = frozenset({"branch", "kind", "actor", "role", "finish", "outcome", "speaker", "link"})


def rewrite_texts(store: Store, change: Callable[[str], str]) -> None:
    """The caller holds every run's lock. A run that was changed can be read, but no longer replayed."""
    changes: set[str] = set()

    def changed_text(text: str) -> str:
        if (changed := change(text)) != text:
            changes.add(text)
        return changed

    for row in store.runs():
        for episode, seed, _ in list(store.tallies(row.id)):
            record, sink = store.record(row.id, episode), Collected()
            changes.clear()
            parts = [record.past, record.tally, record.scores, record.scoring]
            past, tally, scores, scoring = _changed(parts, changed_text)
            if changes:
                changed = Record(past, tally, scores=scores, scoring=scoring)
                EpisodeRecorder(sink, row.id, episode, seed, Record()).save_whole(changed)
                store.replace_episode(row.id, episode, sink.rows)
    store.purge()


def _changed(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        return type(value)(_changed(one, change) for one in value)
    if isinstance(value, Mapping):
        return {key: _changed(one, change) for key, one in value.items()}
    if isinstance(value, Request) and (messages := _changed(value.messages, change)) != value.messages:
        # Its form may quote the messages.
        value = with_options(replace(value, messages=messages), form=None)
    if is_dataclass(value) and not isinstance(value, type | Attachment):
        names = [field.name for field in fields(value) if field.name not in _KEPT]
        return replace(value, **{name: _changed(getattr(value, name), change) for name in names})
    return value
