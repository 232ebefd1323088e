"""One row of a data file in any format, and how an error points to it."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    # Under their columns' names, as `column_key` spells them.
    values: dict[str, Any]
    # The columns whose value is that of a merged cell which begins in an earlier row.
    continued: frozenset[str] = frozenset()
    # For each column whose cell has a formula but no value, what to tell the user.
    uncomputed: dict[str, str] = field(default_factory=dict)


class Number(str):
    """A number of a file that has types, kept as it was written so that 1.10 or a long one loses nothing."""


def typed(value: Any) -> Any:
    """With each `Number` as a number."""
    if isinstance(value, Number):
        number = float(value)
        return str(value) if math.isinf(number) else int(value) if value.lstrip("-").isdecimal() else number
    if isinstance(value, dict):
        return {name: typed(one) for name, one in value.items()}
    return [typed(one) for one in value] if isinstance(value, list) else value


class Cells(dict[str, Any]):
    """A row in which a column is also found as the file spells it: `Order ID` as well as `order_id`."""

    def __missing__(self, name: str) -> Any:
        if not isinstance(name, str) or column_key(name) not in self.keys():
            raise KeyError(name)
        return self[column_key(name)]

    def __contains__(self, name: object) -> bool:
        return name in self.keys() or (isinstance(name, str) and column_key(name) in self.keys())

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


@lru_cache(maxsize=1024)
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
