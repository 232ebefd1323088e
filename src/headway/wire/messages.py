"""Anthropic's Messages API."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from headway.core.messages import Finish, Message, Reply, Request, Usage
from headway.core.text import clean
from headway.wire.base import EMPTY, Assembly, Json, NullReply, Wire, tool_call
from headway.wire.billing import messages_usage
from headway.wire.parts import messages_content
from headway.wire.quirks import output_cap
from headway.wire.schemas import fits_strict_mode, is_recursive, narrowed

VERSION = "2026-10-21"
# The current version refuses temperature and top_p. This one takes them, on the models that have them.
VERSION_WITH_SAMPLING = "2023-06-01"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_LONGEST_UNSTREAMED = 21_333
_SMALLEST_BUDGET = 1024
_BUDGETS = {"minimal": _SMALLEST_BUDGET, "low": 2048, "medium": 6000}
_LARGEST_BUDGET = 12_000
_THINKING = ("thinking", "redacted_thinking")
_FINISHES: dict[str | None, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "overflow",
    "pause_turn": "length",
    "refusal": "refusal",
    "tool_use": "tool_calls",
}
_DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")


class MessagesWire(Wire):
    path = "messages"

    def headers(self) -> dict[str, str]:
        beta = {"anthropic-beta": _BINDING_BETA} if self.quirks.binds_reasoning else {}
        return {"anthropic-version": VERSION_WITH_SAMPLING if self.sampling else VERSION, **beta}

    def enforces(self, schema: Mapping[str, Any]) -> bool:
        return self.quirks.schema_output and _takes_as_format(schema)

    def notices(self) -> list[str]:
        notices = super().notices()
        if (
            self.reasons
            and self.quirks.reasoning == "budget"
            and self.settings.output_cap <= _SMALLEST_BUDGET
        ):
            notices.append(f"{self.name} needs --max-tokens above {_SMALLEST_BUDGET} to think.")
        return notices

    def must_stream(self, request: Request) -> bool:
        return (self.max_tokens(request) or 0) > _LONGEST_UNSTREAMED

    def body(self, request: Request, stream: bool) -> Json:
        options, limit = request.options, self.max_tokens(request) or output_cap(self.quirks, self.settings)
        turns = self._turns(request.messages)
        body: Json = {"model": self.name, "max_tokens": limit, "messages": turns, **self.sampling}
        body["cache_control"] = cached = {"type": "ephemeral"}
        if system := "\n\n".join(message.text for message in request.messages if message.role == "system"):
            # Marked apart, so that episodes with one system prompt share its cache entry.
            body["system"] = [{"type": "text", "text": system, "cache_control": cached}]
        if self.settings.stop:
            body["stop_sequences"] = [stop for stop in self.settings.stop if stop.strip()]
        self._add_thinking(body, limit)
        if options.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in options.tools
            ]
            asked_to_think = "thinking" in body and body["thinking"]["type"] != "disabled"
            if options.require_tool and self.quirks.tool_choice and not asked_to_think:
                body["tool_choice"] = {"type": "any"}
        if options.schema is not None and _takes_as_format(options.schema):
            body.setdefault("output_config", {})["format"] = {
                "type": "json_schema",
                "schema": narrowed(options.schema, require_all=False),
            }
        if stream:
            body["stream"] = True
        return body

    def reply(self, payload: Json) -> Reply:
        blocks, reason = payload["content"], payload.get("stop_reason")
        usage, finish = messages_usage(payload), _FINISHES.get(reason, "stop")
        if reason == "schema_enforcement_failed" or (not blocks and finish == "stop"):
            raise NullReply(usage)
        blocks = blocks or []
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        reasoning = "\n".join(block["thinking"] for block in blocks if block["type"] == "thinking")
        calls = tuple(
            tool_call(block.get("id"), block["name"], block.get("input"), place)
            for place, block in enumerate(blocks)
            if block["type"] == "tool_use"
        )
        thought = any(block["type"] in _THINKING for block in blocks) and finish != "length"
        message = Message("assistant", text, calls, None, self.seal(blocks) if thought else None)
        return Reply(message, usage, finish, clean(reasoning))

    def assembly(self) -> Assembly:
        return _MessagesAssembly()

    def _add_thinking(self, body: Json, limit: int) -> None:
        effort = self.settings.reasoning
        if effort == "none":
            between_tools = self.quirks.least_reasoning == "between_tools"
            body["thinking"] = {"type": "between_tools" if between_tools else "disabled"}
            return
        if effort and self.quirks.reasoning == "budget":
            budget = max(min(_BUDGETS.get(effort, _LARGEST_BUDGET), limit * 3 // 4), _SMALLEST_BUDGET)
            if budget < limit:
                body["thinking"] = {"type": "enabled", "budget_tokens": budget}
        elif effort:
            body["thinking"] = {"type": "adaptive"}
            body["output_config"] = {"effort": "low" if effort == "minimal" else effort}
        blocks = (block for turn in body["messages"] for block in turn["content"])
        if self.quirks.binds_reasoning and any(block["type"] in _THINKING for block in blocks):
            # Dropping old steps changes what came before a thinking block.
            body["thinking"] = {
                "type": "adaptive",
                "block_binding": {"prefix_mismatch_behavior": "drop_block"},
            }

    def _turns(self, messages: tuple[Message, ...]) -> list[Json]:
        turns: list[Json] = []
        for message in messages:
            if message.role == "system":
                continue
            role = "assistant" if message.role == "assistant" else "user"
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += self._blocks(message)
            if message.role == "tool":
                turns[-1]["content"].sort(key=lambda block: block["type"] != "tool_result")
        return turns

    def _blocks(self, message: Message) -> list[Json]:
        parts = messages_content(message.text, message.attachments) if message.attachments else None
        if message.role == "tool":
            result = parts or message.text
            return [{"type": "tool_result", "tool_use_id": _id(message.tool_call_id), "content": result}]
        if parts:
            return parts
        # With thinking off there is no `block_binding`, so dropping old steps would get a block refused.
        keeps_thinking = not (self.quirks.binds_reasoning and self.settings.reasoning == "none")
        if keeps_thinking and message.echo and (blocks := self.unseal(message)):
            return [block for block in blocks if block["type"] != "text" or block["text"].strip()]
        calls = [
            {"type": "tool_use", "id": _id(call.id), "name": call.name, "input": _object(call.arguments)}
            for call in message.tool_calls
        ]
        if calls and not message.text.strip():
            return calls
        return [{"type": "text", "text": message.text if message.text.strip() else EMPTY}, *calls]


def _takes_as_format(schema: Mapping[str, Any]) -> bool:
    return fits_strict_mode(schema) and not is_recursive(schema)


def _id(call_id: str | None) -> str:
    """Another provider's ids, met after a fork, may have characters that are refused here."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id or "")


