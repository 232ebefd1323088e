"""One attempt at passing a program's request on as it is, and its reply back as it comes."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from headway.core.errors import AccessDenied
from headway.core.messages import Message, RawReply, Reply, Usage
from headway.core.text import clean
from headway.net.client import LARGEST_REPLY, LARGEST_TRANSFER, HttpClient, Response, too_large
from headway.net.faults import Fault, lost
from headway.wire.base import AbortedReply, Assembly, NullReply, Wire, count
from headway.wire.decoding import WRONG_SHAPE, decode, encode, nonsense
from headway.wire.failures import error_in, failure
from headway.wire.proxied import ProxiedRequest, ReplyStream

_END_OF_EVENT = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_CLOSING_EVENTS = ("message_delta", "message_stop")
_NOTHING = Message("assistant", "")


async def forward(http: HttpClient, wire: Wire | None, proxied: ProxiedRequest, has_key: bool) -> Reply:
    """With no `wire` it asks for no generation. A refusal that no retry would change is a reply too."""
    body, data, hides_usage = proxied.body, proxied.data, False
    if body and proxied.path == "chat/completions" and body.get("stream"):
        asked = body.get("stream_options")
        asked = asked if isinstance(asked, dict) else {}
        if hides_usage := not asked.get("include_usage"):
            body, data = {**body, "stream_options": asked | {"include_usage": True}}, None
    if body is not None and data is None:
        data = encode(body)
    events = _Events(http.origin, wire.assembly() if wire else None, proxied.stream, hides_usage)
    limit = LARGEST_TRANSFER if proxied.path == "embeddings" else LARGEST_REPLY
    try:
        response = await http.forward(proxied.path, proxied.query, data, proxied.headers, events.hear, limit)
        return _read(http.origin, wire, response, events, has_key)
    except Fault as fault:
        if events.assembly and fault.usage == Usage():
            fault.usage = events.assembly.billed()
        fault.received = events.assembly.size if events.assembly else 0
        if proxied.stream:
            proxied.stream.start_over()
        raise


def _read(origin: str, wire: Wire | None, response: Response, events: _Events, has_key: bool) -> Reply:
    if response.body is None:
        payload, raw = events.whole(), RawReply(events.text, is_stream=True)
        if payload is None:
            raise lost(f"The stream from {origin} was cut before its end.")
    else:
        payload, raw = (
            decode(response.body),
            RawReply(response.body.decode(errors="replace"), response.status),
        )
    if response.status != 200 or error_in(payload):
        error = failure(origin, response, payload, has_key)
        if isinstance(error, Fault | AccessDenied):
            raise error
        return rejection(str(error), replace(raw, body=clean(raw.body)))
    try:
        if wire is None:
            sent = count(payload.get("usage"), "prompt_tokens")
            return Reply(_NOTHING, Usage(sent), cost=None if sent else 0.0, raw=raw)
        return replace(wire.reply(payload), raw=raw)
    except (NullReply, AbortedReply) as empty:  # What to make of it is up to the program.
        return Reply(_NOTHING, empty.usage, raw=raw)
    except WRONG_SHAPE:
        raise nonsense(origin, response.body or b"") from None


def rejection(cause: str, raw: RawReply) -> Reply:
    return Reply(_NOTHING, finish="rejected", reasoning=cause, cost=0.0, raw=raw)


class _Events:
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
            has_finished = any(choice.get("finish_reason") for choice in value.get("choices") or ())
            self._is_closing |= has_finished or self.assembly.ended or value.get("type") in _CLOSING_EVENTS
            return not (self._hides_usage and value.get("usage") and not value.get("choices"))
        return True
