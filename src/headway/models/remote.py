"""One attempt at one reply from a server, in whichever format it speaks."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson

from headway.core.control import current_control
from headway.core.errors import ModelError
from headway.core.messages import (
    ENOUGH,
    NO_USAGE,
    STARTING_OVER,
    Message,
    Reply,
    Request,
    ToolSpec,
    Usage,
    with_options,
)
from headway.core.options import ModelSettings
from headway.core.text import clean, excerpt, to_json
from headway.models.quirks import Quirks
from headway.models.sizes import guess_tokens, output_cap, reply_bytes, request_bytes
from headway.models.wire.base import AbortedReply, Assembly, NullReply, Wire
from headway.models.wire.calls import repaired_reply, sendable_request
from headway.models.wire.chat import ChatWire
from headway.models.wire.failures import NotFound, Refused, error_in, failure
from headway.models.wire.markup import MarkupReader, for_listener
from headway.models.wire.messages import MessagesWire
from headway.models.wire.responses import ResponsesWire
from headway.models.wire.schemas import without_added_nulls
from headway.net.client import LARGEST_REPLY, HttpClient, Response, too_large
from headway.net.faults import Fault, asked_delay, lost

_WIRES: dict[str, type[Wire]] = {"chat": ChatWire, "responses": ResponsesWire, "messages": MessagesWire}
_WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


class RemoteModel:
    def __init__(
        self,
        name: str,
        url: str,
        key: str | None,
        quirks: Quirks,
        settings: ModelSettings,
        patient: bool = False,
    ) -> None:
        self.price_name = (quirks.prices, name)
        self.context_tokens = settings.context_tokens or quirks.silent_context
        self._url = url
        self._settings = settings
        self._timeout = None if patient else settings.timeout
        self._wire = _WIRES[quirks.wire](name, quirks, settings)
        self._tool_wire = ResponsesWire(name, quirks, settings) if quirks.tools_need_responses else self._wire
        self._headers = self._wire.headers() | quirks.authorization(key)
        self._has_key = key is not None
        self._said_no_usage = False
        self._listed: list[str] | None = None
        self.output_cap = output_cap(quirks, settings)

    async def open(self) -> None:
        self._http = HttpClient(self._url, self._headers, self._timeout)
        for text in self._wire.notices():
            current_control().notice(text)

    async def close(self) -> None:
        await self._http.close()

    async def complete(self, request: Request) -> Reply:
        options = request.options
        if options.schema is None or options.tools or self._wire.enforces(options.schema):
            reply = await self._complete(request)
            return (
                _as_asked(reply, options.schema)
                if options.schema and self._wire.quirks.narrow_schemas
                else reply
            )
        tool = ToolSpec("reply", "Give your reply.", options.schema)
        reply = await self._complete(with_options(request, schema=None, tools=(tool,), require_tool=True))
        if not reply.tool_calls:
            return reply
        finish = "stop" if reply.finish == "tool_calls" else reply.finish
        return replace(reply, message=Message("assistant", reply.tool_calls[0].arguments), finish=finish)

    async def _complete(self, request: Request) -> Reply:
        wire = self._tool_wire if request.options.tools else self._wire
        streamed = self._settings.stream or request.on_text is not None or wire.must_stream(request)
        body = {**wire.body(sendable_request(request), streamed), **self._settings.extra}
        stream = _Stream(wire.assembly(), request, self._http.origin) if streamed else None
        try:
            response = await self._post(wire, body, stream)
            reply = self._read(wire, response, stream, request)
        except Refused as refusal:
            reply = Reply(Message("assistant", ""), finish="refusal", reasoning=str(refusal))
        except NotFound as error:
            raise ModelError(f"{error}{await self._nearest_models()}") from None
        except Fault as fault:
            if stream and fault.usage == NO_USAGE:
                fault.usage = stream.assembly.billed()
            if stream and stream.heard and request.on_text:
                request.on_text(STARTING_OVER)
            raise
        else:
            if not (reply.usage.input or reply.usage.output):
                reply = self._with_guessed_usage(request, reply)
        if stream and not stream.interrupted:
            stream.finish(reply.text)
        return self._cut_at_stop(reply) if self._settings.stop else reply

    async def _post(self, wire: Wire, body: dict[str, Any], stream: _Stream | None) -> Response:
        hear = stream.hear if stream else None
        response = await self._http.post(wire.path, _encode(body), hear)
        if response.status in (400, 422) and (
            other := wire.without_refused_fields(body, response.body or b"")
        ):
            return await self._http.post(wire.path, _encode(other), hear)
        return response

    def _read(self, wire: Wire, response: Response, stream: _Stream | None, request: Request) -> Reply:
        origin = self._http.origin
        if stream and stream.interrupted:
            return Reply(Message("assistant", "".join(stream.heard)), finish="interrupted")
        if response.body is not None:
            payload = _decode(response.body)
        elif stream is None or (payload := stream.assembly.whole()) is None:
            raise lost(f"The stream from {origin} was cut before its end.")
        if response.status != 200 or error_in(payload):
            raise failure(origin, response, payload, self._has_key)
        try:
            return _repaired(wire, payload, request)
        except AbortedReply as aborted:
            fault = lost(f"{origin} gave up in the middle of its reply ({aborted}).")
            fault.usage = aborted.usage
            raise fault from None
        except NullReply as null:
            fault = Fault(f"{origin} gave a reply with nothing in it.", delay=asked_delay(response.headers))
            fault.usage = null.usage
            # Only a whole Chat Completions reply can tell null from "".
            fault.empty = null.usage.output > 0 and (response.body is None or wire.path != ChatWire.path)
            raise fault from None
        except _WRONG_SHAPE:
            raise _nonsense(origin, response.body or b"") from None

    async def _nearest_models(self) -> str:
        import difflib

        if self._listed is None:
            try:
                self._listed = [
                    str(model["id"]) for model in _decode(await self._http.peek("models"))["data"]
                ]
            except _WRONG_SHAPE:
                self._listed = []
        nearest = difflib.get_close_matches(self._wire.name, self._listed, cutoff=0)
        return f" Its nearest models: {excerpt(', '.join(nearest))}." if nearest else ""

    def _with_guessed_usage(self, request: Request, reply: Reply) -> Reply:
        if not self._said_no_usage and reply.finish != "interrupted":
            self._said_no_usage = True
            current_control().notice(f"{self._http.origin} reports no token counts, so they are estimated.")
        return replace(
            reply, usage=Usage(guess_tokens(request_bytes(request)), guess_tokens(reply_bytes(reply)))
        )

    def _cut_at_stop(self, reply: Reply) -> Reply:
        places = [place for stop in self._settings.stop if (place := reply.text.find(stop)) >= 0]
        if not places or reply.tool_calls:
            return reply
        return replace(reply, message=Message("assistant", reply.text[: min(places)]), finish="stop")


class _Stream:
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
        event = _decode(data)
        if event is None and b"\n" in data:
            # With no blank line between them, several events arrive as the lines of one.
            return any(self.hear(line) for line in data.split(b"\n"))
        if error_in(event):
            raise failure(self._origin, Response(200, {}, data), event)
        try:
            text = self.assembly.add(event)
        except _WRONG_SHAPE:
            raise _nonsense(self._origin, data) from None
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


def _repaired(wire: Wire, payload: dict[str, Any], request: Request) -> Reply:
    received = wire.reply(payload)
    reply = repaired_reply(received, request)
    if [call.id for call in reply.tool_calls] == [call.id for call in received.tool_calls]:
        return reply
    return replace(reply, message=replace(reply.message, echo=wire.echo_for_other_calls(payload)))


def _as_asked(reply: Reply, schema: Mapping[str, Any]) -> Reply:
    value = _decode(reply.text.encode()) if "null" in reply.text else None
    restored = without_added_nulls(value, schema, schema)
    return reply if restored == value else replace(reply, message=Message("assistant", to_json(restored)))


def _nonsense(origin: str, body: bytes) -> Fault:
    shown = excerpt(body[:4000].decode(errors="replace"), 80)
    what = "a web page" if shown.startswith("<") else repr(shown) if shown else "nothing"
    return Fault(f"{origin} answered with {what}, not a model's reply. Check --base-url.", "unreachable")


def _encode(body: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(body)
    except TypeError:
        return to_json(body).encode()


def _decode(data: bytes) -> Any:
    """The JSON value, or None if it is not JSON."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    try:
        # orjson is right to refuse lone surrogates and broken UTF-8, but the reply has been paid for.
        return json.loads(data.decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError):
        return None
