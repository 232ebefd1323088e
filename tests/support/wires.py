"""One answer, written in each provider's format, whole and as a stream."""

import json
from dataclasses import dataclass


@dataclass
class Answer:
    text: str = ""
    reasoning: str = ""
    # Each is a name and its arguments.
    calls: tuple = ()
    sent: int = 100
    made: int = 20
    cached: int = 0


def halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def chat(answer):
    calls = [
        {
            "id": f"call_{n}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for n, (name, arguments) in enumerate(answer.calls)
    ]
    message = {"role": "assistant", "content": None if calls and not answer.text else answer.text}
    message |= {"tool_calls": calls} if calls else {}
    message |= {"reasoning_content": answer.reasoning} if answer.reasoning else {}
    usage = {
        "prompt_tokens": answer.sent,
        "completion_tokens": answer.made,
        "total_tokens": answer.sent + answer.made,
        "prompt_tokens_details": {"cached_tokens": answer.cached},
    }
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [choice],
        "usage": usage,
    }


def chat_events(answer):
    whole = chat(answer)
    (choice,) = whole["choices"]
    deltas = [{"role": "assistant", "content": None if answer.text or answer.calls else ""}]
    deltas += [{"reasoning_content": part} for part in halves(answer.reasoning)]
    deltas += [{"content": part} for part in halves(answer.text)]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": {"name": call["function"]["name"]}}]}
        )
        parts = halves(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": part}}]} for part in parts]
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    events = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
    return [*events, head | {"choices": [], "usage": whole["usage"]}, "[DONE]"]


def messages(answer):
    blocks = (
        [{"type": "thinking", "thinking": answer.reasoning, "signature": "c2lnbmVk"}]
        if answer.reasoning
        else []
    )
    blocks += [{"type": "text", "text": answer.text}] if answer.text else []
    blocks += [
        {"type": "tool_use", "id": f"call_{n}", "name": name, "input": arguments}
        for n, (name, arguments) in enumerate(answer.calls)
    ]
    usage = {
        "input_tokens": answer.sent - answer.cached,
        "cache_read_input_tokens": answer.cached,
        "output_tokens": answer.made,
    }
    head = {"id": "m", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    return head | {"content": blocks, "stop_reason": "tool_use" if answer.calls else "end_turn"}


def messages_events(answer):
    whole = messages(answer)
    start = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(whole["content"]):
        if block["type"] == "tool_use":
            empty = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": part}
                for part in halves(json.dumps(block["input"]))
            ]
        else:
            empty = {field: "" for field in block if field != "type"}
            deltas = [
                {"type": f"{field}_delta", field: part} for field in empty for part in halves(block[field])
            ]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": answer.made}}
    return [*events, {"type": "message_delta", **ending}, {"type": "message_stop"}]


def responses(answer):
    output = []
    if answer.reasoning:
        summary = [{"type": "summary_text", "text": answer.reasoning}]
        output.append(
            {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "c2lnbmVk"}
        )
    if answer.text or not answer.calls:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        output.append(
            {"type": "message", "id": "m_1", "role": "assistant", "status": "completed", "content": content}
        )
    output += [
        {
            "type": "function_call",
            "id": f"fc_{n}",
            "call_id": f"call_{n}",
            "name": name,
            "arguments": json.dumps(args),
        }
        for n, (name, args) in enumerate(answer.calls)
    ]
    usage = {
        "input_tokens": answer.sent,
        "input_tokens_details": {"cached_tokens": answer.cached, "cache_write_tokens": 0},
        "output_tokens": answer.made,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": answer.sent + answer.made,
    }
    head = {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "status": "completed",
        "error": None,
    }
    return head | {
        "output": output,
        "usage": usage,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def responses_events(answer):
    whole = responses(answer)
    place = {"item_id": "m_1", "output_index": 0, "content_index": 0, "logprobs": []}
    events = [
        {
            "type": "response.created",
            "response": whole | {"status": "in_progress", "output": [], "usage": None},
        }
    ]
    events += [{"type": "response.output_text.delta", "delta": part, **place} for part in halves(answer.text)]
    events.append({"type": "response.completed", "response": whole})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


WHOLE = {"completions": chat, "messages": messages, "responses": responses}
STREAMED = {"completions": chat_events, "messages": messages_events, "responses": responses_events}
