"""Read the files that are to be copied into a sandbox."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path

from headway.core.errors import UsageError
from headway.sandbox.episode import Executable

MOST_BYTES = 256 << 20
FileTree = dict[str, str | bytes | Executable]


def paths_in(source: Path, target: str, within: Path) -> dict[str, Path]:
    """A file, or the files of a folder, by their paths in the sandbox.

    Cases may be someone else's, so neither a name nor a link may lead outside `within`.
    """
    if not source.exists():
        raise UsageError(f"There is no file or folder {source}.")
    found = [source]
    if source.is_dir():
        found = sorted(Path(folder, name) for folder, _, names in os.walk(source) for name in names)
    for path in (source, *found):
        if not path.resolve().is_relative_to(within.resolve()):
            raise UsageError(f"{path} is outside {within}, so it cannot go into a sandbox. Copy it there.")
    found = [path for path in found if path.is_file() and "__pycache__" not in path.parts]
    if sum(path.stat().st_size for path in found) > MOST_BYTES:
        raise UsageError(f"{source} is over the limit of {MOST_BYTES >> 20} MB. Use --sandbox-mount for it.")
    return {posixpath.normpath(f"{target}/{path.relative_to(source).as_posix()}"): path for path in found}


def read_tree(source: Path, target: str, within: Path) -> FileTree:
    return {name: read_file(path) for name, path in paths_in(source, target, within).items()}


def read_file(path: Path) -> bytes | Executable:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    return Executable(data) if path.stat().st_mode & 0o100 else data
