"""Read CSV or JSON Lines as people save them, keeping each row's line for errors."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import excerpt
from headway.files.text import MEGABYTE, read_text

LARGEST_FILE = 64 * MEGABYTE
DEEPEST_JSON = 32
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 30
_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"|([\[\]{}])')


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    # Under their columns' names, as `column_key` spells them.
    values: dict[str, Any]


def column_key(name: str) -> str:
    return "_".join(re.split(r"[\s_-]+", name.strip("\ufeff\u200b \t\n\u00a0").casefold()))


def row_error(path: Path, line: int, cause: str) -> UsageError:
    return UsageError(f"{path}, line {line}: {cause}")


def read_rows(path: Path, what: str, wanted: Sequence[str], header_is_optional: bool = False) -> list[Row]:
    """The header is the first row that has one of the `wanted` columns, so a title above it does no harm.

    A table that may have none then has just those columns, in that order.
    """
    text = read_text(path, what, LARGEST_FILE)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith(('{"', "[{"))
    keys = list(map(column_key, wanted))
    rows = list(_json_rows(path, text) if is_json else _table_rows(path, text, keys, header_is_optional))
    if not rows:
        raise UsageError(f"The {what} {path} has no rows.")
    return rows


def _table_rows(path: Path, text: str, wanted: list[str], header_is_optional: bool) -> Iterator[Row]:
    if not text.strip():
        return
    lines = text.split("\n")
    above, delimiter = (
        _find_first_row(path, lines, len(wanted))
        if header_is_optional
        else _find_header(path, lines, set(wanted))
    )
    reader = csv.reader(io.StringIO("\n".join(lines[above:])), delimiter=delimiter, skipinitialspace=True)
    header = wanted if header_is_optional else [column_key(name) for name in next(reader)]
    for name in (name for name in header if name in wanted and header.count(name) > 1):
        raise row_error(path, above + 1, f"The column {name} is there twice. Remove one.")
    while True:
        line = above + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise row_error(path, line, f"This row cannot be read ({error}). Is a quote left open?") from None
        written = "\n".join(lines[line - 1 : above + reader.line_num])
        if "\n" in written.strip() and not _is_well_quoted(written, delimiter):
            raise row_error(path, line, "A quote is opened here and never closed.")
        if not any(cells) or (column_key(cells[0]) == header[0] and list(map(column_key, cells)) == header):
            continue
        if any(cells[len(header) :]):
            cause = f"It has {len(cells)} cells for {len(header)} columns."
            raise row_error(path, line, f"{cause} Put quotes around text with {delimiter!r}.")
        yield Row(line, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False)))


def _is_well_quoted(row: str, delimiter: str) -> bool:
    """Only a row of several lines is held to this: there, a stray quote would swallow other rows."""
    try:
        return bool(
            list(csv.reader(io.StringIO(row), delimiter=delimiter, skipinitialspace=True, strict=True))
        )
    except csv.Error:
        return False


def _find_first_row(path: Path, lines: list[str], width: int) -> tuple[int, str]:
    """The first line that starts a full row, with the delimiter under which most rows after it are full."""
    for above in range(min(len(lines), _LINES_ABOVE_HEADER)):
        sample, full = "\n".join(lines[above : above + 200])[:100_000], dict[str, int]()
        for delimiter in _DELIMITERS:
            rows = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
            fits = [len(row) >= width and bool(row[width - 1]) and not any(row[width:]) for row in rows]
            full |= {delimiter: sum(fits)} if fits[:1] == [True] else {}
        if full:
            return above, max(full, key=full.__getitem__)
        if sum(map(bool, re.split("[,;\t]", lines[above]))) > 3:  # No title, but a row that is cut short.
            raise row_error(path, above + 1, f"This row does not have {width} cells.")
    raise UsageError(f"{path} has no row of {width} cells.")


def _find_header(path: Path, lines: list[str], wanted: set[str]) -> tuple[int, str]:
    best, most = None, 0
    for above, line in enumerate(islice(lines, _LINES_ABOVE_HEADER)):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            found = len(wanted.intersection(map(column_key, cells)))
            if found > most:
                best, most = (above, delimiter), found
        if most > 1:
            break
    if best is None:
        first = next(line for line in lines if line.strip())
        raise UsageError(
            f"{path} has no header with the columns {', '.join(sorted(wanted))}. "
            f"It starts: {excerpt(first, 80)}"
        )
    return best


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    """Objects one after another: a line each, spread over lines, or in one list."""
    check_depth(path, text)
    # Numbers stay as they were written, so that 1.10 and a long one lose nothing.
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
    between = re.compile(r"[\s,\ufeff\[\]]*" if text.lstrip().startswith("[") else r"[\s,\ufeff]*")
    start, line = 0, 1
    end = 0
    while (begin := between.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", start, begin)
        start = begin
        try:
            value, end = decoder.raw_decode(text, begin)
        except ValueError as error:
            raise row_error(path, line, f"This is not valid JSON ({getattr(error, 'msg', error)}).") from None
        if not isinstance(value, dict):
            raise row_error(path, line, "Each row must be a JSON object.")
        yield Row(
            line,
            {column_key(name): one.strip() if isinstance(one, str) else one for name, one in value.items()},
        )


def check_depth(path: Path, text: str) -> None:
    depth = 0
    for found in _BRACKET.finditer(text):
        depth += 0 if not found[1] else 1 if found[1] in "[{" else -1
        if depth > DEEPEST_JSON:
            line = text.count("\n", 0, found.start()) + 1
            raise row_error(path, line, f"It is nested deeper than the limit of {DEEPEST_JSON}.")
