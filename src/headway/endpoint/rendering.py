"""Write a reply in the format that a program asked in, whole or as a stream."""

from __future__ import annotations

import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from headway.core.messages import STARTING_OVER, RawReply, Reply, ToolCall
from headway.core.text import to_json
from headway.wire.incoming import json_object
from headway.wire.proxied import ProxiedRequest

Json = dict[str, Any]


class Renderer(ABC):
    """Text is passed on as it is heard. Tool calls follow once the reply is whole."""

    def __init__(self, proxied: ProxiedRequest, model: str) -> None:
        self._foreign = proxied
        self._model = model
        self._id = secrets.token_hex(12)
        self._created = int(time.time())
        self._start()

    def hear(self, text: str) -> None:
        """A request's `on_text`."""
        stream = self._foreign.stream
        if text is STARTING_OVER:
            self._start()
            if stream:
                stream.start_over()
        elif text and stream:
            stream.push(self._add_text(text))

    def finish(self, reply: Reply) -> RawReply:
        if not self._foreign.fields.get("stream"):
            return RawReply(to_json(self._whole(reply)))
        if rest := reply.text.removeprefix(self._heard) if reply.text.startswith(self._heard) else "":
            self._add_text(rest)
        self._write([] if self._written else self._opening())
        self._write(self._closing(reply))
        return RawReply("".join(self._written), is_stream=True)

    def _start(self) -> None:
        self._written: list[str] = []
        self._heard = ""
        self._numbers = count()

    def _add_text(self, text: str) -> str:
        events = [*([] if self._written else [*self._opening(), *self._text_opening()]), self._text(text)]
        self._heard += text
        return self._write(events)

    def _write(self, events: Iterable[Json | str]) -> str:
        self._written.append("".join(map(self._framed, events)))
        return self._written[-1]

    def _framed(self, event: Json | str) -> str:
        if isinstance(event, str):
            return f"data: {event}\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {to_json(event)}\n\n"

    def _text_opening(self) -> list[Json]:
        return []

    @abstractmethod
    def _whole(self, reply: Reply) -> Json: ...

    @abstractmethod
    def _opening(self) -> list[Json]: ...

    @abstractmethod
    def _text(self, text: str) -> Json: ...

    @abstractmethod
    def _closing(self, reply: Reply) -> Iterator[Json | str]: ...


class _Chat(Renderer):
    def _whole(self, reply: Reply) -> Json:
        calls = list(map(self._call, reply.tool_calls))
        message: Json = {"role": "assistant", "content": reply.text or (None if calls else "")}
        choice = {
            "index": 0,
            "message": message | ({"tool_calls": calls} if calls else {}),
            "finish_reason": self._finish(reply),
        }
        return self._head("chat.completion") | {"choices": [choice], "usage": self._usage(reply)}

    def _opening(self) -> list[Json]:
        return [self._chunk({"role": "assistant", "content": ""})]

    def _text(self, text: str) -> Json:
        return self._chunk({"content": text})

    def _closing(self, reply: Reply) -> Iterator[Json | str]:
        for index, call in enumerate(reply.tool_calls):
            yield self._chunk({"tool_calls": [self._call(call) | {"index": index}]})
        yield self._chunk({}, self._finish(reply))
        options = self._foreign.fields.get("stream_options")
        if isinstance(options, dict) and options.get("include_usage"):
            yield self._head("chat.completion.chunk") | {"choices": [], "usage": self._usage(reply)}
        yield "[DONE]"

    def _head(self, kind: str) -> Json:
        return {"id": f"chatcmpl-{self._id}", "object": kind, "created": self._created, "model": self._model}

    def _chunk(self, delta: Json, finish: str | None = None) -> Json:
        return self._head("chat.completion.chunk") | {
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]
        }

    def _call(self, call: ToolCall) -> Json:
        return {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments},
        }

    def _finish(self, reply: Reply) -> str:
        usual = "tool_calls" if reply.tool_calls else "stop"
        return {"length": "length", "overflow": "length", "refusal": "content_filter"}.get(
            reply.finish, usual
        )

    def _usage(self, reply: Reply) -> Json:
        usage = reply.usage
        counts = {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
        }
        return counts | {"prompt_tokens_details": {"cached_tokens": usage.cache_read}}


