"""How large a data file may be. A small packed file can unpack to more than memory holds."""

from pathlib import Path

from headway.core.errors import UsageError
from headway.files.text import MEGABYTE

LARGEST_FILE = 64 * MEGABYTE
MOST_CELLS = 5_000_000


def check_unpacked_size(path: Path, size: int) -> None:
    if size > LARGEST_FILE:
        raise UsageError(
            f"{path} unpacks to more than the limit of {LARGEST_FILE // MEGABYTE} MB. "
            "Keep fewer rows or columns."
        )


def check_cell_count(path: Path, cells: int) -> None:
    if cells > MOST_CELLS:
        raise UsageError(
            f"{path} spans more than the limit of {MOST_CELLS:,} cells. "
            "Keep fewer rows or columns, and clear any cell that lies far from the table."
        )
