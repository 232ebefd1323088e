"""What every memory store does. Each database adds only its tables and its two kinds of search."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from headway.core.errors import StoreError, UsageError
from headway.core.text import excerpt

if TYPE_CHECKING:
    from headway.memory.embedders import Vectors

FORMAT_VERSION = 1
TABLE = "headway_memory"
INFO = "headway_memory_info"
# The scope and the id of a text.
Key = tuple[str, str]


class Item(NamedTuple):
    id: str
    text: str
    terms: list[str]
    vector: Vectors | None


class MemoryStore(ABC):
    """One connection, used by one thread. Queries are written with `?` for each value."""

    begin = "BEGIN"
    placeholder = "%s"

    def __init__(self, connection: Any, errors: type[Exception], label: str) -> None:
        self.label = label
        self._connection = connection
        self._errors = errors

    def open(self, embedder: str, size: int) -> None:
        """Make the tables if they are not there. `size` is 0 for a memory with no embedder."""
        with self.transaction():
            self.lock_for_creation()
            self.run(
                f"CREATE TABLE IF NOT EXISTS {INFO} (version INTEGER, embedder VARCHAR(300), size INTEGER)"
            )
            stored = self.run(f"SELECT version, embedder, size FROM {INFO}")
            if not stored:
                self.create_tables(size)
                self.run(f"INSERT INTO {INFO} VALUES (?, ?, ?)", FORMAT_VERSION, embedder, size)
                return
        version, own_embedder, own_size = stored[0]
        if version > FORMAT_VERSION:
            raise UsageError(f"The memory {self.label} has format {version}. Upgrade Headway to open it.")
        if (own_embedder, own_size) != (embedder, size):
            raise UsageError(
                f"The memory {self.label} was made with {_described(own_embedder, own_size)}, and cannot be "
                f"used with {_described(embedder, size)}. Use the same embedder, or another database."
            )

    def close(self) -> None:
        self._connection.close()

    def put(self, scope: str, items: Sequence[Item]) -> None:
        with self.transaction():
            self.write(scope, items)

    def delete(self, scope: str, ids: Sequence[str] | None) -> None:
        with self.transaction():
            if ids is None:
                self.run(f"DELETE FROM {TABLE} WHERE scope = ?", scope)
            else:
                self.run_many(
                    f"DELETE FROM {TABLE} WHERE scope = ? AND id = ?", [(scope, one) for one in ids]
                )

    def texts(self, scope: str) -> dict[str, str]:
        return dict(sorted(self.run(f"SELECT id, body FROM {TABLE} WHERE scope = ?", scope)))

    def extent(self, scopes: Sequence[str]) -> tuple[int, int]:
        """How many texts there are in these scopes, and how many terms in all."""
        query = f"SELECT count(*), sum(term_count) FROM {TABLE} WHERE scope IN ({marks(scopes)})"
        ((count, length),) = self.run(query, *scopes)
        return count, int(length or 0)

    def lock_for_creation(self) -> None:  # noqa: B027
        """For a database whose transactions let two processes make the tables at once."""

    @abstractmethod
    def create_tables(self, size: int) -> None: ...

    @abstractmethod
    def write(self, scope: str, items: Sequence[Item]) -> None:
        """Add the items, in place of any with the same ids."""

    @abstractmethod
    def matching(self, scopes: Sequence[str], terms: Sequence[str]) -> list[tuple[str, str, str, str]]:
        """The scope, id, text and terms of every text that has any of these terms."""

    @abstractmethod
    def nearest(
        self, scopes: Sequence[str], vector: Vectors, limit: int
    ) -> list[tuple[str, str, str, float]]:
        """The scope, id, text and dot product of the nearest texts, found exactly."""

    def run(self, query: str, *values: object) -> list[Any]:
        with self._cursor() as cursor:
            cursor.execute(query.replace("?", self.placeholder), values)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def run_many(self, query: str, rows: Sequence[tuple[object, ...]]) -> None:
        with self._cursor() as cursor:
            cursor.executemany(query.replace("?", self.placeholder), rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.run(self.begin)
        try:
            yield
            self.run("COMMIT")
        except BaseException:
            with suppress(StoreError):
                self.run("ROLLBACK")
            raise

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            cursor = self._connection.cursor()
            try:
                yield cursor
            finally:
                cursor.close()
        except self._errors as error:
            raise unusable(self.label, error) from None


def marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def as_json(vector: Vectors | None) -> str | None:
    return None if vector is None else str(vector.tolist())


def unusable(label: str, error: Exception) -> StoreError:
    return StoreError(f"Cannot use the memory {label}: {excerpt(str(error), 300)}")


def _described(embedder: str, size: int) -> str:
    return f"{embedder} ({size} numbers a text)" if embedder else "no embedder"
