"""Write CSV in which text stays text."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from headway.core.text import printable, to_json

# A spreadsheet takes a cell that starts with one of these for a formula, full-width ones too.
_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    # Text is always quoted, so that a spreadsheet which splits at semicolons finds no new cell in it.
    file.write(",".join(columns) + "\n")
    writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list | tuple):
        value = to_json(value)
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA) else text
