"""Read the rows of a data file as people save it: CSV, JSON, either in gzip, a workbook or Parquet."""

from __future__ import annotations

import gzip
import io
import zlib
from collections.abc import Sequence
from pathlib import Path

from headway.core.errors import UsageError
from headway.files.csv_rows import csv_rows
from headway.files.json_rows import json_rows
from headway.files.parquet_rows import parquet_rows
from headway.files.table import LARGEST_FILE, Row, check_unpacked_size, column_key
from headway.files.text import as_text, read_bytes
from headway.files.workbooks import XLS_SIGNATURE, ZIP_SIGNATURE, workbook_rows

_GZIP_SIGNATURE = b"\x1f\x8b"
# With the byte that opens the first page or the footer, since a text may start with PAR1 too.
_PARQUET_SIGNATURE = b"PAR1\x15"


def read_rows(path: Path, what: str, wanted: Sequence[str], header_is_optional: bool = False) -> list[Row]:
    """The header is the first row with two of the `wanted` columns, or else one, so a title does no harm.

    A table that may have none then has just those columns, in that order.
    """
    keys = list(map(column_key, wanted))
    data = read_bytes(path, what, LARGEST_FILE)
    # Not by the name: programs save text as .xls, and browsers unpack a .gz and keep its name.
    if data.startswith(_GZIP_SIGNATURE):
        text = as_text(_gunzip(path, data), path, what)
        rows = _text_rows(path, Path(path.stem).suffix, text, keys, header_is_optional)
    elif data.startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
        rows = workbook_rows(path, data, keys, header_is_optional)
    elif data.startswith(_PARQUET_SIGNATURE):
        rows = parquet_rows(path, data, keys, header_is_optional)
    else:
        rows = _text_rows(path, path.suffix, as_text(data, path, what), keys, header_is_optional)
    if not rows:
        raise UsageError(f"The {what} {path} has no rows.")
    return rows


def read_data_text(path: Path, what: str) -> str:
    """A text file, plain or in gzip."""
    data = read_bytes(path, what, LARGEST_FILE)
    return as_text(_gunzip(path, data) if data.startswith(_GZIP_SIGNATURE) else data, path, what)


def _text_rows(path: Path, suffix: str, text: str, wanted: list[str], header_is_optional: bool) -> list[Row]:
    if suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith(('{"', "[{")):
        return json_rows(path, text, wanted)
    return list(csv_rows(path, text, wanted, header_is_optional))


def _gunzip(path: Path, data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            unpacked = file.read(LARGEST_FILE + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{path} cannot be unpacked ({error}). Download or pack it again.") from None
    check_unpacked_size(path, len(unpacked))
    return unpacked
