"""A memory in SingleStore, with its VECTOR type and DOT_PRODUCT."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from headway.core.errors import missing_extra
from headway.memory.stores.base import TABLE, Item, MemoryStore, as_json, marks, unusable

if TYPE_CHECKING:
    from headway.memory.embedders import Vectors

_EXACT = "CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL"


class SingleStore(MemoryStore):
    def __init__(self, url: str, label: str) -> None:
        try:
            import singlestoredb
        except ImportError:
            raise missing_extra("singlestore", "A memory in SingleStore") from None
        try:
            connection = singlestoredb.connect(
                "mysql://" + url.partition("://")[2], autocommit=True, charset="utf8mb4", connect_timeout=10
            )
        except (singlestoredb.Error, ValueError) as error:
            raise unusable(label, error) from None
        super().__init__(connection, singlestoredb.Error, label)

    def create_tables(self, size: int) -> None:
        self.run(
            f"CREATE TABLE IF NOT EXISTS {TABLE} (scope VARCHAR(200) {_EXACT}, id VARCHAR(200) {_EXACT},"
            f" body LONGTEXT {_EXACT}, terms LONGTEXT {_EXACT}, term_count INT NOT NULL,"
            f" embedding {f'VECTOR({size}, F32)' if size else 'TEXT'}, PRIMARY KEY (scope, id))"
        )

    def write(self, scope: str, items: Sequence[Item]) -> None:
        rows = [
            (scope, key, text, f" {' '.join(terms)} ", len(terms), as_json(vector))
            for key, text, terms, vector in items
        ]
        self.run_many(f"REPLACE INTO {TABLE} VALUES (?, ?, ?, ?, ?, ?)", rows)

    def matching(self, scopes: Sequence[str], terms: Sequence[str]) -> list[tuple[str, str, str, str]]:
        # A scan, not its full-text index: that is updated in the background, and would miss a fresh text.
        any_term = " OR ".join(["INSTR(terms, ?) > 0"] * len(terms))
        query = (
            f"SELECT scope, id, body, terms FROM {TABLE} WHERE scope IN ({marks(scopes)}) AND ({any_term})"
        )
        return self.run(query, *scopes, *(f" {term} " for term in terms))

    def nearest(
        self, scopes: Sequence[str], vector: Vectors, limit: int
    ) -> list[tuple[str, str, str, float]]:
        query = (
            f"SELECT scope, id, body, DOT_PRODUCT(embedding, ? :> VECTOR({len(vector)}, F32)) "
            f"AS product FROM {TABLE} WHERE scope IN ({marks(scopes)}) "
            "ORDER BY product DESC, scope, id LIMIT ?"
        )
        return self.run(query, as_json(vector), *scopes, limit)
