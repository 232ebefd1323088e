"""The arguments of a tool call, as JSON text."""

from __future__ import annotations

import json

from headway.core.messages import parse_object
from headway.core.text import clean, to_json


def arguments_text(arguments: object) -> str:
    """Undo what servers do to whole arguments. Broken ones stay broken: completing them would be a guess."""
    if not isinstance(arguments, str):
        return to_json(arguments or {})
    text = clean(arguments)
    bare = text.strip()
    if bare in ("", "null"):
        return "{}"
    if parse_object(bare) is not None:
        return text
    after_placeholder = bare.removeprefix("{}")
    half = bare[: len(bare) // 2]
    candidates = [after_placeholder, _decoded_string(bare)]
    if bare == half + half:  # The last event of a stream repeated them.
        candidates.append(half)
    return next((one for one in candidates if parse_object(one) is not None), text)


def _decoded_string(text: str) -> str:
    """What was encoded twice, or nothing."""
    try:
        return clean(json.loads(text)) if text.startswith('"') else ""
    except ValueError:
        return ""
