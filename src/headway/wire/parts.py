"""Attachments as the three formats spell them, written and read."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Sequence
from typing import Any

from headway.core.attachments import PDF, Attachment, as_base64, file_name
from headway.core.errors import UsageError

Json = dict[str, Any]
# The types of the parts that may hold one.
PART_TYPES = ("image_url", "file", "input_image", "input_file", "image", "document")


def chat_messages(messages: Iterable[tuple[Json, Sequence[Attachment]]]) -> list[Json]:
    """A tool's message can hold only text, so its attachments follow the last result, from the user."""
    written: list[Json] = []
    of_tools: list[Json] = []
    for message, attachments in messages:
        if of_tools and message["role"] != "tool":
            written.append({"role": "user", "content": of_tools})
            of_tools = []
        parts = list(map(_chat_part, attachments))
        if parts and message["role"] == "tool":
            heading = f"Attached to the result of the call {message.get('tool_call_id')}:"
            of_tools += [*_text("text", heading), *parts]
        elif parts:
            message = message | {"content": [*parts, *_text("text", message["content"])]}
        written.append(message)
    return [*written, {"role": "user", "content": of_tools}] if of_tools else written


def responses_content(text: str, attachments: Sequence[Attachment]) -> list[Json]:
    return [*map(_responses_part, attachments), *_text("input_text", text)]


def messages_content(text: str, attachments: Sequence[Attachment]) -> list[Json]:
    return [*map(_messages_part, attachments), *_text("text", text)]


def attachment_in(part: Any) -> Attachment | None:
    """None unless the part itself holds one. An address is never fetched."""
    if not isinstance(part, dict) or part.get("type") not in PART_TYPES:
        return None
    inner = next(
        (part[key] for key in ("image_url", "file", "source") if isinstance(part.get(key), dict)), part
    )
    given = next((inner[key] for key in ("url", "image_url", "file_data", "data") if inner.get(key)), None)
    if not isinstance(given, str) or inner.get("type") == "text":
        return None
    try:
        return decoded(given, inner.get("filename") or part.get("title"))
    except UsageError:
        return None


def decoded(text: str, name: Any = None) -> Attachment:
    """From base64, bare or in a data URL."""
    encoded = text.partition(";base64,")[2] if text.startswith("data:") else text
    try:
        data = base64.b64decode(encoded.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        raise UsageError("An attachment's data is not base64.") from None
    return Attachment(data, name if isinstance(name, str) else None)


def _text(kind: str, text: str) -> list[Json]:
    return [{"type": kind, "text": text}] if text.strip() else []


def _chat_part(one: Attachment) -> Json:
    if one.media_type == PDF:
        return {"type": "file", "file": {"filename": file_name(one), "file_data": one.data_url}}
    return {"type": "image_url", "image_url": {"url": one.data_url}}


def _responses_part(one: Attachment) -> Json:
    if one.media_type == PDF:
        return {"type": "input_file", "filename": file_name(one), "file_data": one.data_url}
    return {"type": "input_image", "image_url": one.data_url, "detail": "auto"}


def _messages_part(one: Attachment) -> Json:
    source = {"type": "base64", "media_type": one.media_type, "data": as_base64(one)}
    if one.media_type == PDF:
        return {"type": "document", "source": source, "title": one.name}
    return {"type": "image", "source": source}
