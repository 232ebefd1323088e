"""Upgrade a database of an earlier format together with a write. Until then, read a migrated copy."""

from __future__ import annotations

import logging
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from headway.core.text import printable
from headway.store.privacy import create_private

_log = logging.getLogger("headway")
_copying = threading.Lock()
# By path: the state of the files from which the copy was made, and the copy.
_copies: dict[Path, tuple[object, sqlite3.Connection]] = {}


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


@contextmanager
def upgrading(
    db: sqlite3.Connection,
    path: Path,
    latest: int,
    migrate: Callable[[sqlite3.Connection], None],
    only_if_changed: bool = False,
) -> Iterator[None]:
    """Run the block in a transaction that sees the `latest` format, to which `migrate` brings an older one.

    The file stays as it was if the block fails or, with `only_if_changed`, if it changes no row.
    """
    # Changed pages stay in memory, so that the old file can still be read for its copy.
    db.execute("PRAGMA cache_spill = OFF")
    db.execute("BEGIN IMMEDIATE")
    try:
        if (old := format_of(db)) < latest:
            migrate(db)
            db.execute(f"PRAGMA user_version = {latest}")
        changes = db.total_changes
        yield
        if old >= latest:
            db.execute("COMMIT")
        elif db.total_changes > changes or not only_if_changed:
            copy = _keep_copy(path, old)
            db.execute("COMMIT")
            _copies.pop(path, None)
            _say(
                f"Upgraded {path} from format {old} to {latest}, which an earlier Headway cannot open. "
                f"The old file is kept as {copy}."
            )
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")
        db.execute("PRAGMA cache_spill = ON")


def migrated_copy(
    db: sqlite3.Connection, path: Path, latest: int, migrate: Callable[[sqlite3.Connection], None]
) -> sqlite3.Connection:
    """Give a copy to read. The process has one for each file, and makes another if the file has changed."""
    with _copying:
        statuses = [file.stat() for file in (path, Path(f"{path}-wal")) if file.exists()]
        # A reader makes an empty log, which is no change.
        state = [(status.st_ino, status.st_mtime_ns, status.st_size) for status in statuses if status.st_size]
        if path not in _copies or _copies[path][0] != state:
            # SQLite unlinks a database with no name at once, so not even a kill leaves it behind.
            # Threads share it, and cannot share cached statements.
            copy = sqlite3.connect("", isolation_level=None, check_same_thread=False, cached_statements=0)
            db.backup(copy)
            if format_of(copy) < latest:
                copy.execute("BEGIN")
                migrate(copy)
                copy.execute("COMMIT")
            _copies[path] = state, copy
        return _copies[path][1]


def old_copies(path: Path) -> list[Path]:
    """List the copies that upgrades of this database have left."""
    name = re.compile(rf"{re.escape(path.stem)}\.format-\d+(-\d+)?{re.escape(path.suffix)}")
    return sorted(file for file in path.parent.iterdir() if name.fullmatch(file.name))


def remove_old_copies(path: Path) -> None:
    """Remove the copies, for when something must be erased without a trace."""
    for copy in old_copies(path):
        for ending in ("-wal", "-shm", ""):
            Path(f"{copy}{ending}").unlink(missing_ok=True)
        _say(f"Removed {copy}, the copy from before an upgrade, so that it keeps nothing that was erased.")


def _keep_copy(path: Path, old: int) -> Path:
    # An earlier copy may be all that is left of another store of this name.
    marks = (f"format-{old}" if number == 1 else f"format-{old}-{number}" for number in count(1))
    names = (path.with_name(f"{path.stem}.{mark}{path.suffix}") for mark in marks)
    copy = next(name for name in names if not name.exists())
    # The caller holds the write lock, so a file of this name can only be what a kill left.
    partial = path.with_name(f".{path.name}.copy.partial")
    partial.unlink(missing_ok=True)
    try:
        create_private(partial)
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(partial)) as target:
            target.execute("PRAGMA journal_mode = OFF")
            source.backup(target)
        partial.replace(copy)
    finally:
        partial.unlink(missing_ok=True)
    return copy


def _say(text: str) -> None:
    _log.warning("%s", printable(text))
