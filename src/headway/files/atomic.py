"""The one writer of files. A kill, an error or a full disk leaves the old file or the whole new one.

The new file is written beside the old as `.NAME.TAG.partial`, and then renamed. If a kill leaves that behind,
the next process that writes to the folder removes it. Of two writers of one path, either may win.
"""

from __future__ import annotations

import errno
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from headway.core.errors import HeadwayError, UsageError
from headway.files.owners import has_ended, new_tag

_PARTIAL = re.compile(r"\..*\.([0-9a-f]{8}-\d+-[0-9a-f]{8})\.partial")
# A name may have 255 bytes, and a character four.
_NAME_KEPT = 40
_MOST_LINKS = 40


class WriteError(HeadwayError, OSError):
    """It names the file that the user asked for, and not the partial one."""

    def __str__(self) -> str:
        return f"Cannot write {self.filename}: {self.strerror}."


def write_atomically(path: Path, data: str | bytes, private: bool = False) -> None:
    with replacing(path, private) as file:
        file.write(data.encode() if isinstance(data, str) else data)


@contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` if the block ends well.

    A link stays a link, and an old file keeps its permissions and owner. A new file that is `private` is its
    owner's alone. A pipe or a device cannot be replaced, so it gets the bytes as they come.
    """
    with _explained(path):
        if (descriptor := _descriptor(path)) is not None:
            sys.stdout.flush()
            # Opening it by name would empty the file that the shell opened with >>.
            with open(descriptor, "wb", closefd=False) as file:
                yield file
        elif _is_stream(path):
            with path.open("wb") as file:
                yield file
        else:
            with staged(path) as partial, _created(partial, path, private) as file:
                yield file


def write_folder(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """A new folder appears whole. In an old one, no file is replaced before all have been written."""
    with _explained(folder), ExitStack() as renames:
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            folder = renames.enter_context(staged(folder))
            folder.mkdir()
        for name, data in files:
            with _created(renames.enter_context(staged(folder / name)), folder / name) as file:
                file.write(data)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Give a free name for a file or a folder, which is renamed to `path` if the block ends well."""
    target = Path(os.path.realpath(path))
    _remove_leftovers(target.parent)
    partial = target.with_name(f".{target.name[:_NAME_KEPT]}.{new_tag()}.partial")
    try:
        yield partial
        try:
            partial.replace(target)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            shutil.copyfile(partial, target)  # A file that is mounted into a container cannot be replaced.
    finally:
        _remove(partial)


def check_writable(path: Path) -> None:
    """Refuse now what `replacing` would refuse later. Nothing is opened, since a pipe would notice."""
    try:
        if _descriptor(path) is None:
            _check_access(path)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None


def _check_access(path: Path) -> None:
    # A rename would get past a file that its owner made read-only.
    if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
        number = errno.EISDIR if path.is_dir() else errno.EACCES
        raise OSError(number, os.strerror(number))
    if _is_stream(path):
        return
    folder = Path(os.path.realpath(path)).parent
    os.stat(f"{folder}{os.sep}")
    if not os.access(folder, os.W_OK):
        raise OSError(errno.EACCES, "Its folder cannot be written to")


@contextmanager
def _created(partial: Path, old: Path, private: bool = False) -> Iterator[BinaryIO]:
    _check_access(old)
    status = old.stat() if old.exists() else None
    mode = 0o600 if private or status else 0o666
    with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if status:
            # Only root may give a file away, and some file systems have no owners or permissions.
            if sys.platform != "win32":
                for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
                    with suppress(OSError):
                        os.chown(partial, owner, group)
            with suppress(OSError):
                partial.chmod(stat.S_IMODE(status.st_mode))
        yield file
        file.flush()
        os.fsync(file.fileno())


def _is_stream(path: Path) -> bool:
    try:
        return not stat.S_ISREG(path.stat().st_mode)
    except FileNotFoundError:
        return False


def _descriptor(path: Path) -> int | None:
    """Find the open file of this process that a name such as /dev/stdout stands for."""
    descriptors = os.path.realpath("/dev/fd")
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == descriptors:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@cache
def _remove_leftovers(folder: Path) -> None:
    with suppress(OSError):
        for name in os.listdir(folder):
            if (found := _PARTIAL.fullmatch(name)) and has_ended(found[1]):
                _remove(folder / name)


def _remove(partial: Path) -> None:
    with suppress(OSError):
        if partial.is_dir():
            shutil.rmtree(partial)
        else:
            partial.unlink()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(error.errno, error.strerror or str(error), str(path)) from None
