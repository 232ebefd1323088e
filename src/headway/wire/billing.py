"""Read from a reply what its provider bills besides plain tokens. Units have the names of genai-prices."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from headway.core.messages import LineItem, Usage
from headway.wire.base import Json, count

HOUR_WRITES = "cache_write_1h_tokens"
_USUAL_TERMS = ("auto", "default", "standard", "standard_only", "on_demand")
# Each reply of these models is billed as one search, which its usage does not show.
_SEARCHING_MODEL = re.compile(r"-search-(?:preview|api)")
_UNITS_OF_TOOLS = {
    "web_search_requests": "web_searches",
    "web_search_call": "web_searches",
    "file_search_call": "storage_searches",
}
# The program runs these itself, or the provider bills only their tokens.
_FREE_TOOLS = re.compile(
    r"(?:function|custom_tool|computer|local_shell|shell|apply_patch|mcp|tool_search|clock)_call"
    r"|(?:web_fetch|tool_search)_requests"
)


def terms_in(fields: Mapping[str, Any] | None) -> dict[str, str]:
    """The tier and the speed that a request asks for or a reply reports, unless they are the usual ones."""
    values = {name: (fields or {}).get(name) for name in ("service_tier", "speed")}
    return {name: str(value) for name, value in values.items() if value and value not in _USUAL_TERMS}


def chat_usage(payload: Json, model: str = "") -> Usage:
    counts = payload.get("usage") or {}
    read, written = counts.get("prompt_tokens_details"), counts.get("completion_tokens_details")
    sent = count(counts, "prompt_tokens")
    # Gemini counts its thinking only in the total.
    made = max(count(counts, "completion_tokens"), count(counts, "total_tokens") - sent)
    units = _server_tools(counts) + Counter(
        input_audio_tokens=count(read, "audio_tokens"),
        output_audio_tokens=count(written, "audio_tokens"),
        output_image_tokens=count(written, "image_tokens"),
        web_searches=int(bool(_SEARCHING_MODEL.search(model))),
    )
    return _usage_of(_openai_item(sent, made, read, units, payload))


def responses_usage(payload: Json) -> Usage:
    counts, units = payload.get("usage") or {}, Counter[str]()
    for item in payload.get("output") or ():
        kind = item["type"]
        # Opening a page that a search found is not another search.
        if kind == "web_search_call" and (item.get("action") or {}).get("type", "search") != "search":
            continue
        # A shell's output is part of the reply only if the provider ran it.
        if kind.endswith(("_call", "shell_call_output")) and not _FREE_TOOLS.fullmatch(kind):
            units[_UNITS_OF_TOOLS.get(kind, kind)] += 1
    if payload.get("status") in ("queued", "in_progress"):
        units["work_in_the_background"] = 1
    sent, made = count(counts, "input_tokens"), count(counts, "output_tokens")
    return _usage_of(_openai_item(sent, made, counts.get("input_tokens_details"), units, payload))


def messages_usage(payload: Json) -> Usage:
    counts = payload.get("usage") or {}
    terms, units, passes = terms_in(counts), _server_tools(counts), []
    tools = [block["name"] for block in payload.get("content") or () if block["type"] == "server_tool_use"]
    # Code is billed by the hour, unless it serves a web tool.
    if not any(name.startswith("web_") for name in tools):
        units["code_executions"] += sum(name.endswith("code_execution") for name in tools)
    # The top-level counts cover only the iterations of the type "message".
    for iteration in counts.get("iterations") or ():
        match iteration.get("type"):
            case "compaction":
                passes.append(_anthropic_item(iteration, Counter(), terms))
            case "advisor_message":
                passes.append(replace(_anthropic_item(iteration, Counter(), {}), model=iteration["model"]))
            case kind if kind != "message":
                units[str(kind)] += 1
    return _usage_of(_anthropic_item(counts, units, terms), *passes)


def _server_tools(counts: Json) -> Counter[str]:
    uses = counts.get("server_tool_use") or {}
    billed = (name for name in uses if not _FREE_TOOLS.fullmatch(name))
    return Counter({_UNITS_OF_TOOLS.get(name, name): count(uses, name) for name in billed})


def _openai_item(sent: int, made: int, details: Json | None, units: Counter[str], payload: Json) -> LineItem:
    tokens = Usage(sent, made, count(details, "cached_tokens"), count(details, "cache_write_tokens"))
    kept_long = count((details or {}).get("cache_write_tokens_details"), "ttl_12h_tokens")
    return LineItem(tokens, units + Counter(cache_write_12h_tokens=kept_long), terms_in(payload))


def _anthropic_item(counts: Json, units: Counter[str], terms: Mapping[str, str]) -> LineItem:
    for_an_hour = count(counts.get("cache_creation"), "ephemeral_1h_input_tokens")
    read = count(counts, "cache_read_input_tokens")
    written = max(count(counts, "cache_creation_input_tokens"), for_an_hour)
    sent = count(counts, "input_tokens") + read + written
    tokens = Usage(sent, count(counts, "output_tokens"), read, written)
    return LineItem(tokens, units + Counter({HOUR_WRITES: for_an_hour}), terms)


def _usage_of(first: LineItem, *others: LineItem) -> Usage:
    if not (others or first.units or first.terms):
        return first.tokens
    return replace(sum((item.tokens for item in others), first.tokens), items=(first, *others))
