"""Check a file that a command is asked to write, before anything is paid for."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from headway.core.errors import UsageError
from headway.files.atomic import check_writable
from headway.files.text import FILES_READ
from headway.store.schema import store_path


def check_output(path: Path, db: str | None, inputs: Iterable[str | Path | None] = ()) -> None:
    check_writable(path)
    if path.resolve() in [store_path(db), *FILES_READ, *(Path(name).resolve() for name in inputs if name)]:
        raise UsageError(f"That would overwrite {path}. Give the output another name.")
