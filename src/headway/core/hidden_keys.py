"""Take the keys out of a run's settings, and put them back.

A key is replaced by a reference such as ${HEADWAY_KEY_SET_PASSWORD}: the variable that may give it again.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from headway.core.key_patterns import find_keys, is_key
from headway.core.text import as_stored, keep_secret

REMOVED = "[key removed]"
_REFERENCE = re.compile(r"\$\{(HEADWAY_KEY\w*)\}")
# The parts of a run's settings that may hold a key, and how their variables' names begin.
_PARTS = {"task_settings": "SET", "agent_settings": "AGENT_SET", "model_settings": "", "tools": "TOOL"}
_PROSE = ("question", "description")
_DEEPEST = 20
_FOR_SERVER = ("headers", "env", "base_url")


def hide_keys(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """A run's settings with references for keys, and the keys by variable. They are kept secret from now."""
    parts = {part: settings[part] for part in _PARTS if part in settings}
    keys = dict.fromkeys(references_in(parts), "")  # These variables are taken.
    hidden = {part: _hidden(value, [_PARTS[part]], keys) for part, value in parts.items()}
    return {**settings, **hidden}, {variable: key for variable, key in keys.items() if key}


def guard_keys(value: Any) -> list[str]:
    """The keys in any settings. From now on they are removed from all that is stored or shown."""
    keys: dict[str, str] = {}
    _hidden(value, [""], keys)
    return list(keys.values())


def without_keys(value: Any, name: str = "") -> Any:
    """For a message. It also covers a key that is too short to be removed from other text."""
    hidden = _hidden(value, [name], {})
    return put_back(hidden, dict.fromkeys(references_in(hidden), REMOVED))


def put_back(value: Any, keys: Mapping[str, str]) -> Any:
    """A reference whose key is not given stays."""
    if isinstance(value, str):
        return _REFERENCE.sub(lambda found: keys.get(found[1], found[0]), value)
    if isinstance(value, Mapping):
        return {name: put_back(item, keys) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(put_back(item, keys) for item in value)
    return value


def references_in(value: Any) -> list[str]:
    return _REFERENCE.findall(repr(value))


def guard_key(key: str) -> None:
    """Keep it secret also as JSON and URLs spell it."""
    # A short number could be part of another, and removing it would break the JSON around it.
    if not key.isdecimal() or len(key) >= 12:
        for spelling in {key, unquote(key), quote(key, safe=""), json.dumps(key)[1:-1]}:
            keep_secret(spelling)
        keep_secret(json.dumps(key, ensure_ascii=False)[1:-1])


class ModelChoice(dict[str, Any]):
    """One call's model settings. They keep their keys, yet equal their record, which has none."""

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> ModelChoice:
        hidden, keys = hide_keys({"model_settings": settings})
        return cls(put_back(as_stored(hidden["model_settings"]), keys))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, dict) and bool(as_stored(self) == as_stored(other))

    def __ne__(self, other: object) -> bool:
        return not self == other


def _hidden(value: Any, path: list[str | int], keys: dict[str, str]) -> Any:
    if len(path) > _DEEPEST:  # An object that holds itself has no end.
        return value
    if isinstance(value, Mapping):
        return {name: _hidden(item, [*path, str(name)], keys) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_hidden(item, [*path, number], keys) for number, item in enumerate(value, 1))
    if not isinstance(value, str | int):
        return value
    name = next(part for part in reversed(path) if isinstance(part, str))
    if isinstance(value, int):
        is_pin = value > 99_999 and is_key(name, str(value)) and "token" not in name.lower()
        return _reference(str(value), path, keys) if is_pin else value
    if name in _PROSE:
        return value
    pieces, position = [], 0
    for start, end in find_keys(name, value, any(part in _FOR_SERVER for part in path)):
        pieces += [value[position:start], _reference(value[start:end], path, keys)]
        position = end
    return "".join([*pieces, value[position:]]) if pieces else value


def _reference(key: str, path: list[str | int], keys: dict[str, str]) -> str:
    words = re.findall(r"[A-Z0-9]+", " ".join(map(str, path)).upper())
    variable = first = "_".join(["HEADWAY_KEY", *words])
    number = 1
    while variable in keys:
        number += 1
        variable = f"{first}_{number}"
    keys[variable] = key
    guard_key(key)
    return f"${{{variable}}}"
