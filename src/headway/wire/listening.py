"""Follow a stream as it arrives: for one of Headway's own requests, or for a program's."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from headway.core.messages import (
    ENOUGH,
    Request,
)
from headway.core.text import clean
from headway.net.client import LARGEST_REPLY, Response, too_large
from headway.wire.decoding import WRONG_SHAPE, decode, nonsense
from headway.wire.failures import error_in, failure
from headway.wire.markup import MarkupReader, for_listener
from headway.wire.streams import Assembly, ReplyStream

_END_OF_EVENT = re.compile(rb"\r\n\r\n|\n\n|\r\r")


class Listener:
    """It tells the request's `on_text` what the model writes, without its markup."""

    def __init__(self, assembly: Assembly, request: Request, origin: str) -> None:
        self.assembly = assembly
        self.heard: list[str] = []
        self.interrupted = False
        self._on_text = request.on_text
        self._origin = origin
        self._tools = request.options.tools
        self._markup = MarkupReader(self._tools)
        self._has_text = False
        self._half_character = ""

    def hear(self, data: bytes) -> bool:
        if data.strip() == b"[DONE]":
            self.assembly.ended = True
        if self.assembly.ended or not data.strip():
            return self.assembly.ended
        event = decode(data)
        if event is None and b"\n" in data:
            # With no blank line between them, several events arrive as the lines of one.
            return any(self.hear(line) for line in data.split(b"\n"))
        if error_in(event):
            raise failure(self._origin, Response(200, {}, data), event)
        try:
            text = self.assembly.add(event)
        except WRONG_SHAPE:
            raise nonsense(self._origin, data) from None
        if self.assembly.size > LARGEST_REPLY:
            raise too_large(self._origin, LARGEST_REPLY)
        if text and self._on_text:
            self._has_text = True
            self._tell(self._markup.add(text))
        return self.assembly.ended or self.interrupted

    def finish(self, whole_text: str) -> None:
        """Give the listener what was held back, or the whole text if none of it came in events."""
        if self._on_text:
            self._tell(self._markup.finish() if self._has_text else for_listener(whole_text, self._tools))

    def _tell(self, text: str) -> None:
        text, self._half_character = self._half_character + text, ""
        if "\ud800" <= text[-1:] <= "\udbff":  # An event may end inside a surrogate pair.
            text, self._half_character = text[:-1], text[-1]
        if text and self._on_text:
            self.heard.append(text)
            self.interrupted = self._on_text(clean(text)) is ENOUGH


class Relay:
    """It passes a stream on up to the events that end it, which must wait until the reply is stored."""

    def __init__(
        self, origin: str, assembly: Assembly | None, stream: ReplyStream | None, hides_usage: bool
    ) -> None:
        self._origin = origin
        self.assembly = assembly
        self._stream = stream
        self._hides_usage = hides_usage
        # One piece for each chunk, since a string for each small event would take many times its size.
        self._pieces: list[str] = []
        self._partial = bytearray()
        self._error: Any = None
        self._is_closing = False

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def hear(self, chunk: bytes) -> bool:
        """True once the last event has come."""
        kept, passed = [], []
        for event in self._completed_by(chunk):
            if self._take(event):
                kept.append(f"{event.decode(errors='replace')}\n\n")
                if not self._is_closing:
                    passed.append(kept[-1])
        if self.assembly and self.assembly.size > LARGEST_REPLY:
            raise too_large(self._origin, LARGEST_REPLY)
        self._pieces.append("".join(kept))
        if passed and self._stream:
            self._stream.push("".join(passed))
        return bool(self._error or (self.assembly and self.assembly.ended))

    def whole(self) -> Any:
        if self._partial.strip():  # Some servers leave out the blank line after their last event.
            self.hear(b"\n\n")
        return self._error or (self.assembly and self.assembly.whole())

    def _completed_by(self, chunk: bytes) -> list[bytes]:
        searched = max(len(self._partial) - len(b"\r\n\r"), 0)
        self._partial += chunk
        events: list[bytes] = []
        if _END_OF_EVENT.search(self._partial, searched):
            *events, rest = _END_OF_EVENT.split(bytes(self._partial))
            self._partial = bytearray(rest)
        if max(map(len, [self._partial, *events])) > LARGEST_REPLY:
            raise too_large(self._origin, LARGEST_REPLY)
        return list(filter(None, events))

    def _take(self, event: bytes) -> bool:
        """Whether it is for the program."""
        data = b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))
        if self.assembly is None or not data:
            return True
        if data == b"[DONE]":
            self.assembly.ended = self._is_closing = True
            return True
        value = decode(data)
        if error_in(value):
            self._error, self._is_closing = value, True
            return True
        # An event that Headway cannot read may well be one that the program can.
        with suppress(*WRONG_SHAPE):
            self.assembly.add(value)
            self._is_closing |= self.assembly.is_closing or self.assembly.ended
            return not (self._hides_usage and self.assembly.is_only_usage(value))
        return True
