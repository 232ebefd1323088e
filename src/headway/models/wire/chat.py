"""Chat Completions, as OpenAI and the compatible servers speak it."""

from __future__ import annotations

from typing import Any

from headway.core.messages import Finish, Message, Reply, Request, Usage, Wishes
from headway.core.text import clean
from headway.models.grammar import grammar_of
from headway.models.wire.base import EMPTY, Assembly, Json, NullReply, Wire, count, tool_call
from headway.models.wire.schemas import schema_format

_FINISHES: dict[str | None, Finish] = {"length": "length", "content_filter": "refusal"}
_MOST_STOPS = 4
_TEXT_FIELDS = ("content", "refusal", "reasoning", "reasoning_content")


class ChatWire(Wire):
    path = "chat/completions"

    def body(self, request: Request, stream: bool) -> Json:
        quirks, settings = self.quirks, self.settings
        messages = [
            self._with_extras(message)
            if message.tool_calls or message.tool_call_id or message.echo
            else {"role": message.role, "content": message.text or EMPTY}
            for message in request.messages
        ]
        body: Json = {"model": self.name, "messages": messages, **self.sampling}
        if limit := self.max_tokens(request):
            body[quirks.max_tokens_field] = limit
        if settings.stop and quirks.stop:
            body["stop"] = settings.stop[:_MOST_STOPS]
        if settings.reasoning and quirks.reasoning == "nested_effort":
            body["reasoning"] = {"effort": settings.reasoning}
        elif settings.reasoning:
            body["reasoning_effort"] = settings.reasoning
        if quirks.asks_for_cache:
            body["cache_control"] = {"type": "ephemeral"}
        if quirks.takes_seed:
            body["seed"] = request.seed % (1 << 31)
        if stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        self._add_wishes(body, request.wishes)
        return body

    def reply(self, payload: Json) -> Reply:
        counts = payload.get("usage")
        usage = _usage(counts)
        if not payload["choices"] or payload["choices"][0]["message"] is None:
            raise NullReply(usage)
        choice = payload["choices"][0]
        message = choice["message"]
        text, reasoning = message.get("content"), message.get("reasoning_content") or message.get("reasoning")
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        finish = _FINISHES.get(choice.get("finish_reason"), "stop")
        if refusal := message.get("refusal"):
            text, finish = text or refusal, "refusal"
        listed = message.get("tool_calls") or ()
        calls = tuple(
            tool_call(call.get("id"), call["function"]["name"], call["function"].get("arguments"), place)
            for place, call in enumerate(listed)
        )
        nothing = text is None or (text == "" and usage.input and not usage.output)
        if nothing and finish == "stop" and not (calls or reasoning):
            raise NullReply(usage)
        if not isinstance(text, str | None):
            raise TypeError("content is not text")
        cost = counts.get("cost") if counts else None
        return Reply(
            Message("assistant", text or "", calls, None, self.seal(_to_echo(message, listed))),
            usage,
            "tool_calls" if calls and finish == "stop" else finish,
            clean(reasoning) if isinstance(reasoning, str) else "",
            float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
        )

    def assembly(self) -> Assembly:
        return _ChatAssembly()

    def _add_wishes(self, body: Json, wishes: Wishes) -> None:
        quirks = self.quirks
        if wishes.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters,
                    },
                }
                for tool in wishes.tools
            ]
            if wishes.require_tool and quirks.tool_choice:
                body["tool_choice"] = "required"
        if wishes.schema is not None:
            json_schema = schema_format(wishes.schema, quirks.narrow_schemas)
            body["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        elif quirks.grammar_field and wishes.form and self.settings.constrain and not wishes.tools:
            value: Any = grammar_of(wishes.form, wishes.lead, wishes.most_actions)
            for field in reversed(quirks.grammar_field):
                value = {field: value}
            # A template that opens a reasoning block would have the whole reply taken for reasoning.
            body |= value | {"chat_template_kwargs": {"enable_thinking": False}}

    def _with_extras(self, message: Message) -> Json:
        if message.role == "tool":
            return {"role": "tool", "tool_call_id": message.tool_call_id, "content": message.text}
        echo = self.unseal(message) or {}
        written: Json = {
            "role": message.role,
            "content": message.text or (None if message.tool_calls else EMPTY),
        }
        if message.tool_calls:
            written["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                | echo.get("calls", {}).get(str(place), {})
                for place, call in enumerate(message.tool_calls)
            ]
        return written | dict(echo.get("message", {}))


def _usage(counts: Json | None) -> Usage:
    details = counts.get("prompt_tokens_details") if counts else None
    sent = count(counts, "prompt_tokens")
    # Gemini counts its thinking only in the total.
    made = max(count(counts, "completion_tokens"), count(counts, "total_tokens") - sent)
    return Usage(sent, made, count(details, "cached_tokens"), count(details, "cache_write_tokens"))


def _to_echo(message: Json, calls: Any) -> Json | None:
    """OpenRouter's reasoning details and Gemini's thought signatures."""
    if not (calls or "reasoning_details" in message or "extra_content" in message):
        return None
    own = {field: message[field] for field in ("reasoning_details", "extra_content") if message.get(field)}
    signed = {
        str(place): {"extra_content": call["extra_content"]}
        for place, call in enumerate(calls)
        if call.get("extra_content")
    }
    return {"message": own, "calls": signed} if own or signed else None


class _ChatAssembly(Assembly):
    def __init__(self) -> None:
        self._pieces: dict[str, list[str]] = {}
        self._message: Json = {}
        self._calls: list[Json] = []
        self._by_index: dict[object, Json] = {}
        self._finish: str | None = None
        self._usage: Json | None = None

    def add(self, event: Json) -> str:
        self._usage = event.get("usage") or self._usage
        choice = (event.get("choices") or [{}])[0]
        self._finish = choice.get("finish_reason") or self._finish
        delta = choice.get("delta") or {}
        for field in _TEXT_FIELDS:
            self.gather(self._pieces, field, delta.get(field))
        for fragment in delta.get("tool_calls") or ():
            self._add_call(fragment)
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        if delta.get("extra_content"):
            self._message["extra_content"] = delta["extra_content"]
        return delta.get("content") or ""

    def whole(self) -> Json | None:
        if self._finish is None and not (self.ended and self._usage):
            return None
        message = self._message | {
            field: "".join(pieces) for field, pieces in self._pieces.items() if any(pieces)
        }
        for call in self._calls:
            call["function"]["arguments"] = "".join(call.pop("pieces").get("arguments", ()))
        message["tool_calls"] = self._calls
        return {"choices": [{"message": message, "finish_reason": self._finish}], "usage": self._usage}

    def billed(self) -> Usage:
        return _usage(self._usage)

    def _add_call(self, fragment: Json) -> None:
        function, index = fragment.get("function") or {}, fragment.get("index")
        call = self._by_index.get(index)
        # Gemini gives no index, so there a second id or name is what starts the next call.
        another_id = call and fragment.get("id") and call["id"] not in (None, fragment["id"])
        another_name = call and index is None and not fragment.get("id") and function.get("name")
        if call is None or another_id or another_name:
            call = self._by_index[index] = {"id": None, "function": {"name": ""}, "pieces": {}}
            self._calls.append(call)
        call["id"] = fragment.get("id") or call["id"]
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["extra_content"] = fragment.get("extra_content") or call.get("extra_content")
        self.gather(call["pieces"], "arguments", function.get("arguments"))

    def _add_detail(self, detail: Json) -> None:
        details = self._message.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        same = all(last.get(field) == detail.get(field) for field in ("type", "index"))
        if not same or "data" in detail:
            details.append(detail)
            return
        for field, value in detail.items():
            joined = field in ("text", "summary") and value
            last[field] = (last.get(field) or "") + value if joined else value or last.get(field)
