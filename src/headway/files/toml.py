"""Read a TOML file, and check its tables against what they may hold."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable, Mapping
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError, unknown_name
from headway.core.hidden_keys import without_keys
from headway.files.text import read_text

_WANTED = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}
Kinds = Mapping[str, type | tuple[type, ...]]


class TomlFile:
    def __init__(self, path: Path, what: str) -> None:
        self.path = path
        self._text = read_text(path, what)
        self._start = 0
        try:
            self.top = tomllib.loads(self._text)
        except tomllib.TOMLDecodeError as error:
            hint = (
                " Write a Windows path with / or in 'single quotes'."
                if re.search("escape|hex", str(error), re.I)
                else ""
            )
            if not hint and re.search("[\u00a0\u201c\u201d]", self._text):
                hint = " It has no-break spaces or curly quotes, as a word processor leaves them."
            raise UsageError(f"{path} is not valid TOML: {error}.{hint}") from None
        except (RecursionError, ValueError):
            raise UsageError(f"{path} is nested too deeply, or holds too long a number.") from None

    def table(
        self,
        values: Mapping[str, Any],
        kinds: Kinds,
        elsewhere: Mapping[str, str] | None = None,
        within: str | None = None,
    ) -> dict[str, Any]:
        """The values, whatever the case of their keys. `elsewhere` says where other keys belong."""
        checked: dict[str, Any] = {}
        for written, value in values.items():
            error = partial(self.error, written, within=within)
            key = written.strip().lower().replace("-", "_")
            if key not in kinds:
                place = (elsewhere or {}).get(key)
                raise error(
                    f"{written} belongs {place}." if place else str(unknown_name("key", written, kinds)),
                )
            if key in checked:
                raise error(f"{key} is given twice.")
            kind = kinds[key]
            allowed = kind if isinstance(kind, tuple) else (kind,)
            if type(value) not in allowed and not (type(value) is int and float in allowed):
                shown = without_keys(value, key)
                raise error(f"{written} must be {_WANTED[allowed[0]]}, not {shown!r:.60}.")
            checked[key] = value
        return checked

    def error(
        self, key: str, cause: str, within: str | None = None, holding: str | None = None, below: int = 0
    ) -> UsageError:
        """The error at the key's line. `within` is its table, and `holding` a text that its value has."""
        position = self._find(within, self._start) if within else self._start
        position = self._find(key, position or 0) or position or None
        if position is not None and holding:
            position = max(self._text.find(holding, position), position)
        line = "" if position is None else f", line {self._text.count(chr(10), 0, position) + 1 + below}"
        return UsageError(f"{self.path}{line}: {cause}")

    def from_entry(self, table: str, number: int) -> TomlFile:
        """The same file, with its keys looked for from that [[table]] on."""
        heads = list(re.finditer(rf"^[ \t]*\[\[\s*{table}\b", self._text, re.MULTILINE | re.IGNORECASE))
        part = copy(self)
        part._start = heads[number].end() if number < len(heads) else 0
        return part

    def blame(self, error: UsageError, keys: Iterable[str], otherwise: str) -> UsageError:
        """An error that names a flag, put at the line of the key that stands for it."""
        key = next((key for key in keys if key.replace("_", "-") in str(error)), otherwise)
        return self.error(key, str(error).replace(f"--{key.replace('_', '-')}", key))

    def _find(self, key: str, start: int) -> int | None:
        """Just past where the key is next given a value or heads a table. tomllib keeps no positions."""
        name = re.escape(key)
        pattern = (
            rf"""(?:^|[{{,.])[ \t]*["']?{name}(?=["']?[ \t]*[=.])|^[ \t]*\[(?:[^\]\n]*\.)?{name}(?=[\].])"""
        )
        found = re.compile(pattern, re.MULTILINE | re.IGNORECASE).search(self._text, start)
        return found.end() if found else None
