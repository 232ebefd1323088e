"""Long texts and attachments, which the store holds once, under their hash."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from hashlib import blake2b
from typing import Any

from headway.core.attachments import Attachment

SHORTEST_SHARED = 1024
# Two texts that agree for this long are searched for a longer start in common.
_HEAD = 256
# In characters. Most texts are tool results that never come again, so a long run fills this.
_MOST_REMEMBERED = 1_000_000
_FASTEST, _UNCOMPRESSED = 1, 0


class SharedTexts:
    """One writer's side. It remembers its latest texts, so that a prompt is hashed and compressed once."""

    def __init__(self, add_row: Callable[[str, tuple[Any, ...]], None]) -> None:
        self._add_row = add_row
        self._hashes: dict[str, bytes] = {}
        self._starts: dict[str, str] = {}
        self._remembered = 0
        self._attachments: set[bytes] = set()

    def split(self, text: str) -> list[str]:
        """Apart from a long start that an earlier text had too, as when one policy precedes each question."""
        if text in self._hashes:
            return [text]
        start = self._starts.get(text[:_HEAD], "")
        if not text.startswith(start):
            start = start[: start.rfind(" ", 0, _common_length(start, text)) + 1]
        if len(start) < SHORTEST_SHARED:
            start = text
        self._starts[text[:_HEAD]] = start
        return [start, text[len(start) :]] if len(start) < len(text) else [text]

    def add(self, text: str, episode: tuple[int, int]) -> bytes:
        """The use is stored first, so that deleting another run never takes the text away."""
        if known := self._hashes.get(text):
            self._add_row("shared_uses", (*episode, known))
            return known
        self._remembered += len(text)
        if self._remembered > _MOST_REMEMBERED:
            self._hashes, self._starts, self._remembered = {}, {}, len(text)
        data = text.encode()
        digest = self._hashes[text] = blake2b(data, digest_size=16).digest()
        self._add_row("shared_uses", (*episode, digest))
        self._add_row("shared_texts", (digest, zlib.compress(data, _FASTEST)))
        return digest

    def add_attachment(self, attachment: Attachment, episode: tuple[int, int]) -> None:
        """It is framed as a text is, but its own format has compressed it already."""
        digest = bytes.fromhex(attachment.digest)
        self._add_row("shared_uses", (*episode, digest))
        if digest not in self._attachments:
            self._attachments.add(digest)
            self._add_row("shared_texts", (digest, zlib.compress(attachment.data, _UNCOMPRESSED)))


def _common_length(first: str, second: str) -> int:
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle - 1)
    return low
