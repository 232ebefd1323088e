"""Choose a memory's store by its URL."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from headway.core.errors import UsageError, unknown_name
from headway.core.keys import guard_keys
from headway.memory.stores.base import MemoryStore
from headway.memory.stores.postgres import PostgresStore
from headway.memory.stores.singlestore import SingleStore
from headway.memory.stores.sqlite import SqliteStore

_SERVERS: dict[str, Callable[[str, str], MemoryStore]] = {
    "postgresql": PostgresStore,
    "postgres": PostgresStore,
    "singlestoredb": SingleStore,
    "singlestore": SingleStore,
}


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
