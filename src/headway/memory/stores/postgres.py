"""A memory in PostgreSQL, with pgvector for the vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from headway.core.errors import missing_extra
from headway.memory.stores.base import TABLE, Item, MemoryStore, as_json, marks, unusable

if TYPE_CHECKING:
    from headway.memory.embedders import Vectors

_CREATION_LOCK = int.from_bytes(b"Hdwy")


class PostgresStore(MemoryStore):
    def __init__(self, url: str, label: str) -> None:
        try:
            import psycopg
        except ImportError:
            raise missing_extra("postgres", "A memory in PostgreSQL") from None
        try:
            super().__init__(psycopg.connect(url, autocommit=True, connect_timeout=10), psycopg.Error, label)
        except psycopg.Error as error:
            raise unusable(label, error) from None

    def lock_for_creation(self) -> None:
        self.run("SELECT pg_advisory_xact_lock(?)", _CREATION_LOCK)

    def create_tables(self, size: int) -> None:
        if size:
            self.run("CREATE EXTENSION IF NOT EXISTS vector")
        self.run(
            f'CREATE TABLE {TABLE} (scope text COLLATE "C", id text COLLATE "C", body text NOT NULL,'
            f" terms text[] NOT NULL, term_count integer NOT NULL,"
            f" vector {f'vector({size})' if size else 'text'},"
            " PRIMARY KEY (scope, id))"
        )
        self.run(f"CREATE INDEX ON {TABLE} USING gin (terms)")

    def write(self, scope: str, items: Sequence[Item]) -> None:
        # In one order, so that two writers of the same texts cannot deadlock.
        ordered = sorted(items, key=lambda item: item.id)
        self.run_many(
            f"INSERT INTO {TABLE} VALUES (?, ?, ?, ?::text[], ?, ?) ON CONFLICT (scope, id) DO UPDATE SET"
            " body = excluded.body, terms = excluded.terms, term_count = excluded.term_count,"
            " vector = excluded.vector",
            [(scope, key, text, terms, len(terms), as_json(vector)) for key, text, terms, vector in ordered],
        )

    def matching(self, scopes: Sequence[str], terms: Sequence[str]) -> list[tuple[str, str, str, str]]:
        query = (
            f"SELECT scope, id, body, array_to_string(terms, ' ') FROM {TABLE}"
            f" WHERE scope IN ({marks(scopes)}) AND terms && ?::text[]"
        )
        return self.run(query, *scopes, list(terms))

    def nearest(
        self, scopes: Sequence[str], vector: Vectors, limit: int
    ) -> list[tuple[str, str, str, float]]:
        # pgvector's <#> is the negated dot product.
        query = (
            f"SELECT scope, id, body, -(vector <#> ?::vector) AS product FROM {TABLE}"
            f" WHERE scope IN ({marks(scopes)}) ORDER BY product DESC, scope, id LIMIT ?"
        )
        return self.run(query, as_json(vector), *scopes, limit)
