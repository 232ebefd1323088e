"""Find the table in a workbook, and read its rows."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from headway.core.errors import UsageError
from headway.core.text import excerpt
from headway.files.headers import HEADER_WITHIN, check_header, no_header, repeats_header
from headway.files.row import Row, column_key, numbered, row_error
from headway.files.workbooks import Continued, Sheet, Uncomputed, read_sheets

# The rows of a sheet that are not empty, under their numbers.
Lines = list[tuple[int, list[Any]]]


class Table(NamedTuple):
    header_row: int
    header: list[str]
    body: Lines
    # Two wanted columns tell a table from notes that mention one.
    is_certain: bool


def workbook_rows(path: Path, data: bytes, wanted: list[str], header_is_optional: bool) -> list[Row]:
    sheets = {name: lines for name, sheet in read_sheets(path, data).items() if (lines := _lines(sheet))}
    if not sheets:
        return []
    find = _table_by_width if header_is_optional else _table_by_header
    tables = {name: table for name, lines in sheets.items() if (table := find(lines, wanted))}
    if not tables:
        if header_is_optional:
            raise UsageError(f"{path} has no row of {len(wanted)} cells.")
        _, first_row = next(iter(sheets.values()))[0]
        raise no_header(path, wanted, ", ".join(filter(None, _texts(first_row))))
    table = _choose(path, tables)
    check_header(path, numbered(table.header_row), table.header, wanted)
    rows = []
    for number, cells in table.body:
        if any(cell is not None for cell in cells[len(table.header) :]):
            raise row_error(path, numbered(number), f"It has more than {len(table.header)} cells.")
        if not repeats_header(_texts(cells[: len(table.header)]), table.header):
            rows.append(_row(path, number, dict(zip(table.header, cells, strict=False)), wanted))
    return rows


def _row(path: Path, number: int, cells: dict[str, Any], wanted: list[str]) -> Row:
    continued = {name: cell.value for name, cell in cells.items() if isinstance(cell, Continued)}
    values = cells | continued
    uncomputed = {name: cell.message for name, cell in values.items() if isinstance(cell, Uncomputed)}
    for name in filter(uncomputed.__contains__, wanted):
        raise row_error(path, numbered(number), uncomputed[name])
    return Row(numbered(number), values | dict.fromkeys(uncomputed), frozenset(continued), uncomputed)


def _choose(path: Path, tables: dict[str, Table]) -> Table:
    best = max(tables.values(), key=lambda table: (table.is_certain, bool(table.body)))
    names = [name for name, table in tables.items() if table.body and table.is_certain == best.is_certain]
    if len(names) > 1:
        listed = excerpt(", ".join(names), 80)
        raise UsageError(f"{path} has a table on several sheets: {listed}. Hide or remove all but one.")
    return best


def _lines(sheet: Sheet) -> Lines:
    """Without the empty columns too, such as a margin on the left."""
    used = [any(cell is not None for cell in column) for column in zip(*sheet, strict=True)]
    return [
        (number, [cell for cell, is_used in zip(row, used, strict=True) if is_used])
        for number, row in enumerate(sheet, 1)
        if any(cell is not None and not isinstance(cell, Continued) for cell in row)
    ]


def _table_by_header(lines: Lines, wanted: list[str]) -> Table | None:
    best, best_rank = None, (0, False)
    for index, (number, cells) in enumerate(lines[:HEADER_WITHIN]):
        header = [column_key(name) for name in _texts(cells)]
        found = len(set(header).intersection(wanted))
        # A name alone in its row may be a title, such as "Problem".
        rank = found, sum(map(bool, header)) > 1
        if found and rank > best_rank:
            best, best_rank = Table(number, header, lines[index + 1 :], found > 1), rank
        if found > 1:
            break
    return best


def _table_by_width(lines: Lines, wanted: list[str]) -> Table | None:
    for index, (number, cells) in enumerate(lines[:HEADER_WITHIN]):
        # A title has few cells. A row that is cut short has more, and must not be skipped like one.
        if sum(cell is not None for cell in cells) >= min(len(wanted), 4):
            body = lines[index:]
            margin = min(next(at for at, cell in enumerate(row) if cell is not None) for _, row in body)
            if len(cells) - margin >= len(wanted):
                return Table(number, wanted, [(at, row[margin:]) for at, row in body], is_certain=True)
    return None


def _texts(cells: list[Any]) -> list[str]:
    return ["" if cell is None or isinstance(cell, Continued | Uncomputed) else str(cell) for cell in cells]
