"""Read a program's request as a `Request`, by which it is stored, matched and placed in a conversation."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

from headway.core.errors import UsageError
from headway.core.keys import guard_keys
from headway.core.messages import Message, Reply, Request, RequestOptions, ToolSpec
from headway.core.text import to_json
from headway.wire.decoding import decode
from headway.wire.incoming import Turn, read_turns
from headway.wire.parts import attachment_in
from headway.wire.proxied import ProxiedRequest, as_proxied

# For each format: where its messages are, and where its system prompt.
PLACES = {
    "chat/completions": ("messages", ""),
    "messages": ("messages", "system"),
    "responses": ("input", "instructions"),
}
_LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
# A message's texts under these names are in its `Message`, or say nothing of what is asked.
_READ = frozenset(
    {
        "role",
        "type",
        "content",
        "text",
        "name",
        "arguments",
        "output",
        "id",
        "call_id",
        "tool_call_id",
        "tool_use_id",
    }
)
_LONGEST_KEPT = 256
_CONVERSATIONS_REMEMBERED = 256


@dataclass(frozen=True, slots=True)
class Incoming:
    request: Request
    # Where its last assistant message is, or -1, and what follows that.
    place: int
    following: list[Turn]


@dataclass(frozen=True, slots=True, eq=False)
class _Read:
    system: Any
    items: list[Any]
    messages: tuple[Message, ...]


class RequestReader:
    """For one episode. A request mostly repeats the one before, so only what it adds is read."""

    def __init__(self) -> None:
        self._latest: deque[_Read] = deque(maxlen=_CONVERSATIONS_REMEMBERED)
        self._fields: Mapping[str, Any] | None = None
        self._options = RequestOptions()
        # For Responses, where a request may name the response that it goes on from.
        self._responses: dict[str, tuple[Message, ...]] = {}

    def read(self, proxied: ProxiedRequest) -> Incoming:
        body = proxied.body or {}
        if not proxied.is_generation:
            fields = {**body, "query": proxied.query} if proxied.query else body
            if proxied.path != "embeddings":
                fields = _with_digests(fields)
            return Incoming(
                Request((Message("user", f"/{proxied.path}"),), envelope=replace(proxied, fields=fields)),
                -1,
                [],
            )
        items_name, system_name = PLACES[proxied.path]
        fields = {name: value for name, value in body.items() if name not in (items_name, system_name)}
        if fields != self._fields:
            # A function's schema may well have a property called password.
            guard_keys(
                {
                    **fields,
                    "tools": [
                        tool
                        for tool in _listed(fields.get("tools"))
                        if "headers" in tool or "authorization" in tool
                    ],
                }
            )
            self._fields, self._options = fields, _options_of(fields)
        messages, turns = self._messages(items_of(proxied), body.get(system_name))
        if earlier := self._responses.get(str(body.get("previous_response_id"))):
            has_system = messages[0].role == "system"
            messages = (*messages[:has_system], *earlier, *messages[has_system:])
        place = next((at for at in reversed(range(len(messages))) if messages[at].role == "assistant"), -1)
        after = min(len(messages) - 1 - place, len(turns))
        request = Request(messages, self._options, envelope=replace(proxied, fields=self._fields))
        return Incoming(request, place, turns[len(turns) - after :])

    def knows_response(self, response_id: Any) -> bool:
        return str(response_id) in self._responses

    def remember(self, request: Request, reply: Reply) -> None:
        if request.envelope and request.envelope.kind == "responses" and reply.raw:
            last = reply.raw.body.rpartition("\ndata:")[2] if reply.raw.is_stream else reply.raw.body
            with suppress(LookupError, TypeError):
                value = decode(last.encode())
                earlier = (
                    request.messages[1:]
                    if (as_proxied(request).body or {}).get("instructions")
                    else request.messages
                )
                self._responses[value.get("response", value)["id"]] = (
                    *earlier,
                    replace(reply.message, echo=None),
                )

    def _messages(self, items: list[Any], system: Any) -> tuple[tuple[Message, ...], list[Turn]]:
        """All of them, and the turns that are new."""
        before = next((one for one in reversed(self._latest) if _goes_on(one, items, system)), None)
        if before:
            self._latest.remove(before)
            turns = read_turns(items[len(before.items) :], strict=False)
        else:
            turns = (
                read_turns(items, system, strict=False) if items else read_turns([{"role": "user"}], system)
            )
        messages = (before.messages if before else ()) + tuple(map(_with_the_rest, turns))
        if not messages:
            messages = (Message("user", "", echo=to_json(_rest_of(items))),)
        self._latest.append(_Read(system, items, messages))
        return messages, turns


def items_of(proxied: ProxiedRequest) -> list[Any]:
    name = PLACES[proxied.path][0]
    items = (proxied.body or {}).get(name, [] if proxied.path == "responses" else None)
    if isinstance(items, str) and proxied.path == "responses":
        return [{"role": "user", "content": items}]
    if not isinstance(items, list):
        raise UsageError(f"The request needs a list of {name}.")
    return items


def with_notice(request: Request, text: str) -> Request:
    """With a last message from the guard, which the program never sees."""
    proxied = as_proxied(request)
    body = {
        **(proxied.body or {}),
        PLACES[proxied.path][0]: [*items_of(proxied), {"role": "user", "content": text}],
    }
    return replace(
        request,
        messages=(*request.messages, Message("user", text)),
        envelope=replace(proxied, body=body, data=None),
    )


def _with_digests(value: Any) -> Any:
    """A request for a count of tokens is stored whole, and need not hold each picture once more."""
    if isinstance(value, list):
        return list(map(_with_digests, value))
    if not isinstance(value, dict):
        return value
    if attachment := attachment_in(value):
        return {"type": value["type"], "digest": attachment.digest}
    return {name: _with_digests(one) for name, one in value.items()}


def _goes_on(before: _Read, items: list[Any], system: Any) -> bool:
    known = len(before.items)
    if not 0 < known < len(items) or before.messages[-1].role == "assistant":
        return False
    return bool(
        before.items[-1] == items[known - 1] and before.system == system and before.items == items[:known]
    )


def _with_the_rest(turn: Turn) -> Message:
    """So that two messages that differ only in a picture, say, are not taken for one."""
    rest = _rest_of(turn.items)
    if turn.message.role != "tool":
        rest += [{"name": one["name"]} for one in turn.items if "role" in one and one.get("name")]
    return replace(turn.message, echo=to_json({"rest": rest})) if rest else turn.message


def _rest_of(value: Any) -> Any:
    if isinstance(value, list):
        return [rest for rest in map(_rest_of, value) if rest]
    if isinstance(value, dict):
        unread = [
            (name, _rest_of(one))
            for name, one in value.items()
            if one and name not in ("input", "cache_control") and not (name in _READ and isinstance(one, str))
        ]
        return {name: rest for name, rest in sorted(unread) if rest}
    if isinstance(value, str) and len(value) > _LONGEST_KEPT:
        return blake2b(value.encode(errors="replace"), digest_size=12).hexdigest()
    return value


def _options_of(fields: Mapping[str, Any]) -> RequestOptions:
    """What the budget and the exports need. All else stays in the fields."""
    tools = []
    for tool in _listed(fields.get("tools")):
        function = tool["function"] if isinstance(tool.get("function"), dict) else tool
        schema = (
            function.get("parameters") or function.get("input_schema") or {"type": "object", "properties": {}}
        )
        if is_function(tool):
            with suppress(UsageError):
                tools.append(
                    ToolSpec(str(function.get("name")), str(function.get("description") or ""), schema)
                )
    limits = [fields[name] for name in _LIMITS if type(fields.get(name)) is int and 0 < fields[name] < 2**31]
    return RequestOptions(tools=tuple(tools), max_tokens=limits[0] if limits else None)


def is_function(tool: Mapping[str, Any]) -> bool:
    """And not one that the provider runs, such as its search."""
    return tool.get("type") == "function" or "input_schema" in tool


def _listed(value: Any) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