def _object(arguments: str) -> Json:
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


class _MessagesAssembly(Assembly):
    def __init__(self) -> None:
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[int, dict[str, list[str]]] = {}
        self._usage: Json = {}
        self._reason: str | None = None
        self._stopped = False

    def add(self, event: Json) -> str:
        match event.get("type"):
            case "message_start":
                self._usage = dict(event["message"].get("usage") or {})
            case "content_block_start":
                self._blocks[event["index"]], self._pieces[event["index"]] = event["content_block"], {}
            case "content_block_delta":
                for field in _DELTA_FIELDS:
                    self.gather(self._pieces[event["index"]], field, event["delta"].get(field))
                return event["delta"].get("text") or ""
            case "message_delta":
                self._reason = event["delta"].get("stop_reason") or self._reason
                self._usage |= {name: n for name, n in (event.get("usage") or {}).items() if n is not None}
            case "message_stop":
                self._stopped = self.ended = True
        return ""

    def billed(self) -> Usage:
        return messages_usage({"usage": self._usage})

    def whole(self) -> Json | None:
        if not self._stopped:
            return None
        for index, block in self._blocks.items():
            for field, pieces in self._pieces[index].items():
                if field == "partial_json":
                    # Arguments that were cut short stay as text, so that the caller sees they are broken.
                    block["input"] = (
                        _object("".join(pieces)) or "".join(pieces).strip().removeprefix("{}") or {}
                    )
                else:
                    block[field] = (block.get(field) or "") + "".join(pieces)
        return {"content": list(self._blocks.values()), "stop_reason": self._reason, "usage": self._usage}
