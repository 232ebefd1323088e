"""A picture or a PDF that goes with a text."""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import excerpt

LARGEST_ATTACHMENT = 20 << 20
PDF = "application/pdf"
# For each type: how its files begin, and how their names end.
_TYPES = {
    "image/png": (rb"\x89PNG\r\n\x1a\n", (".png",)),
    "image/jpeg": (rb"\xff\xd8\xff", (".jpg", ".jpeg")),
    "image/gif": (rb"GIF8[79]a", (".gif",)),
    "image/webp": (rb"RIFF.{4}WEBP", (".webp",)),
    PDF: (rb"(?:\xef\xbb\xbf)?\s{0,64}%PDF-", (".pdf",)),
}
MEDIA_TYPES = tuple(_TYPES)
PICTURE_TYPES = tuple(one for one in MEDIA_TYPES if one != PDF)
SUFFIXES = tuple(suffix for _, suffixes in _TYPES.values() for suffix in suffixes)
_LONGEST_NAME = 120
_PAGE = re.compile(rb"/Type\s*/Page\b")
# Estimates, since each provider counts in its own way. A page is sent as its text and as a picture.
_TOKENS_A_PICTURE, _TOKENS_A_PAGE = 1600, 3000
# For a PDF whose list of pages is compressed.
_BYTES_A_PAGE = 100_000

# The keys and positions that lead to a part of a JSON value.
Place = Sequence[Any]


@dataclass(frozen=True, init=False)
class Attachment:
    """A PNG, JPEG, GIF, WebP or PDF of up to 20 MB, from a path or from its bytes.

    Its type is told from its content. A path is read at once.
    """

    name: str
    media_type: str
    # A hash of `data`, under which it is stored.
    digest: str
    data: bytes = field(repr=False, compare=False)

    def __init__(self, source: str | os.PathLike[str] | bytes, name: str | None = None) -> None:
        if isinstance(source, str | os.PathLike):
            data, name = _read(source), name or Path(source).name
        elif isinstance(source, bytes | bytearray | memoryview):
            data = bytes(source)
        else:
            raise UsageError(f"An Attachment is made from a path or from bytes, not {type(source).__name__}.")
        name = excerpt(str(name or ""), _LONGEST_NAME)
        subject = f"The attachment {name}".rstrip()
        if len(data) > LARGEST_ATTACHMENT:
            raise UsageError(f"{subject} is larger than the limit of {LARGEST_ATTACHMENT >> 20} MB.")
        if (media_type := media_type_of(data)) is None:
            raise UsageError(f"{subject} is not a PNG, JPEG, GIF, WebP or PDF. Convert it to one of those.")
        name = name or ("document" if media_type == PDF else "image") + _TYPES[media_type][1][0]
        digest = blake2b(data, digest_size=16).hexdigest()
        vars(self).update(name=name, media_type=media_type, digest=digest, data=data)

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{as_base64(self)}"

    @cached_property
    def _tokens(self) -> int:
        if self.media_type != PDF:
            return _TOKENS_A_PICTURE
        return _TOKENS_A_PAGE * (len(_PAGE.findall(self.data)) or len(self.data) // _BYTES_A_PAGE + 1)


def media_type_of(data: bytes) -> str | None:
    return next((kind for kind, (start, _) in _TYPES.items() if re.match(start, data, re.DOTALL)), None)


def restored(name: str, media_type: str, digest: str, data: bytes) -> Attachment:
    """One from the store, which was checked and hashed when it was made."""
    attachment = object.__new__(Attachment)
    vars(attachment).update(name=name, media_type=media_type, digest=digest, data=data)
    return attachment


def checked_attachments(given: object, owner: str) -> tuple[Attachment, ...]:
    listed = (given,) if isinstance(given, Attachment) else given
    if not isinstance(listed, list | tuple) or not all(isinstance(one, Attachment) for one in listed):
        raise UsageError(
            f"The attachments of {owner} are a list of headway.Attachment(path or bytes), "
            f"not {excerpt(repr(given), 60)}."
        )
    return tuple(listed)


def likely_tokens(attachments: Iterable[Attachment]) -> int:
    return sum(one._tokens for one in attachments)


def as_base64(attachment: Attachment) -> str:
    return base64.b64encode(attachment.data).decode()


def file_name(attachment: Attachment) -> str:
    """Its name as that of a file: with no folder in it, and with the ending of its true type."""
    name, suffixes = re.sub(r"[^\w.-]", "_", attachment.name)[-50:], _TYPES[attachment.media_type][1]
    return name if name.lower().endswith(suffixes) else name + suffixes[0]


def label(attachment: Attachment) -> str:
    """What stands for it in a text."""
    return f"[attached: {attachment.name}]"


def described(attachment: Attachment) -> dict[str, Any]:
    """As JSON, without its content."""
    names = ("name", "media_type", "digest")
    return {name: getattr(attachment, name) for name in names} | {"bytes": len(attachment.data)}


def take_attachments(value: Any) -> tuple[Any, list[tuple[Place, Attachment]]]:
    """A copy with a label for each attachment within its lists and dicts, and where each one was."""
    found: list[tuple[Place, Attachment]] = []
    return _with_labels(value, [], found), found


def _with_labels(part: Any, place: Place, found: list[tuple[Place, Attachment]]) -> Any:
    if isinstance(part, Attachment):
        found.append((place, part))
        return label(part)
    if isinstance(part, dict):
        return {key: _with_labels(item, [*place, key], found) for key, item in part.items()}
    if isinstance(part, list | tuple):
        return [_with_labels(item, [*place, number], found) for number, item in enumerate(part)]
    return part


def put_attachments(value: Any, found: Iterable[tuple[Place, Attachment]]) -> Any:
    """The reverse of `take_attachments`, for a value that has been through JSON. It changes the value."""
    holder = [value]
    for place, attachment in found:
        outer: Any = holder
        key: Any = 0
        for following in place:
            outer, key = outer[key], following
            if isinstance(outer, dict) and not isinstance(key, str):
                key = json.dumps(key)  # As JSON has turned it into a text.
        outer[key] = attachment
    return holder[0]


def _read(path: str | os.PathLike[str]) -> bytes:
    shown = excerpt(str(path), _LONGEST_NAME)
    try:
        file = Path(path).expanduser()
        if not file.is_file():
            raise UsageError(f"There is no file {shown} to attach. Give the path of a file, or its bytes.")
        with file.open("rb") as opened:
            return opened.read(LARGEST_ATTACHMENT + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the attachment {shown}: {error.strerror}.") from None
