"""The database of a user's turns and of every change to the profile. All else can be rebuilt from it."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from headway.apps.chat.facts import Fact, facts_of
from headway.apps.chat.home import Home
from headway.core.errors import StoreError, UsageError
from headway.core.secrets import mask
from headway.core.text import clean, masked_json, printable, to_json, without_secrets
from headway.files.atomic import write_atomically
from headway.store.privacy import create_private
from headway.store.schema import is_too_short, transaction
from headway.store.upgrades import upgrading

# It also stands for the formats of the folder's other files.
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"HdwC")
USER, COMPANION = "user", "companion"
_TABLES = """
CREATE TABLE chats (id INTEGER PRIMARY KEY AUTOINCREMENT, transcript TEXT NOT NULL UNIQUE);
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT, chat INTEGER NOT NULL, time REAL NOT NULL, speaker TEXT NOT NULL,
    text TEXT NOT NULL, pending INTEGER NOT NULL);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, batch INTEGER NOT NULL, time REAL NOT NULL, key TEXT NOT NULL,
    old TEXT NOT NULL, new TEXT NOT NULL, words TEXT NOT NULL, turn INTEGER, undoes INTEGER);
CREATE TABLE profile (facts TEXT NOT NULL, on_disk TEXT NOT NULL);
CREATE INDEX turns_by_chat ON turns (chat, id);
CREATE INDEX pending_turns ON turns (id) WHERE pending;
INSERT INTO profile VALUES ('{}', '{}')
"""
_SINCE_2 = """
ALTER TABLE changes ADD COLUMN effective REAL;
ALTER TABLE changes ADD COLUMN corrects INTEGER NOT NULL DEFAULT 0
"""


class Turn(NamedTuple):
    id: int
    chat: int
    time: float
    speaker: str
    text: str


class Change(NamedTuple):
    """One key's value before and after, where None is no value. A batch is what one turn or command did."""

    id: int
    batch: int
    time: float
    key: str
    old: Any
    new: Any
    words: str
    turn: int | None = None
    undoes: int | None = None
    # When it came about, if the user said so.
    effective: float | None = None
    # The old value was never true.
    corrects: bool = False

    @property
    def dropped(self) -> list[Fact]:
        return [one for one in facts_of({self.key: self.old}) if one not in facts_of({self.key: self.new})]

    @property
    def added(self) -> list[Fact]:
        return self._replace(old=self.new, new=self.old).dropped


class History:
    """Each use has a connection of its own, so any thread may call it.

    A history of an earlier format is read as it is, until the first change upgrades it.
    """

    def __init__(self, home: Home) -> None:
        self.home = home.create()
        if is_too_short(home.history):
            raise self._foreign()
        create_private(home.history)
        with self.connected() as db, transaction(db):
            application, version, tables = db.execute(
                "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                " FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if not tables:
                for statement in _TABLES.split(";"):
                    db.execute(statement)
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            elif application != APPLICATION_ID:
                raise self._foreign()
            elif version > FORMAT_VERSION:
                raise UsageError(f"{home.folder} has format {version}. Upgrade Headway to open it.")
            if version < FORMAT_VERSION and (not tables or home.is_temporary):  # Nothing needs a copy.
                _migrate(db)
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.home.history, timeout=60, isolation_level=None)) as db:
                db.execute("PRAGMA secure_delete = ON")
                yield db
        except sqlite3.Error as error:
            raise StoreError(f"Cannot use {self.home.history}: {error}.") from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which every other writer waits for."""
        path = self.home.history
        with self.connected() as db, upgrading(db, path, FORMAT_VERSION, _migrate, only_if_changed=True):
            yield db

    def begin_chat(self) -> int:
        name = time.strftime("%Y-%m-%d_%H-%M-%S")
        with self.writing() as db:
            (alike,) = db.execute(
                "SELECT count(*) FROM chats WHERE transcript GLOB ?", (f"{name}*",)
            ).fetchone()
            file = f"{name}_{alike + 1}.txt" if alike else f"{name}.txt"
            return db.execute("INSERT INTO chats VALUES (NULL, ?)", (file,)).lastrowid or 0

    def add_turn(self, chat: int, speaker: str, text: str, pending: bool = False) -> Turn:
        """A turn that is `pending` has yet to be searched for facts."""
        row = chat, time.time(), speaker, clean(text)
        with self.writing() as db:
            added = db.execute(
                "INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, ?)", (*row[:3], mask(row[3]), pending)
            )
        return Turn(added.lastrowid or 0, *row)

    def turns(self, where: str = "1", *values: object) -> list[Turn]:
        with self.connected() as db:
            query = f"SELECT {', '.join(Turn._fields)} FROM turns WHERE {where} ORDER BY id"
            return [Turn(*row) for row in db.execute(query, values)]

    def turns_before(self, turn: Turn, most: int) -> list[Turn]:
        where = "id IN (SELECT id FROM turns WHERE chat = ? AND id < ? ORDER BY id DESC LIMIT ?)"
        return self.turns(where, turn.chat, turn.id, most)

    def transcripts(self) -> dict[int, str]:
        with self.connected() as db:
            return dict(db.execute("SELECT id, transcript FROM chats"))

    def changes(self) -> list[Change]:
        with self.connected() as db:
            return read_changes(db)

    def _foreign(self) -> UsageError:
        return UsageError(f"{self.home.history} is not a chat history, and was left untouched. Move it away.")


def _migrate(db: sqlite3.Connection) -> None:
    for statement in _SINCE_2.split(";"):
        db.execute(statement)


def read_changes(db: sqlite3.Connection) -> list[Change]:
    # Format 1 lacks the last columns, which then have their defaults.
    rows = [Change(*row) for row in db.execute("SELECT * FROM changes ORDER BY id")]
    return [row._replace(old=json.loads(row.old), new=json.loads(row.new)) for row in rows]


def log_changes(
    db: sqlite3.Connection, before: dict[str, Any], after: dict[str, Any], words: str, **cause: Any
) -> list[Change]:
    """`cause` has any of the later fields of a `Change`."""
    (batch,) = db.execute("SELECT coalesce(max(batch), 0) + 1 FROM changes").fetchone()
    logged, now = [], time.time()
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if to_json(old) != to_json(new):
            change = Change(0, batch, now, clean(key), old, new, without_secrets(words), **cause)
            row = change._replace(old=masked_json(old), new=masked_json(new))[1:]
            added = db.execute(f"INSERT INTO changes VALUES (NULL{', ?' * len(row)})", row)
            logged.append(change._replace(id=added.lastrowid or 0))
    return logged


def write_transcript(history: History, chat: int) -> None:
    """A chat as a plain text file. It is made from the history, so it can always be made again."""
    lines = [
        f"[{time.strftime('%H:%M:%S', time.localtime(turn.time))}] "
        f"{'You' if turn.speaker == USER else 'Companion'}: {printable(turn.text)}".replace("\n", "\n    ")
        for turn in history.turns("chat = ?", chat)
    ]
    write_atomically(history.home.transcripts / history.transcripts()[chat], "\n".join([*lines, ""]))
