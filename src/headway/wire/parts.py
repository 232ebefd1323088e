"""Read the attachments among a message's parts."""

from __future__ import annotations

import base64
from typing import Any

from headway.core.attachments import Attachment
from headway.core.errors import UsageError
from headway.wire.decoding import Json

# The types of the parts that may hold one.
PART_TYPES = ("image_url", "file", "input_image", "input_file", "image", "document")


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


def text_parts(kind: str, text: str) -> list[Json]:
    return [{"type": kind, "text": text}] if text.strip() else []
