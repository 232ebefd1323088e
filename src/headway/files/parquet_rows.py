"""Read the rows of a Parquet file."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError, missing_extra
from headway.core.text import excerpt
from headway.files.table import Row, cell_value, check_cell_count, check_unpacked_size, column_key, numbered

_ROWS_AT_ONCE = 64


def parquet_rows(path: Path, data: bytes, wanted: list[str], header_is_optional: bool) -> list[Row]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise missing_extra("tables", f"Reading {path}") from None
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        _check_size(path, file.metadata)
        header = _header(path, file.schema_arrow.names, wanted, header_is_optional)
        return [
            Row(numbered(number), dict(zip(header, cells, strict=True)))
            for number, cells in enumerate(_records(path, file), 1)
            if any(cell not in (None, "") for cell in cells)
        ]
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = excerpt(str(error), 120)
        raise UsageError(f"{path} cannot be read as Parquet ({cause}). Download or save it again.") from None


def _check_size(path: Path, metadata: Any) -> None:
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    check_unpacked_size(path, sum(group.total_byte_size for group in groups))
    check_cell_count(path, metadata.num_rows * metadata.num_columns)


def _header(path: Path, names: list[str], wanted: list[str], header_is_optional: bool) -> list[str]:
    header = [column_key(name) for name in names]
    if header_is_optional and len(header) == len(wanted) and set(header) != set(wanted):
        return wanted
    for name in wanted:
        if header.count(name) > 1:
            raise UsageError(f"{path} has the column {name} twice. Remove one.")
    return header


def _records(path: Path, file: Any) -> Iterator[tuple[Any, ...]]:
    # A repeated value is stored once, so the true size shows only while reading.
    size = 0
    for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
        size += batch.nbytes
        check_unpacked_size(path, size)
        columns = [[cell_value(_value(one, column.type)) for one in column.to_pylist()] for column in batch]
        yield from zip(*columns, strict=True)


def _value(value: Any, kind: Any) -> Any:
    """Mend what Python's types lose: a map comes as pairs, and a short float with digits it never had."""
    if value is None or isinstance(value, str):
        return value
    import numpy
    from pyarrow import types

    if types.is_float32(kind):
        return float(str(numpy.float32(value)))
    if types.is_map(kind):
        return {key: _value(one, kind.item_type) for key, one in value}
    if types.is_struct(kind):
        return {field.name: _value(value[field.name], field.type) for field in kind}
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return [_value(one, kind.value_type) for one in value]
    return value
