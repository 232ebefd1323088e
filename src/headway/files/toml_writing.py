"""Write TOML, and change a key of a file while its comments stay."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tomlkit


def as_toml(values: Mapping[str, Any]) -> str:
    return tomlkit.dumps({key: _readable(value) for key, value in values.items()})


def with_key(text: str, key: str, value: Any) -> str:
    """Set a key at the top, whatever its case there, or with None remove it."""
    document = tomlkit.parse(text)
    written = next((name for name in document if name.lower() == key), None)
    if written is None:
        return text if value is None else as_toml({key: value}) + text
    if value is None:
        del document[written]
    else:
        document[written] = _readable(value)
    return document.as_string()


def _readable(value: Any) -> Any:
    """A text of several lines is written as such, unless TOML would change its line ends."""
    has_lines = isinstance(value, str) and "\n" in value and "\r" not in value
    return tomlkit.string(value, multiline=True) if has_lines else value