class _Messages(Renderer):
    def _whole(self, reply: Reply) -> Json:
        text = [{"type": "text", "text": reply.text}] if reply.text else []
        return self._message(
            [*text, *map(self._call, reply.tool_calls)], self._finish(reply), self._usage(reply)
        )

    def _opening(self) -> list[Json]:
        return [
            {
                "type": "message_start",
                "message": self._message([], None, {"input_tokens": 0, "output_tokens": 0}),
            }
        ]

    def _text_opening(self) -> list[Json]:
        return [{"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}]

    def _text(self, text: str) -> Json:
        return {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}

    def _closing(self, reply: Reply) -> Iterator[Json | str]:
        if self._heard:
            yield {"type": "content_block_stop", "index": 0}
        for index, block in enumerate(map(self._call, reply.tool_calls), 1 if self._heard else 0):
            delta = {"type": "input_json_delta", "partial_json": to_json(block["input"])}
            yield {"type": "content_block_start", "index": index, "content_block": block | {"input": {}}}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": self._finish(reply), "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": self._usage(reply)}
        yield {"type": "message_stop"}

    def _message(self, content: list[Json], finish: str | None, usage: Json) -> Json:
        head = {"id": f"msg_{self._id}", "type": "message", "role": "assistant", "model": self._model}
        return {**head, "content": content, "stop_reason": finish, "stop_sequence": None, "usage": usage}

    def _call(self, call: ToolCall) -> Json:
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": json_object(call.arguments)}

    def _finish(self, reply: Reply) -> str:
        others = {"length": "max_tokens", "overflow": "model_context_window_exceeded", "refusal": "refusal"}
        return others.get(reply.finish, "tool_use" if reply.tool_calls else "end_turn")

    def _usage(self, reply: Reply) -> Json:
        usage = reply.usage
        return {
            "input_tokens": max(usage.input - usage.cache_read - usage.cache_write, 0),
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
        }


class _Responses(Renderer):
    def _whole(self, reply: Reply, text: str | None = None) -> Json:
        text, usage = reply.text if text is None else text, reply.usage
        reason = {
            "length": "max_output_tokens",
            "overflow": "max_output_tokens",
            "refusal": "content_filter",
        }.get(reply.finish)
        return self._response("incomplete" if reason else "completed") | {
            "incomplete_details": reason and {"reason": reason},
            "output": [
                *([self._message(text)] if text or not reply.tool_calls else []),
                *map(self._call, reply.tool_calls),
            ],
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {
                    "cached_tokens": usage.cache_read,
                    "cache_write_tokens": usage.cache_write,
                },
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.input + usage.output,
            },
        }

    def _opening(self) -> list[Json]:
        return [
            {"type": f"response.{kind}", "response": self._response("in_progress")}
            for kind in ("created", "in_progress")
        ]

    def _text_opening(self) -> list[Json]:
        item = self._message("") | {"content": [], "status": "in_progress"}
        return [
            {"type": "response.output_item.added", "output_index": 0, "item": item},
            self._of_text("content_part.added", part=self._part("")),
        ]

    def _text(self, text: str) -> Json:
        return self._of_text("output_text.delta", delta=text, logprobs=[])

    def _closing(self, reply: Reply) -> Iterator[Json | str]:
        whole = self._whole(reply, self._heard)
        for index, item in enumerate(whole["output"]):
            if item["type"] == "function_call":
                place = {"item_id": item["id"], "output_index": index}
                yield {
                    "type": "response.output_item.added",
                    "output_index": index,
                    "item": item | {"arguments": "", "status": "in_progress"},
                }
                yield {"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]}
                yield {
                    "type": "response.function_call_arguments.done",
                    **place,
                    "name": item["name"],
                    "arguments": item["arguments"],
                }
            else:
                yield from [] if self._heard else self._text_opening()
                yield self._of_text("output_text.done", text=self._heard, logprobs=[])
                yield self._of_text("content_part.done", part=self._part(self._heard))
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{whole['status']}", "response": whole}

    def _framed(self, event: Json | str) -> str:
        assert isinstance(event, dict)
        return super()._framed(event | {"sequence_number": next(self._numbers)})

    def _response(self, status: str) -> Json:
        fields = self._foreign.fields
        return {
            "id": f"resp_{self._id}",
            "object": "response",
            "created_at": self._created,
            "model": self._model,
            "status": status,
            "error": None,
            "output": [],
            "parallel_tool_calls": fields.get("parallel_tool_calls") is not False,
            "tool_choice": fields.get("tool_choice") or "auto",
            "tools": fields.get("tools") or [],
        }

    def _of_text(self, kind: str, **fields: Any) -> Json:
        return {
            "type": f"response.{kind}",
            "item_id": f"msg_{self._id}",
            "output_index": 0,
            "content_index": 0,
            **fields,
        }

    def _part(self, text: str) -> Json:
        return {"type": "output_text", "text": text, "annotations": []}

    def _message(self, text: str) -> Json:
        return {
            "type": "message",
            "id": f"msg_{self._id}",
            "role": "assistant",
            "status": "completed",
            "content": [self._part(text)],
        }

    def _call(self, call: ToolCall) -> Json:
        head = {"type": "function_call", "id": f"fc_{self._id}_{call.id}", "status": "completed"}
        return head | {"call_id": call.id, "name": call.name, "arguments": call.arguments}


def renderer_for(proxied: ProxiedRequest, model: str) -> Renderer:
    kinds: dict[str, type[Renderer]] = {
        "chat/completions": _Chat,
        "messages": _Messages,
        "responses": _Responses,
    }
    return kinds[proxied.path](proxied, model)
