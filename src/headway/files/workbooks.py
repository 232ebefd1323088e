"""Read the cells of an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError, missing_extra
from headway.core.text import excerpt
from headway.files.cells import cell_value
from headway.files.limits import check_cell_count, check_unpacked_size

ZIP_SIGNATURE = b"PK\x03\x04"
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# The column and row of a cell that has content.
_ADDRESS = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d{1,10})"[^<>]*+(?<!/)>(?!</)')

# From cell A1 on. An empty cell is None.
Sheet = list[list[Any]]


def read_sheets(path: Path, data: bytes) -> dict[str, Sheet]:
    """The sheets that are not hidden, by name."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
    except ImportError:
        raise missing_extra("tables", f"Reading {path}") from None
    try:
        if data.startswith(ZIP_SIGNATURE):
            _check_archive(path, data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {
            sheet.name: _cells(path, book.get_sheet_by_name(sheet.name))
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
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
                addresses = _ADDRESS.findall(file.read(part.file_size))
            if addresses:
                width = max(map(_column_number, {column for column, _ in addresses}))
                check_cell_count(path, width * max(int(row) for _, row in addresses))


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def _cells(path: Path, sheet: Any) -> Sheet:
    last_row, last_column = sheet.end or (0, 0)
    check_cell_count(path, (last_row + 1) * (last_column + 1))
    rows = (map(cell_value, row) for row in sheet.to_python(skip_empty_area=False))
    return [[None if cell == "" else cell for cell in row] for row in rows]
