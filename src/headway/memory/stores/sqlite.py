"""A memory in one SQLite file: FTS5 finds the words, and numpy the nearest vectors."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from headway.core.errors import UsageError
from headway.memory.stores.base import INFO, TABLE, Item, MemoryStore, marks, unusable
from headway.store.privacy import create_private, make_folder
from headway.store.schema import is_too_short

if TYPE_CHECKING:
    from headway.memory.embedders import Vectors

_WORDS = f"{TABLE}_words"


class SqliteStore(MemoryStore):
    begin = "BEGIN IMMEDIATE"
    placeholder = "?"

    def __init__(self, path: Path | None) -> None:
        label = str(path or ":memory:")
        foreign = UsageError(f"{label} is not a Headway memory, and was left untouched. Name another file.")
        try:
            if path:
                if not path.exists():
                    make_folder(path.parent)
                    create_private(path)
                if is_too_short(path):
                    raise foreign
            connection = sqlite3.connect(label, timeout=60, isolation_level=None)
            tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master")]
        except (sqlite3.Error, OSError) as error:
            not_a_database = getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB"
            raise (foreign if not_a_database else unusable(label, error)) from None
        if tables and INFO not in tables:
            connection.close()
            raise foreign
        super().__init__(connection, sqlite3.Error, label)

    @classmethod
    def erase(cls, path: Path, unwanted: Callable[[str, str], bool]) -> None:
        """Delete the texts that `unwanted(id, text)` picks, and every trace of all deleted ones."""
        with closing(cls(path)) as store:
            if not store.run("SELECT 1 FROM sqlite_master WHERE name = ?", TABLE):
                return
            with store.transaction():
                rows = store.run(f"SELECT number, id, body FROM {TABLE}")
                chosen = [(number,) for number, key, text in rows if unwanted(key, text)]
                store.run_many(f"DELETE FROM {TABLE} WHERE number = ?", chosen)
                # FTS5 keeps a deleted word, with a mark that it was deleted.
                store.run(f"INSERT INTO {_WORDS} ({_WORDS}) VALUES ('delete-all')")
                store.run(f"INSERT INTO {_WORDS} (rowid, terms) SELECT number, terms FROM {TABLE}")
            store.run("VACUUM")

    def create_tables(self, size: int) -> None:
        self.run(
            f"CREATE TABLE {TABLE} (number INTEGER PRIMARY KEY, scope TEXT NOT NULL, id TEXT NOT NULL,"
            " body TEXT NOT NULL, terms TEXT NOT NULL, term_count INTEGER NOT NULL, vector BLOB,"
            " UNIQUE (scope, id))"
        )
        # The terms are split and folded already, and this tokenizer changes nothing more.
        self.run(
            f"CREATE VIRTUAL TABLE {_WORDS} USING fts5(terms, content='', tokenize='ascii', detail='none')"
        )
        self.run(
            f"CREATE TRIGGER {TABLE}_added AFTER INSERT ON {TABLE} BEGIN"
            f" INSERT INTO {_WORDS} (rowid, terms) VALUES (new.number, new.terms); END"
        )
        self.run(
            f"CREATE TRIGGER {TABLE}_deleted AFTER DELETE ON {TABLE} BEGIN"
            f" INSERT INTO {_WORDS} ({_WORDS}, rowid, terms) VALUES ('delete', old.number, old.terms); END"
        )

    def write(self, scope: str, items: Sequence[Item]) -> None:
        self.run_many(f"DELETE FROM {TABLE} WHERE scope = ? AND id = ?", [(scope, item.id) for item in items])
        rows = [
            (
                scope,
                key,
                text,
                " ".join(terms),
                len(terms),
                None if vector is None else vector.astype("<f4").tobytes(),
            )
            for key, text, terms, vector in items
        ]
        self.run_many(f"INSERT INTO {TABLE} VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)

    def matching(self, scopes: Sequence[str], terms: Sequence[str]) -> list[tuple[str, str, str, str]]:
        query = (
            f"SELECT scope, id, body, terms FROM {TABLE} WHERE scope IN ({marks(scopes)})"
            f" AND number IN (SELECT rowid FROM {_WORDS} WHERE {_WORDS} MATCH ?)"
        )
        return self.run(query, *scopes, " OR ".join(f'"{term}"' for term in terms))

    def nearest(
        self, scopes: Sequence[str], vector: Vectors, limit: int
    ) -> list[tuple[str, str, str, float]]:
        import numpy as np

        query = (
            f"SELECT scope, id, body, vector FROM {TABLE} WHERE scope IN ({marks(scopes)}) ORDER BY scope, id"
        )
        rows = self.run(query, *scopes)
        products = np.frombuffer(b"".join(row[3] for row in rows), "<f4").reshape(-1, len(vector)) @ vector
        scored = [
            (scope, key, text, float(one)) for (scope, key, text, _), one in zip(rows, products, strict=True)
        ]
        return sorted(scored, key=lambda row: -row[3])[:limit]
