"""Write TOML, which the standard library only reads. A library for it would add to the base install."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any


def as_toml(values: Mapping[str, Any]) -> str:
    tables = {key: value for key, value in values.items() if isinstance(value, Mapping)}
    top = _lines({key: value for key, value in values.items() if key not in tables})
    return top + "".join(f"\n[{_key(key)}]\n{_lines(table)}" for key, table in tables.items())


def with_key(text: str, key: str, value: Any) -> str:
    """Set a key at the top, or with None remove it. All other lines stay as they are."""
    lines, top = text.splitlines(keepends=True), tomllib.loads(text)
    new = "" if value is None else _lines({key: value})
    others = {name: held for name, held in top.items() if name.lower() != key}
    if others == top:
        return new + text
    for start, line in enumerate(lines):
        is_it = re.match(rf"""\s*["']?{key}["']?\s*=""", line, re.IGNORECASE)
        # A value may have several lines. It ends where the rest reads as before.
        for end in range(start + 1, len(lines) + 1) if is_it else ():
            with suppress(tomllib.TOMLDecodeError):
                if tomllib.loads("".join(lines[:start] + lines[end:])) == others:
                    comment = re.search(r" +#[^\"'\n]*$", line.rstrip("\r\n")) if new else None
                    return "".join(
                        [*lines[:start], new[:-1] + comment[0] + "\n" if comment else new, *lines[end:]]
                    )
    return new + as_toml(others)


def _lines(values: Mapping[str, Any]) -> str:
    return "".join(f"{_key(key)} = {_value(value)}\n" for key, value in values.items())


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _quoted(key)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_value(one)}" for key, one in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str) and "\n" in value:
        return '"""\n' + "\n".join(_quoted(line)[1:-1] for line in value.split("\n")) + '"""'
    return _quoted(value) if isinstance(value, str) else str(value).lower()


def _quoted(text: str) -> str:
    # A JSON string is a TOML string, but for this one character.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
