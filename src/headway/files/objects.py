"""Read a file that holds one JSON object."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError
from headway.files.rows import check_depth, row_error
from headway.files.text import read_text


def read_object(path: Path, what: str) -> dict[str, Any]:
    text = read_text(path, what)
    check_depth(path, text)

    def without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        seen: dict[str, Any] = {}
        for key, value in pairs:
            if seen.setdefault(key, value) != value:
                line = text.count("\n", 0, max(text.rfind(json.dumps(key, ensure_ascii=False)), 0)) + 1
                raise row_error(path, line, f"The key {key!r} is there twice. Keep one, or make a list.")
        return seen

    try:
        value = json.loads(text, object_pairs_hook=without_twins, parse_constant=str, strict=False)
    except ValueError as error:
        cause = f"This is not valid JSON ({getattr(error, 'msg', error)}). The {what} was left as it is."
        raise row_error(path, getattr(error, "lineno", 1), cause) from None
    if not isinstance(value, dict):
        raise UsageError(f'{path} must hold one JSON object, such as {{"name": "Ann"}}.')
    return value
