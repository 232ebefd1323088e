"""Add, update, delete and search texts by scope."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from headway.core.errors import UsageError, check_number, unknown_name
from headway.core.keys import guard_keys
from headway.core.options import ModelSettings
from headway.core.text import clean, without_secrets
from headway.core.threads import Worker
from headway.memory.stores.base import Item, Key, MemoryStore
from headway.memory.stores.postgres import PostgresStore
from headway.memory.stores.singlestore import SingleStore
from headway.memory.stores.sqlite import SqliteStore
from headway.memory.words import bm25, terms_of

if TYPE_CHECKING:
    from headway.memory.embedders import Embedder, Vectors

T = TypeVar("T")
LONGEST_NAME = 200
LONGEST_TEXT = 100_000
_MOST_QUERY_TERMS = 200
_FEWEST_NEIGHBOURS = 50
_SERVERS: dict[str, Callable[[str, str], MemoryStore]] = {
    "postgresql": PostgresStore,
    "postgres": PostgresStore,
    "singlestoredb": SingleStore,
    "singlestore": SingleStore,
}


@dataclass(frozen=True, slots=True)
class Hit:
    scope: str
    id: str
    text: str
    # From 0 to 1, and comparable only within one search.
    score: float
    # Its two parts.
    by_words: float
    by_meaning: float


class Memory:
    """Use it as `async with Memory(url) as memory`. With no embedder it searches by words alone."""

    def __init__(
        self,
        url: str | os.PathLike[str] = "sqlite://",
        embedder: str | None = None,
        settings: ModelSettings | None = None,
    ) -> None:
        self._connect = store_at(os.fspath(url))
        self._embedder: Embedder | None = None
        if embedder is not None:
            from headway.memory.embedders import make_embedder

            self._embedder = make_embedder(embedder, settings or ModelSettings())
        # Database drivers block, and some insist on one thread.
        self._worker = Worker()
        self._store: MemoryStore | None = None

    async def __aenter__(self) -> Self:
        try:
            self._store = await self._worker.call(self._connect)
            probe = await self._embed(["size"])
            size = 0 if probe is None else probe.shape[1]
            await self._in_store(MemoryStore.open, self._embedder.name if self._embedder else "", size)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        store, self._store = self._store, None
        if store:
            with suppress(Exception):  # A connection that is already lost has nothing to close.
                await self._worker.call(store.close)
        self._worker.close()
        if self._embedder:
            await self._embedder.close()

    async def put(self, scope: str, texts: Mapping[str, str]) -> None:
        """Add each text under its id, in place of any that had that id. All are stored, or none."""
        _check_names(scope, *texts)
        if any(not isinstance(text, str) or len(text) > LONGEST_TEXT for text in texts.values()):
            raise UsageError(f"A memory holds strings of at most {LONGEST_TEXT:,} characters.")
        # PostgreSQL cannot hold NUL.
        bodies = [without_secrets(text).replace("\0", "\ufffd") for text in texts.values()]
        vectors = await self._embed(bodies)
        items = [
            Item(key, body, terms_of(body), None if vectors is None else vectors[place])
            for place, (key, body) in enumerate(zip(texts, bodies, strict=True))
        ]
        await self._in_store(MemoryStore.put, scope, items)

    async def delete(self, scope: str, ids: Iterable[str]) -> None:
        listed = [ids] if isinstance(ids, str) else list(ids)
        _check_names(scope, *listed)
        await self._in_store(MemoryStore.delete, scope, listed)

    async def clear(self, scope: str) -> None:
        _check_names(scope)
        await self._in_store(MemoryStore.delete, scope, None)

    async def texts(self, scope: str) -> dict[str, str]:
        _check_names(scope)
        return await self._in_store(MemoryStore.texts, scope)

    async def search(
        self, scopes: str | Sequence[str], query: str, limit: int = 10, words: str | None = None
    ) -> list[Hit]:
        """The best texts of these scopes. What other scopes hold has no effect on the result.

        `words` takes the query's place in the search by words.
        """
        listed = [scopes] if isinstance(scopes, str) else list(scopes)
        _check_names(*listed)
        check_number("limit", limit, 0, whole=True)
        query = clean(query[:LONGEST_TEXT])
        if not (listed and query.strip()):
            return []
        vectors = await self._embed([query])
        terms = query if words is None else clean(words[:LONGEST_TEXT])
        return await self._in_store(_search, listed, terms, None if vectors is None else vectors[0], limit)

    async def _embed(self, texts: Sequence[str]) -> Vectors | None:
        return await self._embedder.embed(texts) if self._embedder and texts else None

    async def _in_store(self, function: Callable[..., T], *args: Any) -> T:
        if self._store is None:
            raise UsageError("The memory is not open. Use it as: async with Memory(...) as memory")
        return await self._worker.call(partial(function, self._store, *args))


def _search(
    store: MemoryStore, scopes: list[str], query: str, vector: Vectors | None, limit: int
) -> list[Hit]:
    terms = list(dict.fromkeys(terms_of(query)))[:_MOST_QUERY_TERMS]
    matches = store.matching(scopes, terms) if terms else []
    near = [] if vector is None else store.nearest(scopes, vector, max(limit, _FEWEST_NEIGHBOURS))
    texts = {(scope, key): text for scope, key, text, _ in (*matches, *near)}
    by_words = bm25(
        set(terms), {(scope, key): own.split() for scope, key, _, own in matches}, *store.extent(scopes)
    )
    by_meaning = {(scope, key): float(product) for scope, key, _, product in near}
    # Scores are added, not ranks, so that one very good match is not outvoted by two fair ones.
    parts = [_spread(by_words, 0.0)]
    if by_meaning:
        parts.append(
            _spread(by_meaning, min(by_meaning.values()) if len(near) >= _FEWEST_NEIGHBOURS else 0.0)
        )
    # Rounded, so that the last digits of each database's arithmetic do not decide the order.
    scores = {key: round(sum(part.get(key, 0.0) for part in parts) / len(parts), 4) for key in texts}
    return [
        Hit(*key, texts[key], scores[key], *(round(part.get(key, 0.0), 4) for part in (*parts, {})[:2]))
        for key in sorted(scores, key=lambda key: (-scores[key], key))[:limit]
    ]


def _spread(scores: dict[Key, float], floor: float) -> dict[Key, float]:
    span = max(scores.values(), default=floor) - floor
    return {key: max(score - floor, 0) / span if span > 0 else 0.0 for key, score in scores.items()}


def _check_names(*names: str) -> None:
    for name in names:
        if not (
            isinstance(name, str)
            and 0 < len(name) <= LONGEST_NAME
            and name.isprintable()
            and name == name.strip()
        ):
            raise UsageError(
                f"A scope or an id is 1 to {LONGEST_NAME} printable characters with no space at either "
                f"end, not {name!r:.60}."
            )


def store_at(url: str) -> Callable[[], MemoryStore]:
    """What connects to that store. A plain path is an SQLite file."""
    guard_keys(url)
    scheme, separator, rest = url.partition("://")
    scheme = scheme.lower()
    if not separator and scheme in ("sqlite", *_SERVERS):
        raise UsageError(f"Give the memory's whole URL, which begins with {scheme}://")
    if not separator or scheme == "sqlite":
        path = rest.removeprefix("/") if separator else url
        return partial(SqliteStore, None if path in ("", ":memory:") else Path(path).expanduser().resolve())
    if scheme not in _SERVERS:
        raise unknown_name("kind of memory", scheme, ["sqlite", *_SERVERS])
    address = rest.rpartition("@")[2]
    return partial(_SERVERS[scheme], f"{scheme}://{rest}", f"{scheme}://{address.partition('?')[0]}")
