"""Read a TOML file, and check its tables with pydantic. An error names its line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from copy import copy
from pathlib import Path
from typing import Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from headway.core.errors import UsageError, unknown_name
from headway.core.keys import without_keys
from headway.core.options import Option
from headway.files.text import read_text
from headway.files.toml_parsing import parse_toml

_WANTED = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a table",
}


class Table(BaseModel):
    """The keys that a table may have. A field's description says what a value out of its range must be."""

    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, protected_namespaces=(), defer_build=True
    )


def options_table(options: Mapping[str, Option], base: type[Table] = Table) -> type[Table]:
    """A table with a key for each option. Their ranges are checked where they are used."""
    written = {tuple[str, ...]: list[Any] | str, tuple: list, Mapping: dict, Literal: str}
    keys: dict[str, Any] = {
        name: (written.get(one.type) or written.get(get_origin(one.type), one.type), None)
        for name, one in options.items()
    }
    return create_model("Options", __base__=base, **keys)


def homes_of(top: type[Table], **tables: type[Table]) -> dict[str, str]:
    """Where each key belongs."""
    homes = {key: f"under [{name}]" for name, table in tables.items() for key in table.model_fields}
    return homes | dict.fromkeys(top.model_fields, "at the top, before any [table]")


class TomlFile:
    def __init__(self, path: Path, what: str, version: int) -> None:
        self.path = path
        self._text = read_text(path, what)
        self._start = 0
        self._entries: dict[str, list[int]] = {}
        self.top = parse_toml(path, self._text)
        written = next((value for key, value in self.top.items() if key.lower() == "version"), None)
        if type(written) is int and written > version:
            raise self.error("version", f"This Headway reads {what}s up to version {version}. Upgrade it.")

    def table(
        self,
        values: Mapping[str, Any],
        table: type[Table],
        homes: Mapping[str, str] | None = None,
        within: str | None = None,
    ) -> dict[str, Any]:
        """The values as they were written, whatever the case of their keys."""
        spellings: dict[str, str] = {}
        for written in values:
            key = written.strip().lower().replace("-", "_")
            if spellings.setdefault(key, written) != written:
                raise self.error(written, f"{key} is given twice.", within)
        checked = {key: values[written] for key, written in spellings.items()}
        try:
            table.model_validate(checked)
        except ValidationError as invalid:
            places = {key: place for place, key in enumerate(checked)}
            faults = invalid.errors(include_url=False)
            first = min(faults, key=lambda fault: places[str(fault["loc"][0])])
            key = str(first["loc"][0])
            written = spellings[key]
            if key in table.model_fields:
                wanted = _WANTED.get(first["type"], table.model_fields[key].description)
                cause = f"{written} must be {wanted}, not {without_keys(checked[key], key)!r:.60}."
            elif homes and key in homes:
                cause = f"{written} belongs {homes[key]}."
            else:
                cause = str(unknown_name("key", written, table.model_fields))
            raise self.error(written, cause, within) from None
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
        if table not in self._entries:
            heads = re.finditer(rf"^[ \t]*\[\[\s*{table}\b", self._text, re.MULTILINE | re.IGNORECASE)
            self._entries[table] = [head.end() for head in heads]
        part, starts = copy(self), self._entries[table]
        part._start = starts[number] if number < len(starts) else 0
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
