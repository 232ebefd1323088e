"""One row of a data file in any format, and how an error points to it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    # Under their columns' names, as `column_key` spells them.
    values: dict[str, Any]


def column_key(name: str) -> str:
    return "_".join(re.split(r"[\s_-]+", name.strip("\ufeff\u200b \t\n\u00a0").casefold()))


class _NumberedLine(int):
    """Callers pass only `Row.line` to `row_error`, so the row's number travels with it."""

    number: int


def numbered(number: int, line: int | None = None) -> int:
    """A `Row.line` that errors give as "row N": the file has no lines, or its rows share one."""
    place = _NumberedLine(line or number)
    place.number = number
    return place


def row_error(path: Path, line: int, cause: str) -> UsageError:
    place = f"row {line.number}" if isinstance(line, _NumberedLine) else f"line {line}"
    return UsageError(f"{path}, {place}: {cause}")
