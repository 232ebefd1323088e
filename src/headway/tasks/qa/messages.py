"""A question that is given as a list of chat messages."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import clean


def messages_in(cell: Any) -> list[dict[str, Any]] | None:
    """In a table, they are JSON in one cell."""
    if isinstance(cell, str) and cell.startswith("[") and '"role"' in cell:
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    is_chat = isinstance(cell, list) and all(isinstance(one, dict) and "role" in one for one in cell)
    return cell if is_chat and cell else None


def as_question(messages: list[dict[str, Any]]) -> str:
    """Instructions come first. The turns are named only if there are several."""
    instructions, turns = [], []
    for message in messages:
        role, text = str(message["role"]).lower(), _text(message.get("content"))
        # OpenAI's evals give their examples as system messages with such a name.
        role = (
            str(message.get("name")).removeprefix("example_")
            if str(message.get("name")).startswith("example_")
            else role
        )
        if role in ("system", "developer"):
            instructions.append(text)
        else:
            turns.append((role, text))
    if turns and turns[-1][0] == "assistant":
        raise UsageError(
            "Its messages end with the assistant's, which would give the answer away. Remove it."
        )
    said = [text if len(turns) == 1 else f"{role.capitalize()}: {text}" for role, text in turns]
    return clean("\n\n".join(filter(None, [*instructions, *said])))


def _text(content: Any) -> str:
    parts = content if isinstance(content, list) else [content or ""]
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    if not all(isinstance(text, str) for text in texts):
        raise UsageError(
            "A message has a part that is not text, and only text can be asked there. "
            "Name the files of pictures and PDFs in the column attachments."
        )
    return "\n".join(map(str, texts)).strip()
