"""One episode's record: written as rows while it runs, and read back whole."""

from __future__ import annotations

import sqlite3
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Any, Protocol

from headway.core.journal import Entry, Past
from headway.core.records import Opening, Step, Tally, briefing
from headway.store.calls import CallCodec, CallRow
from headway.store.texts import Texts

TALLY_COLUMNS = "outcome, error, steps, progress, best_progress, repeats, chances, invalid, refusals"


class RowSink(Protocol):
    def add(self, table: str, row: tuple[Any, ...]) -> None: ...

    def committed(self) -> Awaitable[None]: ...


@dataclass(slots=True)
class Record:
    """All that is stored for an episode, with the tables that are needed to add to it."""

    past: Past = field(default_factory=Past)
    tally: Tally = field(default_factory=Tally)
    texts: Texts = field(default_factory=Texts)
    codec: CallCodec = field(init=False)

    def __post_init__(self) -> None:
        self.codec = CallCodec(self.texts)


def read_record(db: sqlite3.Connection, run: int, episode: int, with_calls: bool = True) -> Record:
    def rows(columns: str, table: str, order: str = "ORDER BY rowid") -> list[Any]:
        query = f"SELECT {columns} FROM {table} WHERE run = ? AND episode = ? {order}"
        return db.execute(query, (run, episode)).fetchall()

    # One snapshot, so that no row refers to a text that was written after the texts were read.
    db.execute("BEGIN")
    try:
        summary = rows(f"instructions, opening, opening_progress, notes, {TALLY_COLUMNS}", "episodes", "")
        texts = Texts(rows("number, body", "texts"))
        calls = rows(", ".join(CallRow._fields), "calls") if with_calls else []
        steps = rows(
            "number, actor, thought, action, observation, valid, progress, repeats, notes, branch, parent",
            "steps",
        )
    finally:
        db.execute("COMMIT")
    record = Record(texts=texts)
    for instructions, opening, progress, notes, *tally in summary:
        record.tally = Tally(*tally)
        record.tally.notes = texts.read_json(notes) or {}
        if opening is not None:
            record.past.opening = Opening(texts.read(instructions), texts.read(opening), progress)
    for row in calls:
        entry = record.codec.read(CallRow(*row))
        record.past.entries[entry.branch, entry.number] = entry
    for number, actor, thought, action, observation, valid, progress, repeats, notes, branch, parent in steps:
        said = texts.read_optional(thought), texts.read_optional(action), texts.read(observation)
        step = Step(
            number, actor, *said, bool(valid), progress, repeats, texts.read_json(notes), branch, parent
        )
        if branch:
            record.past.nested[branch, number] = step
        else:
            record.past.steps.append(step)
    return record


class EpisodeRecorder:
    """The journal's `Recorder`. It goes on from `record`, which is empty for a new episode."""

    def __init__(self, sink: RowSink, run: int, episode: int, seed: int, record: Record) -> None:
        self._sink = sink
        self._key = key = run, episode
        self._seed = seed
        self._opening = record.past.opening
        self._texts = record.texts
        self._codec = record.codec
        self._texts.save = lambda number, body: sink.add("texts", (*key, number, body))

    def save_opening(self, opening: Opening) -> None:
        self._opening = opening
        self.save_end(Tally(progress=opening.progress, best_progress=opening.progress))

    def save_call(self, entry: Entry) -> Awaitable[None]:
        if self._opening is None:  # A call made in `reset` is found again only if the episode has its row.
            self.save_end(Tally())
        self._sink.add("calls", self._key + self._codec.write(entry))
        return self._sink.committed()

    def save_step(self, step: Step) -> None:
        texts, reply = self._texts, self._codec.last_reply(step.actors_branch)
        row = (
            step.number,
            step.actor,
            None if step.thought is None else texts.add(step.thought, reply),
            None if step.action is None else texts.add(step.action, reply),
            texts.add(step.observation),
            int(step.valid),
            step.progress,
            step.repeats,
            texts.add_json(step.notes) if step.notes else None,
            step.branch,
            step.parent,
        )
        self._sink.add("steps", self._key + row)

    def save_end(self, tally: Tally) -> None:
        totals = (getattr(tally, name) for name in TALLY_COLUMNS.split(", "))
        notes = self._texts.add_json(tally.notes) if tally.notes else None
        self._sink.add("episodes", (*self._key, self._seed, *self._opening_columns(), *totals, notes))

    def _opening_columns(self) -> tuple[Any, ...]:
        texts, opening = self._texts, self._opening
        if opening is None:
            return None, None, None
        # Stored as the one message in which agents send them.
        whole = briefing(opening.instructions, opening.text)
        texts.add(whole)
        return texts.add(opening.instructions, whole), texts.add(opening.text, whole), opening.progress
