"""What holds for the header of a table, in a text file or on a sheet."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from headway.core.errors import UsageError
from headway.core.text import excerpt
from headway.files.row import column_key, row_error

HEADER_WITHIN = 30


def no_header(path: Path, wanted: Iterable[str], first_row: str) -> UsageError:
    return UsageError(
        f"{path} has no header with the columns {', '.join(sorted(wanted))}. "
        f"It starts: {excerpt(first_row, 80)}"
    )


def check_header(path: Path, line: int, header: list[str], wanted: list[str]) -> None:
    for name in header:
        if name in wanted and header.count(name) > 1:
            raise row_error(path, line, f"The column {name} is there twice. Remove one.")


def repeats_header(cells: list[str], header: list[str]) -> bool:
    """As happens where two tables were joined."""
    return column_key(cells[0]) == header[0] and list(map(column_key, cells)) == header
