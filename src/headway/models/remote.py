"""One attempt at one reply from a server, in whichever format it speaks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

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
from headway.core.options import ModelSettings, origin
from headway.core.text import clean, excerpt, to_json
from headway.models.bounds import CAP_FIELDS
from headway.models.forwarding import forward
from headway.models.sizes import guess_tokens, reply_bytes, request_bytes
from headway.net.client import LARGEST_REPLY, HttpClient, Response, too_large
from headway.net.faults import Fault, asked_delay, lost
from headway.wire.base import AbortedReply, Assembly, NullReply, Wire
from headway.wire.calls import repaired_reply, sendable_request
from headway.wire.chat import ChatWire
from headway.wire.decoding import WRONG_SHAPE, decode, encode, nonsense
from headway.wire.failures import NotFound, Refused, error_in, failure
from headway.wire.markup import MarkupReader, for_listener
from headway.wire.messages import MessagesWire
from headway.wire.proxied import ProxiedRequest, proxied_in
from headway.wire.quirks import PROVIDERS, Quirks, output_cap
from headway.wire.responses import ResponsesWire
from headway.wire.schemas import without_added_nulls

_WIRES: dict[str, type[Wire]] = {"chat": ChatWire, "responses": ResponsesWire, "messages": MessagesWire}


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
        self.attachment_types = quirks.attachment_types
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

    def speaks(self, proxied: ProxiedRequest) -> bool:
        """Whether a program's request can go to this model as it is, but for the model's name."""
        wire = self._tool_wire if proxied.fields.get("tools") else self._wire
        is_openai = self._wire.quirks.prices == "openai" and origin(self._url) == origin(
            PROVIDERS["openai"].url
        )
        fits = proxied.path.partition("/count")[0] == wire.path or (is_openai and proxied.path == "responses")
        # These two are spelt differently for each model, which only the wire knows.
        return fits and not (self._settings.reasoning or self._settings.stop)

    def fields_sent(self, request: Request) -> Mapping[str, Any]:
        """What a budget needs of the body: all of a program's, and the cap and the extras of Headway's."""
        if proxied := proxied_in(request):
            return self._as_sent(proxied).body or {}
        required = self.output_cap if self._wire.path == MessagesWire.path else None
        return {"max_tokens": self._wire.max_tokens(request) or required, **self._settings.extra}

    async def complete(self, request: Request) -> Reply:
        options = request.options
        if proxied := proxied_in(request):
            return await self._forward(request, proxied)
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

    async def _forward(self, request: Request, proxied: ProxiedRequest) -> Reply:
        wire = self._wire if proxied.path == self._wire.path else None
        for kind in _WIRES.values():
            if wire is None and kind.path == proxied.path:
                wire = kind(self._wire.name, self._wire.quirks, self._settings)
        reply = await forward(self._http, wire, self._as_sent(proxied), self._has_key)
        is_uncounted = wire and reply.finish != "rejected" and not (reply.usage.input or reply.usage.output)
        return self._with_guessed_usage(request, reply) if is_uncounted else reply

    def _as_sent(self, proxied: ProxiedRequest) -> ProxiedRequest:
        """With this model in place of the one that the program named."""
        quirks, body = self._wire.quirks, {**(proxied.body or {}), "model": self._wire.name}
        if quirks.sampling in ("never", "if_reasoning_is_off"):
            body = {name: value for name, value in body.items() if name not in ("temperature", "top_p")}
        if proxied.path == ChatWire.path:
            limits = [body.pop(name, None) for name in ("max_tokens", "max_completion_tokens")]
            if any(limits):
                body[quirks.max_tokens_field] = limits[0] or limits[1]
        headers = {
            name: value for name, value in proxied.headers.items() if name.lower().startswith("anthropic-")
        }
        return replace(proxied, body=self._with_settings(proxied, body), data=None, headers=headers)

    def _with_settings(self, proxied: ProxiedRequest, body: Mapping[str, Any]) -> dict[str, Any]:
        if not proxied.is_generation:
            return dict(body)
        changed, limit = {**body, **self._wire.sampling, **self._settings.extra}, self._settings.max_tokens
        usual = {"responses": "max_output_tokens", "messages": "max_tokens"}.get(
            proxied.path, self._wire.quirks.max_tokens_field
        )
        name = next((name for name in CAP_FIELDS if isinstance(body.get(name), int)), usual)
        return changed | {name: min(limit, body.get(name) or limit)} if limit else changed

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
            fault.received = stream.assembly.size if stream else 0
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
        response = await self._http.post(wire.path, encode(body), hear)
        if response.status in (400, 422) and (
            other := wire.without_refused_fields(body, response.body or b"")
        ):
            return await self._http.post(wire.path, encode(other), hear)
        return response

    def _read(self, wire: Wire, response: Response, stream: _Stream | None, request: Request) -> Reply:
        server = self._http.origin
        if stream and stream.interrupted:
            return Reply(Message("assistant", "".join(stream.heard)), finish="interrupted")
        if response.body is not None:
            payload = decode(response.body)
        elif stream is None or (payload := stream.assembly.whole()) is None:
            raise lost(f"The stream from {server} was cut before its end.")
        if response.status != 200 or error_in(payload):
            raise failure(server, response, payload, self._has_key)
        try:
            return _repaired(wire, payload, request)
        except AbortedReply as aborted:
            fault = lost(f"{server} gave up in the middle of its reply ({aborted}).")
            fault.usage = aborted.usage
            raise fault from None
        except NullReply as null:
            fault = Fault(f"{server} gave a reply with nothing in it.", delay=asked_delay(response.headers))
            fault.usage = null.usage
            # Only a whole Chat Completions reply can tell null from "".
            fault.empty = null.usage.output > 0 and (response.body is None or wire.path != ChatWire.path)
            raise fault from None
        except WRONG_SHAPE:
            raise nonsense(server, response.body or b"") from None

    async def _nearest_models(self) -> str:
        import difflib

        if self._listed is None:
            try:
                self._listed = [str(model["id"]) for model in decode(await self._http.peek("models"))["data"]]
            except WRONG_SHAPE:
                self._listed = []
        nearest = difflib.get_close_matches(self._wire.name, self._listed, cutoff=0)
        return f" Its nearest models: {excerpt(', '.join(nearest))}." if nearest else ""

    def _with_guessed_usage(self, request: Request, reply: Reply) -> Reply:
        if not self._said_no_usage and reply.finish != "interrupted":
            self._said_no_usage = True
            current_control().notice(f"{self._http.origin} reports no token counts, so they are estimated.")
        tokens = Usage(guess_tokens(request_bytes(request)), guess_tokens(reply_bytes(reply)))
        items = tuple(replace(item, tokens=tokens) for item in reply.usage.items[:1])
        return replace(reply, usage=replace(tokens, items=items))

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


def _repaired(wire: Wire, payload: dict[str, Any], request: Request) -> Reply:
    received = wire.reply(payload)
    reply = repaired_reply(received, request)
    if [call.id for call in reply.tool_calls] == [call.id for call in received.tool_calls]:
        return reply
    return replace(reply, message=replace(reply.message, echo=wire.echo_for_other_calls(payload)))


def _as_asked(reply: Reply, schema: Mapping[str, Any]) -> Reply:
    value = decode(reply.text.encode()) if "null" in reply.text else None
    restored = without_added_nulls(value, schema, schema)
    return reply if restored == value else replace(reply, message=Message("assistant", to_json(restored)))
