"""Read the table in an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import ParseError

from headway.core.errors import UsageError, missing_extra
from headway.core.text import excerpt
from headway.files.table import (
    HEADER_WITHIN,
    Row,
    cell_value,
    check_cell_count,
    check_header,
    check_unpacked_size,
    column_key,
    no_header,
    numbered,
    repeats_header,
    row_error,
)

ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# The column and row of a cell that has content.
_ADDRESS = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,10})"[^<>]*+(?<!/)>(?!</)')
_MERGED_DOWN_IN_ODS = re.compile(rb'number-rows-spanned="(?!1")')

# From cell A1 on. An empty cell is None.
Sheet = list[list[Any]]
_WORKBOOK = "xl/workbook.xml"
_RELATIONS = "xl/_rels/workbook.xml.rels"
_FORMULA_OR_ERROR = re.compile(rb"""<(?:\w+:)?f[\s>/]|\bt=["']e["']""")
# The rows of a sheet that are not empty, under their numbers.
Lines = list[tuple[int, list[Any]]]


@dataclass(frozen=True, slots=True)
class Continued:
    """A later row of a merged cell."""

    value: Any


@dataclass(frozen=True, slots=True)
class Uncomputed:
    message: str


def read_sheets(path: Path, data: bytes) -> dict[str, Sheet]:
    """The sheets that are not hidden, by name."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
    except ImportError:
        raise missing_extra("tables", f"Reading {path}") from None
    try:
        uncomputed: dict[str, dict[tuple[int, int], Uncomputed]] = defaultdict(dict)
        # Calamine knows the merged cells of .xls and .xlsx only.
        knows_merged = True
        if data.startswith(ZIP_SIGNATURE):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                _check_archive(path, archive)
                knows_merged = is_xlsx(archive)
                for name, address, message in uncomputed_cells(archive) if knows_merged else ():
                    uncomputed[name][_place_of(address)] = Uncomputed(message)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        read_sheet = partial(book.get_sheet_by_name, load_merged_cells=knows_merged)
        return {
            sheet.name: _cells(path, read_sheet(sheet.name), uncomputed[sheet.name], knows_merged)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        OSError,
        ParseError,
        RuntimeError,
        ValueError,
    ) as error:
        raise UsageError(
            f"{path} cannot be read as a workbook ({excerpt(str(error), 120)}). "
            "Save the table as .xlsx or .csv, with no password."
        ) from None


def _check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    """Calamine allocates all of a sheet's rectangle, and ends the process if that fails."""
    check_unpacked_size(path, sum(part.file_size for part in archive.infolist()))
    for part in archive.infolist():
        with archive.open(part) as file:
            content = file.read(part.file_size)
        if part.filename == "content.xml" and _MERGED_DOWN_IN_ODS.search(content):
            raise UsageError(f"{path} has cells merged over several rows. Unmerge them, or save it as .xlsx.")
        if addresses := _ADDRESS.findall(content):
            width = max(map(_column_number, {column for column, _ in addresses}))
            check_cell_count(path, width * max(int(row) for _, row in addresses))


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def _place_of(address: str) -> tuple[int, int]:
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :]) - 1, _column_number(letters.encode()) - 1


def _cells(
    path: Path, sheet: Any, uncomputed: dict[tuple[int, int], Uncomputed], knows_merged: bool
) -> Sheet:
    height, width = (max(places) + 1 for places in zip(sheet.end or (0, 0), *uncomputed, strict=True))
    check_cell_count(path, height * width)
    cells: Sheet = [[None] * width for _ in range(height)]
    for row, values in zip(cells, sheet.to_python(skip_empty_area=False), strict=False):
        row[: len(values)] = [None if value == "" else value for value in map(cell_value, values)]
    for (number, column), cell in uncomputed.items():
        cells[number][column] = cell
    # Only downwards: what is merged across columns is a title, and no value of each.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if knows_merged else ():
        if top < height and column < width and cells[top][column] is not None:
            for row in cells[top + 1 : bottom + 1]:
                row[column] = Continued(cells[top][column])
    return cells


def is_xlsx(archive: zipfile.ZipFile) -> bool:
    return {_WORKBOOK, _RELATIONS} <= set(archive.namelist())


def uncomputed_cells(archive: zipfile.ZipFile) -> Iterator[tuple[str, str, str]]:
    """The sheet's name, the cell's address and a message, for each formula that has no value.

    Calamine reads those as empty cells.
    """
    book = ElementTree.fromstring(archive.read(_WORKBOOK))
    parts = {
        link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(archive.read(_RELATIONS))
    }
    # A library that cannot calculate may store 0 for every formula, and ask Excel to do it.
    is_stale = any(own.get("fullCalcOnLoad") in ("1", "true") for own in book.iterfind("{*}calcPr"))
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        link = next((value for name, value in sheet.items() if name.endswith("}id")), None)
        content = archive.read(posixpath.normpath(posixpath.join("/xl", parts[link]))[1:])
        if not _FORMULA_OR_ERROR.search(content):
            continue
        for cell in ElementTree.fromstring(content).iterfind(".//{*}c[@r]"):
            if fault := _fault_of(cell, is_stale):
                yield sheet.attrib["name"], cell.attrib["r"], f"The cell {cell.get('r')} {fault}"


def _fault_of(cell: ElementTree.Element, is_stale: bool) -> str | None:
    value = cell.findtext("{*}v")
    if cell.get("t") == "e":
        return f"holds the error {value!s:.20}. Correct its formula, or type its value."
    is_text = (cell.get("t") == "str" and value is not None) or cell.find("{*}is") is not None
    if cell.find("{*}f") is None or is_text or (value and not (is_stale and value == "0")):
        return None
    return (
        "has a formula that was never calculated. Open and save the file in a spreadsheet, or type the value."
    )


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
