"""What an MCP server lists and returns, in the forms that models take."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from headway.core.attachments import Attachment, label
from headway.core.errors import UsageError
from headway.core.text import json_or_text, to_json
from headway.tools.base import LONGEST_NAME, RESERVED, with_digest
from headway.wire.parts import decoded


def plain_name(own_name: str, prefix: str | None) -> str:
    """The name in the characters and the length that every provider allows."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{prefix}_{own_name}" if prefix else own_name) or "tool"
    return f"{name}_tool" if name.upper() in RESERVED else name[:LONGEST_NAME]


def listing_of(tools: Sequence[Any], prefix: str | None) -> dict[str, dict[str, Any]]:
    """The tools by the names that the agent sees. Keywords are in capitals, so case keeps none apart."""
    by_own_name = {tool.name: tool for tool in tools}
    counts = Counter(plain_name(own_name, prefix).upper() for own_name in by_own_name)
    listing = {}
    for own_name, tool in by_own_name.items():
        name, description = plain_name(own_name, prefix), tool.description or ""
        if counts[name.upper()] > 1:
            name, description = with_digest(name, own_name), f"({own_name}) {description}"
        parameters = _with_properties(tool.input_schema)
        if not parameters["properties"] and parameters.get("additionalProperties"):
            description += " It takes a JSON object with any fields."
        listing[name] = {"own_name": own_name, "description": description.strip(), "parameters": parameters}
    return listing


def read_result(result: Any, media_types: Sequence[str]) -> tuple[str, list[Attachment], bool]:
    """Its text, its attachments of these types, and whether it had any of another."""
    lines, attachments, has_others = [], [], False
    for part in result.content:
        attachment = _attachment_in(part)
        if attachment and attachment.media_type in media_types:
            attachments.append(attachment)
            lines.append(label(attachment))
        else:
            has_others = has_others or attachment is not None
            lines.append(_part_text(part))
    if result.structured_content is not None and not _repeats(result.structured_content, lines):
        lines.append(to_json(result.structured_content))
    return "\n".join(lines), attachments, has_others


def _attachment_in(part: Any) -> Attachment | None:
    with suppress(UsageError):  # Another type, or one past the limit.
        if part.type == "image":
            return decoded(part.data)
        if part.type == "resource" and (blob := getattr(part.resource, "blob", None)):
            return decoded(blob, unquote(str(part.resource.uri).rpartition("/")[2]))
    return None


def _with_properties(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Providers refuse an object without `properties`, and the keyword forms are made from them."""
    whole = {"type": "object", **{key: value for key, value in schema.items() if value is not None}}
    properties = dict(whole.get("properties", {}))
    if not properties:
        for part in [whole, *whole.get("allOf", ()), *whole.get("anyOf", ()), *whole.get("oneOf", ())]:
            properties |= _referred(part, whole).get("properties") or {}
    for name in whole.get("required", ()):
        properties.setdefault(name, {})
    return whole | {"properties": properties}


def _referred(part: Any, root: Mapping[str, Any]) -> Mapping[str, Any]:
    if isinstance(part, Mapping) and "$ref" in part:
        *_, section, name = f"/{part['$ref']}".split("/")
        part = root.get(section, {}).get(name)
    return part if isinstance(part, Mapping) else {}


def _part_text(part: Any) -> str:
    if part.type == "text":
        return str(part.text)
    if part.type == "resource_link":
        kind = f" ({part.mime_type})" if part.mime_type else ""
        description = f" {part.description}" if part.description else ""
        return f"Link: {part.title or part.name} <{part.uri}>{kind}{description}"
    if part.type == "resource":
        text: str | None = getattr(part.resource, "text", None)
        return f"(resource <{part.resource.uri}>, not shown)" if text is None else text
    return f"({part.type}, not shown)"


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Servers should send structured content as text too, and the SDK wraps a plain value in `result`."""
    values = [json_or_text(text) for text in texts]
    if structured in values:
        return True
    if not texts or not isinstance(structured, dict) or structured.keys() != {"result"}:
        return False
    return structured["result"] in [*texts, *values, texts, values]
