"""Read JSON: one object, or rows that stand a line each, over several lines, or in a list."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import excerpt
from headway.files.table import Number, Row, column_key, numbered, row_error, typed
from headway.files.text import read_text

DEEPEST_JSON = 32
_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"|([\[\]{}])')
# The first character of the next value.
_NEXT_LISTED = re.compile(r"[^\s,\ufeff\[\]]")
_NEXT = re.compile(r"[^\s,\ufeff]")
_NEXT_MEMBER = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=str, strict=False)


def json_rows(path: Path, text: str, wanted: list[str]) -> list[Row]:
    check_depth(path, text)
    is_list = text.lstrip().startswith("[")
    rows = _rows(path, list(_outer_values(path, text, _NEXT_LISTED if is_list else _NEXT)))
    # An object with a wanted column is a row, whatever lists it holds.
    if is_list or len(rows) != 1 or any(name in rows[0].values for name in wanted):
        return rows
    return _wrapped_rows(path, text, wanted) or rows


def json_values(path: Path, text: str) -> list[tuple[int, Any]]:
    """The values that follow one another in a file, each with its line, and with numbers as numbers."""
    check_depth(path, text)
    return [(line, typed(value)) for line, value in _outer_values(path, text, _NEXT, (dict, list))]


def _rows(path: Path, values: list[tuple[int, Any]]) -> list[Row]:
    lines_are_shared = len({line for line, _ in values}) < len(values)
    rows = []
    for number, (line, value) in enumerate(values, 1):
        place = numbered(number, line) if lines_are_shared else line
        if not isinstance(value, dict):
            raise row_error(path, place, "Each row must be a JSON object.")
        cells = {column_key(name): one.strip() if type(one) is str else one for name, one in value.items()}
        rows.append(Row(place, cells))
    return rows


def _outer_values(
    path: Path, text: str, next_value: re.Pattern[str], kinds: Any = dict
) -> Iterator[tuple[int, Any]]:
    """Each with its line. The first of another kind ends them, since it is an error."""
    start, end, line = 0, 0, 1
    while found := next_value.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"This is not valid JSON ({error.msg})."
            # A wrapper is one long value, so its first line says little.
            if error.lineno > line + 1 or error.colno > 200:
                cause += f" Reading stopped at line {error.lineno}, column {error.colno}."
            raise row_error(path, line, cause) from None
        yield line, value
        if not isinstance(value, kinds):
            return


def _wrapped_rows(path: Path, text: str, wanted: list[str]) -> list[Row]:
    """The rows of the one list of objects in a wrapper. Among several, the one with a wanted column."""
    members = list(_members(text, text.index("{")))
    lists = [
        (key, start, value)
        for (_, key), (start, value) in zip(members[::2], members[1::2], strict=True)
        if isinstance(value, list) and any(isinstance(one, dict) for one in value)
    ]
    lists = [(key, start, value) for key, start, value in lists if _has_column(value, wanted)] or lists
    if not lists:
        return []
    if len(lists) > 1:
        keys = excerpt(", ".join(key for key, _, _ in lists), 80)
        raise UsageError(f"{path} has several lists that could be its rows: {keys}. Keep one of them.")
    _, opening, _ = lists[0]
    values, previous, line = [], 0, 1
    for start, value in _members(text, opening):
        line += text.count("\n", previous, start)
        previous = start
        values.append((line, value))
    return _rows(path, values)


def _has_column(values: list[Any], wanted: list[str]) -> bool:
    return any(column_key(name) in wanted for one in values if isinstance(one, dict) for name in one)


def _members(text: str, opening: int) -> Iterator[tuple[int, Any]]:
    """A valid list's items, or a valid object's keys and values in turn, each with its offset."""
    end = opening + 1
    while (found := _NEXT_MEMBER.search(text, end)) and found[0] not in "]}":
        value, end = _DECODER.raw_decode(text, found.start())
        yield found.start(), value


def check_depth(path: Path, text: str) -> None:
    depth = 0
    for found in _BRACKET.finditer(text):
        depth += 0 if not found[1] else 1 if found[1] in "[{" else -1
        if depth > DEEPEST_JSON:
            line = text.count("\n", 0, found.start()) + 1
            raise row_error(path, line, f"It is nested deeper than the limit of {DEEPEST_JSON}.")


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
