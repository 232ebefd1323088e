"""Choose a memory's store by its URL."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from headway.core.errors import UsageError, unknown_name
from headway.core.text import keep_secret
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
    scheme, separator, rest = url.partition("://")
    scheme = scheme.lower()
    if not separator and scheme in ("sqlite", *_SERVERS):
        raise UsageError(f"Give the memory's whole URL, which begins with {scheme}://")
    if not separator or scheme == "sqlite":
        path = rest.removeprefix("/") if separator else url
        return partial(SqliteStore, None if path in ("", ":memory:") else Path(path).expanduser().resolve())
    if scheme not in _SERVERS:
        raise unknown_name("kind of memory", scheme, ["sqlite", *_SERVERS])
    login, _, address = rest.rpartition("@")
    for password in (login.partition(":")[2], *re.findall(r"password=([^&]*)", address)):
        keep_secret(password)
        keep_secret(unquote(password))
    return partial(_SERVERS[scheme], f"{scheme}://{rest}", f"{scheme}://{address.partition('?')[0]}")
