"""Join the fragments of streamed Chat Completions calls, where neither ids nor indexes can be trusted."""

from __future__ import annotations

from dataclasses import dataclass, field

from headway.core.messages import parse_object
from headway.core.text import to_json
from headway.wire.decoding import Json, arguments_text


@dataclass(slots=True)
class _Call:
    id: object = None
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra_content: object = None
    # The call that had the same index before it.
    previous: _Call | None = None

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    def is_complete(self) -> bool:
        # The first test spares a parse for each fragment of long arguments.
        may_be = bool(self.pieces) and self.pieces[-1].rstrip()[-1:] in ("}", "")
        return may_be and parse_object(arguments_text(self.arguments)) is not None

    def only_repeats(self) -> bool:
        """Some servers end a call by sending its name again, or the whole of it."""
        previous = self.previous
        if previous is None or not previous.pieces or self.name != previous.name:
            return False
        if not self.pieces:
            return self.id in (None, previous.id)
        same_arguments = parse_object(self.arguments) == parse_object(previous.arguments)
        return bool(self.id) and self.id == previous.id and same_arguments


class CallFragments:
    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[object, _Call] = {}
        self._by_id: dict[object, _Call] = {}

    def add(self, fragment: Json) -> int:
        """Take one fragment, and return how many characters it added."""
        function, index = fragment.get("function") or fragment, fragment.get("index")
        name, piece = function.get("name") or "", function.get("arguments")
        if not isinstance(piece, str):
            piece = "" if piece is None else to_json(piece)
        call = self._latest(fragment, name)
        if call and _continues_name(call, fragment, name):
            name = call.name + name
        elif call is None or _begins_another(call, fragment, name):
            call = _Call(previous=call)
            self._calls.append(call)
        self._by_index[index] = call
        call.id = call.id or fragment.get("id") or None
        if call.id:
            self._by_id[index, call.id] = call
        call.name = name or call.name
        call.extra_content = fragment.get("extra_content") or call.extra_content
        if piece:
            call.pieces.append(piece)
        return len(name) + len(piece)

    def whole(self) -> list[Json]:
        return [
            {
                "id": call.id,
                "function": {"name": call.name, "arguments": call.arguments},
                "extra_content": call.extra_content,
            }
            for call in self._calls
            if (call.name or call.pieces) and not call.only_repeats()
        ]

    def is_unfinished(self) -> bool:
        return any(call.pieces and not call.is_complete() for call in self._calls)

    def _latest(self, fragment: Json, name: str) -> _Call | None:
        """The call that the fragment belongs to, unless it begins another."""
        index = fragment.get("index")
        call = self._by_id.get((index, fragment.get("id"))) or self._by_index.get(index)
        if call is None and not name and self._calls:
            # The index counts fragments, or came only with the first. A new id is a call not yet named.
            last = self._calls[-1]
            if fragment.get("id") in (None, "", last.id) and not last.is_complete():
                return last
        return call


def _continues_name(call: _Call, fragment: Json, name: str) -> bool:
    has_header = "id" in fragment or "type" in fragment or fragment.get("index") is None
    return bool(name) and name != call.name and not call.pieces and not has_header


def _begins_another(call: _Call, fragment: Json, name: str) -> bool:
    call_id = fragment.get("id")
    if call_id and call.id and call_id != call.id:
        # Some servers make up a new id for every fragment.
        return bool(name) or call.is_complete()
    if not (name and call.name):
        return False
    if name != call.name:
        return True
    if not call.pieces:
        return not call_id and fragment.get("index") is None
    is_placeholder = bool(call_id) and call.pieces == ["{}"]
    return call.is_complete() and not is_placeholder
