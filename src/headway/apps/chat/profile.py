"""Keep `profile.json`, which the user may edit at any time, in step with the history.

The history holds the facts, and what the file last held. Where the file differs from both, the user has
edited it. A change is committed first and written out second, so a crash between the two loses nothing.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from headway.apps.chat.facts import Facts, changed, is_deletion
from headway.apps.chat.history import Change, History, Turn, log_changes, read_changes
from headway.core.errors import UsageError
from headway.core.text import as_stored, to_json
from headway.files.atomic import write_atomically
from headway.files.json_rows import read_object

BY_HAND = "(edited by hand)"
_NOTHING_TO_UNDO = "There is nothing to undo. A forget is final, and a change before it needs its number."


class Profile:
    def __init__(self, history: History) -> None:
        self._history = history
        self._path = history.home.profile

    def read(self) -> Facts:
        """Raises if the file is broken, and leaves it as it is."""
        with self._history.writing() as db:
            facts = self._take_in_edits(db)
        self._write_out()
        return facts

    def last_good(self) -> tuple[Facts, str | None]:
        """For a chat that is under way: the facts, and what is wrong with the file."""
        try:
            return self.read(), None
        except UsageError as error:
            with self._history.connected() as db:
                return _stored(db)[0], str(error)

    def change(self, how: Callable[[Facts], Facts], words: str) -> list[Change]:
        with self._history.writing() as db:
            before = self._take_in_edits(db)
            changes = _commit(db, before, how(dict(before)), words)
        self._write_out()
        return changes

    def learn(self, turn: Turn, how: Callable[[Facts], Facts] = dict, **cause: Any) -> list[Change]:
        """Apply what a turn said, unless another chat has done so."""
        with self._history.writing() as db:
            with suppress(UsageError):  # It waits in the history until the file is mended.
                self._take_in_edits(db)
            if not db.execute("UPDATE turns SET pending = 0 WHERE id = ? AND pending", (turn.id,)).rowcount:
                return []
            before = _stored(db)[0]
            changes = _commit(db, before, how(before), turn.text, turn=turn.id, **cause)
        with suppress(UsageError):
            self._write_out()
        return changes

    def last_changes(self) -> list[Change]:
        """What `undo` would take back."""
        self.read()
        return _last_batch(self._history.changes())

    def undo(self, number: int | None = None, *, batch: int | None = None) -> list[Change]:
        """Put back what one change replaced, or all that one turn or command did: by default the latest."""
        with self._history.writing() as db:
            before, log = self._take_in_edits(db), read_changes(db)
            if number is None:
                chosen = _last_batch(log, batch)
            else:
                chosen = [change for change in log if change.id == number]
            if not chosen:
                what = _NOTHING_TO_UNDO if number is None else f"There is no change {number}."
                raise UsageError(f"{what} See `headway profile history`.")
            after = _undone(chosen, before)
            words = f"(undid {', '.join(str(change.id) for change in chosen)})"
            changes = _commit(db, before, after, words, undoes=chosen[0].batch if number is None else None)
            if number is None and not changes:  # It was put back some other way. Do not stop at it again.
                db.execute("UPDATE changes SET undoes = batch WHERE batch = ?", (chosen[0].batch,))
        self._write_out()
        return changes

    def _take_in_edits(self, db: sqlite3.Connection) -> Facts:
        facts, on_disk = _stored(db)
        found = as_stored(read_object(self._path, "profile")) if self._path.exists() else {}
        if found == on_disk:
            return facts
        keys = [key for key in {**on_disk, **found} if found.get(key) != on_disk.get(key)]
        _commit(db, facts, facts | {key: found.get(key) for key in keys}, BY_HAND)
        db.execute("UPDATE profile SET on_disk = ?", (to_json(found),))
        return _stored(db)[0]

    def _write_out(self) -> None:
        with self._history.writing() as db:
            facts = self._take_in_edits(db)
            if facts != _stored(db)[1] or not self._path.exists():
                write_atomically(self._path, json.dumps(facts, indent=2, ensure_ascii=False) + "\n")
                db.execute("UPDATE profile SET on_disk = facts")


def end_undo_here(db: sqlite3.Connection) -> None:
    """Keep an undo without a number from reaching any change so far, by marking each as its own undoing."""
    db.execute("UPDATE changes SET undoes = batch WHERE undoes IS NULL")


def _last_batch(log: list[Change], wanted: int | None = None) -> list[Change]:
    undone = {change.undoes for change in log}
    standing = [change for change in log if change.undoes is None and change.batch not in undone]
    return [change for change in standing if change.batch == (wanted or standing[-1].batch)]


def _undone(changes: list[Change], facts: Facts) -> Facts:
    """What a list or a subject has gained or lost since stays so. Undoing an addition removes only that."""
    for change in changes:
        now = facts.get(change.key)
        if now != change.new and (isinstance(now, list | dict) or not change.dropped):
            facts = changed(facts, change.added, change.dropped)
        else:
            facts = facts | {change.key: change.old}
    return facts


def _stored(db: sqlite3.Connection) -> tuple[Facts, Facts]:
    facts, on_disk = db.execute("SELECT facts, on_disk FROM profile").fetchone()
    return json.loads(facts), json.loads(on_disk)


def _commit(db: sqlite3.Connection, before: Facts, after: Facts, words: str, **cause: Any) -> list[Change]:
    kept = {key: value for key, value in after.items() if not is_deletion(value) and value != []}
    db.execute("UPDATE profile SET facts = ?1 WHERE facts != ?1", (to_json(kept),))
    return log_changes(db, before, kept, words, **cause)
