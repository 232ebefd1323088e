"""Find the recorded call that a program's request repeats, or say how it differs from the nearest."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import takewhile
from typing import Any

import orjson

from headway.core.differences import contrast
from headway.core.journal import Entry
from headway.core.messages import Message, Request
from headway.core.secrets import same_but_for_secrets, with_bare_placeholders
from headway.core.text import as_stored, clean

# What usually differs from run to run, the narrowest first.
_USUAL = (
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?",
    r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?",
    r"\btmp\w{6,}",
    r"\d{9,}(?:\.\d+)?",
    r"[0-9a-f]{8,}",
    r"\d+\.\d+",
)
_REST = "attachment or other field"


class Masks:
    """Gives a request's identity: all that it asks, without what the patterns match."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = tuple(patterns)
        self._compiled = [re.compile(pattern) for pattern in patterns]
        self._messages: dict[Message, Hashable] = {}

    def masked(self, text: str) -> str:
        # A pattern such as [0-9a-f]{8} must find the same in a secret as in its placeholder: nothing.
        text = with_bare_placeholders(text) if self._compiled else text
        for pattern in self._compiled:
            text = pattern.sub("…", text)
        return text

    def identity(self, request: Request) -> Hashable:
        assert request.envelope is not None
        fields = clean(orjson.dumps(request.envelope.fields, option=orjson.OPT_SORT_KEYS).decode())
        messages = tuple(map(self._identity_of, request.messages)) if self._compiled else request.messages
        return request.envelope.kind, self.masked(fields), messages

    def _identity_of(self, message: Message) -> Hashable:
        if message not in self._messages:
            self._messages[message] = tuple(self.masked(text) for _, text in _parts(message))
        return self._messages[message]


class RecordedCalls:
    """Equal requests are answered in the order in which they were sent, whichever reply came first."""

    def __init__(self, entries: Sequence[Entry], masks: Masks) -> None:
        self._masks = masks
        self._waiting: dict[Hashable, deque[Entry]] = defaultdict(deque)
        self.left: dict[int, Entry] = {}
        for entry in sorted(entries, key=lambda one: one.number):
            self._waiting[masks.identity(entry.request)].append(entry)
            if entry.request.envelope.is_generation:
                self.left[id(entry)] = entry

    def take(self, request: Request) -> Entry | None:
        if not self._waiting:
            return None
        if (identity := self._masks.identity(request)) not in self._waiting:
            alike = (recorded for recorded in self._waiting if same_but_for_secrets(recorded, identity))
            if (identity := next(alike, None)) is None:
                return None
        entry = self._waiting[identity].popleft()
        if not self._waiting[identity]:
            del self._waiting[identity]
        self.left.pop(id(entry), None)
        return entry

    def difference(self, request: Request) -> tuple[int | None, str]:
        """The step of the nearest recorded call, if there is one, and how this request differs from it."""
        assert request.envelope is not None
        path = request.envelope.kind
        entries = [
            one for same in self._waiting.values() for one in same if one.request.envelope.kind == path
        ]
        if not entries:
            return None, f"the agent sends a request to /{path} that is not on record"

        def distance(entry: Entry) -> tuple[int, int, int]:
            pairs = zip(entry.request.messages, request.messages, strict=False)
            same = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            return abs(len(entry.request.messages) - len(request.messages)), -same, entry.number

        nearest = min(entries, key=distance)
        text = next(self._differences(nearest.request, request), "the request differs")
        # A pattern that matched the hash of one picture would match them all.
        if _REST not in text and (patterns := self._patterns_that_match(nearest.request, request)):
            flags = " ".join(f"--ignore {shlex.quote(pattern)}" for pattern in patterns)
            text += f". If that is meant to vary, add: {flags}"
        return nearest.step, text

    def _differences(self, recorded: Request, now: Request) -> Iterator[str]:
        assert recorded.envelope is not None
        assert now.envelope is not None
        for place, (old, new) in enumerate(zip(recorded.messages, now.messages, strict=False), 1):
            for (name, before), (_, after) in zip(_parts(old), _parts(new), strict=True):
                before, after = self._masks.masked(before), self._masks.masked(after)
                if not same_but_for_secrets(before, after):
                    where = f"in message {place} ({old.role}) of the request"
                    yield f"{where}, the {name} {contrast(before, after)}"
        if len(recorded.messages) != len(now.messages):
            yield f"the request's count of messages {contrast(len(recorded.messages), len(now.messages))}"
        first, second = (as_stored(one.fields) for one in (recorded.envelope, now.envelope))
        for name in sorted(first.keys() | second.keys()):
            before, after = (self._masks.masked(_written(one.get(name))) for one in (first, second))
            if not same_but_for_secrets(before, after):
                yield f"the request's field {name} {contrast(before, after)}"

    def _patterns_that_match(self, recorded: Request, now: Request) -> list[str]:
        """The fewest of the usual ones under which the two are equal."""

        def match(patterns: Sequence[str]) -> bool:
            masks = Masks([*self._masks.patterns, *patterns])
            return same_but_for_secrets(masks.identity(recorded), masks.identity(now))

        patterns = list(_USUAL) if match(_USUAL) else []
        for pattern in reversed(_USUAL):
            if pattern in patterns and match(fewer := [one for one in patterns if one != pattern]):
                patterns = fewer
        return patterns


def _parts(message: Message) -> list[tuple[str, str]]:
    calls = "; ".join(f"{call.id} {call.name} {call.arguments}" for call in message.tool_calls)
    return [
        ("role", message.role),
        ("text", message.text),
        ("list of tool calls", calls),
        ("id of the call", message.tool_call_id or ""),
        (_REST, message.unread or ""),
    ]


def _written(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
