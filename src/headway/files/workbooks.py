"""Read the cells of an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from headway.core.errors import UsageError, missing_extra
from headway.core.text import excerpt
from headway.files.cells import cell_value
from headway.files.formulas import is_xlsx, uncomputed_cells
from headway.files.limits import check_cell_count, check_unpacked_size

ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# The column and row of a cell that has content.
_ADDRESS = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,10})"[^<>]*+(?<!/)>(?!</)')
_MERGED_DOWN_IN_ODS = re.compile(rb'number-rows-spanned="(?!1")')

# From cell A1 on. An empty cell is None.
Sheet = list[list[Any]]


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
            _check_archive(path, data)
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                knows_merged = is_xlsx(archive)
                for name, address, message in uncomputed_cells(archive) if knows_merged else ():
                    uncomputed[name][_place_of(address)] = Uncomputed(message)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {
            sheet.name: _cells(path, book.get_sheet_by_name(sheet.name), uncomputed[sheet.name], knows_merged)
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


def _check_archive(path: Path, data: bytes) -> None:
    """Calamine allocates all of a sheet's rectangle, and ends the process if that fails."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked_size(path, sum(part.file_size for part in archive.infolist()))
        for part in archive.infolist():
            with archive.open(part) as file:
                content = file.read(part.file_size)
            if part.filename == "content.xml" and _MERGED_DOWN_IN_ODS.search(content):
                raise UsageError(
                    f"{path} has cells merged over several rows. Unmerge them, or save it as .xlsx."
                )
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
