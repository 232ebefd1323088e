"""Read a text file whatever editor saved it."""

import codecs
import os
from pathlib import Path

from headway.core.errors import UsageError

MEGABYTE = 1 << 20
# So that no output is ever written over one of them.
FILES_READ: set[Path] = set()


def read_text(path: str | os.PathLike[str], what: str, limit: int = MEGABYTE) -> str:
    """The text with plain newlines. `what` names the file's role in errors."""
    return as_text(read_bytes(path, what, limit), path, what)


def read_bytes(path: str | os.PathLike[str], what: str, limit: int) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    FILES_READ.add(Path(path).expanduser().resolve())
    if len(data) > limit:
        raise UsageError(f"The {what} {path} is larger than the limit of {limit // MEGABYTE} MB.")
    return data


def as_text(data: bytes, path: str | os.PathLike[str], what: str) -> str:
    text = decode(data)
    if text is None:
        raise UsageError(f"The {what} {path} is not a text file. Save it as plain text in UTF-8.")
    return text


def decode(data: bytes) -> str | None:
    """The text with plain newlines, or None if this is not text."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if wide else ("utf-8-sig", "cp1252"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        return None if "\0" in text else text.replace("\r\n", "\n").replace("\r", "\n")
    return None
