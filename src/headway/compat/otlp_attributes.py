"""Models, tokens and messages as OpenTelemetry's conventions for generative AI spell them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from headway.core.attachments import PDF, Attachment
from headway.core.journal import Entry
from headway.core.messages import Message, Reply
from headway.core.text import to_json
from headway.store.runs import RunRow
from headway.wire.quirks import PROVIDERS

_PROVIDER_NAMES = {"openai-responses": "openai", "azure": "azure.ai.openai", "gemini": "gcp.gemini"}
_FINISH_REASONS = {"tool_calls": "tool_call", "refusal": "content_filter", "overflow": "error"}

Json = dict[str, Any]


def attributes(facts: Json) -> list[Json]:
    """In OTLP's JSON form, without those that are None."""
    return [{"key": key, "value": _value(fact)} for key, fact in facts.items() if fact is not None]


def model_attributes(row: RunRow, entry: Entry | None) -> Json:
    """Of a call, or else of the run."""
    spec = (entry and entry.model) or row.config.model or ""
    provider, _, name = spec.partition("/")
    # In an imported name, what comes before a slash may be the model's maker.
    if not name or (row.is_imported and provider not in (*PROVIDERS, "local")):
        provider, name = "unknown", spec
    facts: Json = {
        "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
        "gen_ai.request.model": name or None,
    }
    if entry:
        options = entry.request.options
        settings = options.model or asdict(row.config.model_settings)
        for key in ("temperature", "top_p"):
            facts[f"gen_ai.request.{key}"] = None if settings.get(key) is None else float(settings[key])
        facts["gen_ai.request.max_tokens"] = options.max_tokens or settings.get("max_tokens")
        facts["gen_ai.response.finish_reasons"] = entry.answer and [_finish_reason(entry.answer)]
    return facts


def usage_attributes(entries: Sequence[Entry]) -> Json:
    """A sum with an unknown part is left out."""
    usages, costs = [one.answer.usage for one in entries], [one.answer.cost for one in entries]
    facts: Json = {"headway.cost_usd": float(sum(costs))} if entries and None not in costs else {}
    if entries and all(entry.metered for entry in entries):
        facts |= {
            "gen_ai.usage.input_tokens": sum(usage.input for usage in usages),
            "gen_ai.usage.output_tokens": sum(usage.output for usage in usages),
            "gen_ai.usage.cache_read.input_tokens": sum(usage.cache_read for usage in usages) or None,
            "gen_ai.usage.cache_creation.input_tokens": sum(usage.cache_write for usage in usages) or None,
        }
    return facts


def input_messages(messages: Iterable[Message]) -> str:
    """As JSON text, since many backends drop an attribute that is a structure."""
    return to_json([{"role": message.role, "parts": _parts(message)} for message in messages])


def output_messages(reply: Reply) -> str:
    reasoning = [{"type": "reasoning", "content": reply.reasoning}] if reply.reasoning else []
    parts = reasoning + _parts(reply.message)
    return to_json([{"role": "assistant", "parts": parts, "finish_reason": _finish_reason(reply)}])


def _parts(message: Message) -> list[Json]:
    files = list(map(_file_part, message.attachments))
    if message.role == "tool":
        return [{"type": "tool_call_response", "id": message.tool_call_id, "response": message.text}, *files]
    calls = [
        {
            "type": "tool_call",
            "id": call.id or None,
            "name": call.name,
            "arguments": call.parsed if call.is_well_formed else call.arguments,
        }
        for call in message.tool_calls
    ]
    return [{"type": "text", "content": message.text}, *calls, *files] if message.text else calls + files


def _file_part(attachment: Attachment) -> Json:
    """Only a reference, since each span has its whole request and a collector takes a few megabytes."""
    modality = "document" if attachment.media_type == PDF else "image"
    return {
        "type": "file",
        "modality": modality,
        "mime_type": attachment.media_type,
        "file_id": attachment.digest,
    }


def _finish_reason(reply: Reply) -> str:
    return _FINISH_REASONS.get(reply.finish, reply.finish)


def _value(fact: Any) -> Json:
    if isinstance(fact, list):
        return {"arrayValue": {"values": [_value(one) for one in fact]}}
    if isinstance(fact, bool):
        return {"boolValue": fact}
    if isinstance(fact, int):
        return {"intValue": str(fact)}
    return {"doubleValue": fact} if isinstance(fact, float) else {"stringValue": str(fact)}
