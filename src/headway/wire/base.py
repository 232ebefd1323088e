"""What the three wire formats have in common."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from headway.core.messages import NO_USAGE, Message, Reply, Request, ToolCall, Usage
from headway.core.options import ModelSettings
from headway.core.text import clean, to_json
from headway.wire.arguments import arguments_text
from headway.wire.quirks import Quirks

Json = dict[str, Any]
# Several providers refuse a message with no text.
EMPTY = "(empty)"
_LARGEST_COUNT = 1 << 40


class NullReply(Exception):
    """The server finished, but gave no text, no call and no reason."""

    def __init__(self, usage: Usage) -> None:
        self.usage = usage


class AbortedReply(Exception):
    """The server says that it gave up before the model had finished."""

    def __init__(self, reason: str, usage: Usage) -> None:
        super().__init__(reason)
        self.usage = usage


class Assembly(ABC):
    """Builds from a stream's events the same payload that an unstreamed call returns."""

    # Whether the stream's last event has come.
    ended = False
    # The characters gathered so far.
    size = 0

    @abstractmethod
    def add(self, event: Json) -> str:
        """Take one event, and return the reply's new text."""

    @abstractmethod
    def whole(self) -> Json | None:
        """The payload, or None if the stream stopped short. Called once."""

    def billed(self) -> Usage:
        """What the stream has reported so far."""
        return NO_USAGE

    def gather(self, pieces: dict[str, list[str]], field: str, piece: str | None) -> None:
        if piece is not None:
            self.size += len(piece)
            pieces.setdefault(field, []).append(piece)


class Wire(ABC):
    path: str

    def __init__(self, name: str, quirks: Quirks, settings: ModelSettings) -> None:
        self.name = name
        self.quirks = quirks
        self.settings = settings
        self.reasons = settings.reasoning not in (None, "none")
        asked = {"temperature": settings.temperature, "top_p": settings.top_p}
        self._asked = {field: value for field, value in asked.items() if value is not None}
        taken = {
            "always": True,
            "unless_reasoning": not self.reasons,
            "if_reasoning_is_off": settings.reasoning == "none",
            "never": False,
        }
        self.sampling = self._asked if taken[quirks.sampling] else {}

    @abstractmethod
    def body(self, request: Request, stream: bool) -> Json: ...

    @abstractmethod
    def reply(self, payload: Json) -> Reply: ...

    @abstractmethod
    def assembly(self) -> Assembly: ...

    def headers(self) -> dict[str, str]:
        return {}

    def must_stream(self, request: Request) -> bool:
        return False

    def enforces(self, schema: Mapping[str, Any]) -> bool:
        return self.quirks.schema_output

    def notices(self) -> list[str]:
        if self.sampling == self._asked:
            return []
        when = "" if self.quirks.sampling == "never" else " while it reasons"
        return [f"{self.name} refuses {' and '.join(self._asked)}{when}, so that is not sent."]

    def max_tokens(self, request: Request) -> int | None:
        wished, allowed = request.options.max_tokens, self.settings.max_tokens
        return min(wished, allowed) if wished and allowed else wished or allowed

    def echo_for_other_calls(self, payload: Json) -> str | None:
        """What to send back once calls have been added to the payload's, or given new ids."""
        return None

    def without_refused_fields(self, body: Json, refusal: bytes) -> Json | None:
        """The body to send instead, if the server has refused fields that it can do without."""
        return None

    def seal(self, data: object) -> str | None:
        """Pack what must be sent back unchanged. It means nothing to any other model."""
        return to_json({"for": f"{self.path}/{self.name}", "data": data}) if data else None

    def unseal(self, message: Message) -> Any:
        sealed = json.loads(message.echo) if message.echo else {}
        return sealed["data"] if sealed.get("for") == f"{self.path}/{self.name}" else None


def count(counts: Mapping[str, Any] | None, field: str) -> int:
    value = counts.get(field) if counts else None
    return int(value) if value and isinstance(value, (int, float)) and 0 <= value < _LARGEST_COUNT else 0


def tool_call(call_id: str | None, name: str, arguments: object, place: int) -> ToolCall:
    return ToolCall(clean(call_id or f"call_{place}"), clean(name), arguments_text(arguments))
