"""OpenAI's Responses API, used without any state on the server."""

from __future__ import annotations

from collections.abc import Iterator

from headway.core.messages import Finish, Message, Reply, Request, ToolCall
from headway.core.text import clean
from headway.wire.base import EMPTY, Assembly, Json, NullReply, Wire, tool_call
from headway.wire.billing import responses_usage
from headway.wire.call_items import CALL_ITEMS, RESULT_ITEMS, name_and_arguments
from headway.wire.parts import responses_content
from headway.wire.schemas import schema_format

_SMALLEST_CAP = 16
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesWire(Wire):
    path = "responses"

    def body(self, request: Request, stream: bool) -> Json:
        options = request.options
        items = [item for message in request.messages for item in self._items(message)]
        body: Json = {"model": self.name, "input": items, "store": False, **self.sampling}
        if self.reasons or self.quirks.sampling == "if_reasoning_is_off":
            # With nothing stored, reasoning carries over only in this sealed form.
            body["include"] = ["reasoning.encrypted_content"]
        if self.settings.reasoning:
            body["reasoning"] = {"effort": self.settings.reasoning}
        if limit := self.max_tokens(request):
            body["max_output_tokens"] = max(limit, _SMALLEST_CAP)
        if options.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.parameters,
                    "strict": False,
                }
                for tool in options.tools
            ]
            if options.require_tool:
                body["tool_choice"] = "required"
        if options.schema is not None:
            body["text"] = {"format": {"type": "json_schema", **schema_format(options.schema, True)}}
        if stream:
            body["stream"] = True
        return body

    def reply(self, payload: Json) -> Reply:
        usage = responses_usage(payload)
        output = payload["output"] or []
        parts = [part for item in output if item["type"] == "message" for part in item["content"]]
        thoughts = [item for item in output if item["type"] == "reasoning"]
        # The provider has run a call whose result is in the same response, as with a hosted shell.
        answered = {item.get("call_id") for item in output if item["type"] in RESULT_ITEMS}
        calls = tuple(
            _call(item, place)
            for place, item in enumerate(output)
            if item["type"] in CALL_ITEMS and item.get("call_id") not in answered
        )
        finish: Finish = "tool_calls" if calls else "stop"
        if payload.get("status") == "incomplete":
            reason = (payload.get("incomplete_details") or {}).get("reason")
            finish = "refusal" if reason == "content_filter" else "length"
        if any(part["type"] == "refusal" for part in parts):
            finish = "refusal"
        if not output and finish == "stop":
            raise NullReply(usage)
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        said = [
            part["text"] for item in thoughts for part in item.get("content") or item.get("summary") or ()
        ]
        sealed = any(item.get("encrypted_content") for item in thoughts) and finish != "length"
        echo = self.seal(output) if sealed else None
        return Reply(Message("assistant", text, calls, None, echo), usage, finish, clean("\n".join(said)))

    def assembly(self) -> Assembly:
        return _ResponsesAssembly()

    def _items(self, message: Message) -> Iterator[Json]:
        parts = responses_content(message.text, message.attachments) if message.attachments else None
        if message.role == "tool":
            result = parts or message.text
            yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": result}
        elif parts:
            yield {"type": "message", "role": message.role, "content": parts}
        elif message.echo and (output := self.unseal(message)):
            yield from (
                {field: value for field, value in item.items() if value is not None} for item in output
            )
        else:
            if message.text or not message.tool_calls:
                yield {"type": "message", "role": message.role, "content": message.text or EMPTY}
            for call in message.tool_calls:
                yield {
                    "type": "function_call",
                    "call_id": call.id,
                    "name": call.name,
                    "arguments": call.arguments,
                }


def _call(item: Json, place: int) -> ToolCall:
    if item["type"] == "function_call":
        return tool_call(item.get("call_id"), item["name"], item.get("arguments"), place)
    name, arguments = name_and_arguments(item)
    return ToolCall(clean(item.get("call_id") or ""), clean(name), clean(arguments or ""))


class _ResponsesAssembly(Assembly):
    """The last event repeats the whole response, so the others are only listened to."""

    _response: Json | None = None

    def add(self, event: Json) -> str:
        if event.get("type") in _LAST_EVENTS:
            self._response, self.ended = event["response"], True
        delta = event.get("delta")
        self.size += len(delta) if isinstance(delta, str) else 0
        return (delta or "") if event.get("type") == "response.output_text.delta" else ""

    def whole(self) -> Json | None:
        return self._response
