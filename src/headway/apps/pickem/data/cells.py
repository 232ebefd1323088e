"""Numbers, dates and times in a table that may have been through a spreadsheet."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path

from headway.core.errors import UsageError
from headway.files.table import Row, row_error

_EMPTY = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?:[ T].*)?")
_WORDED_DATES = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y%m%d")
_CLOCK = re.compile(r"(\d{1,2})[:.](\d\d)(?::\d\d)? ?([ap])?\.?m?\.?", re.IGNORECASE)
_SPREADSHEET_EPOCH = date(1899, 12, 30)


class Cells:
    def __init__(self, path: Path, row: Row) -> None:
        self.path = path
        self.row = row

    def text(self, column: str, required: bool = False) -> str:
        value = self.row.values.get(column)
        written = "" if value is None else str(value).strip()
        if written.lower() not in _EMPTY:
            return written
        if required:
            raise self.error(
                f"{column} is empty." if column in self.row.values else f"There is no column {column}."
            )
        return ""

    def number(self, column: str, required: bool = False) -> float | None:
        if not (written := self.text(column, required)):
            return None
        plain = written.replace("\u2212", "-").replace("\u2013", "-").lstrip("'")
        # No figure here reaches a thousand, so a comma is a decimal mark, except in a year.
        plain = re.sub(r"^([12])[,. \u00a0](\d{3})$", r"\1\2", plain) if column == "season" else plain
        with suppress(ValueError):
            if math.isfinite(value := float(re.sub(r"^\((.*)\)$", r"-\1", plain).replace(",", "."))):
                return value
        raise self.error(f"{column} must be a number, not {written!r:.40}.")

    def whole(self, column: str, low: int, high: int) -> int:
        value = self.number(column, required=True) or 0.0
        if not (value.is_integer() and low <= value <= high):
            raise self.error(f"{column} must be a whole number from {low} to {high}, not {value:g}.")
        return int(value)

    def day(self, column: str, day_first: bool | None) -> date:
        written = self.text(column, required=True)
        with suppress(ValueError):
            if found := _NUMERIC_DATE.fullmatch(written):
                first, second, third = (int(found[group]) for group in (1, 3, 4))
                if len(found[1]) == 4:
                    return date(first, second, third)
                if day_first is None and first != second:
                    raise self.error(f"{written} could be day first or month first. Write it as 2023-09-10.")
                year = third if third > 99 else third + (1900 if third > 65 else 2000)
                return date(year, second, first) if day_first else date(year, first, second)
            if re.fullmatch(r"\d{5}", written):
                return _SPREADSHEET_EPOCH + timedelta(int(written))
        for form in _WORDED_DATES:
            with suppress(ValueError):
                return datetime.strptime(" ".join(re.findall(r"\w+", written)), form).date()
        raise self.error(f"{column} must be a date such as 2023-09-10, not {written!r:.40}.")

    def clock(self, column: str) -> time | None:
        if not (written := self.text(column)):
            return None
        with suppress(ValueError):
            if found := _CLOCK.fullmatch(written):
                hour = int(found[1]) % 12 + {"a": 0, "p": 12}[found[3].lower()] if found[3] else int(found[1])
                return time(hour, int(found[2]))
        raise self.error(f"{column} must be a time such as 13:00, not {written!r:.40}.")

    def error(self, cause: str) -> UsageError:
        return row_error(self.path, self.row.line, cause)


def is_day_first(dates: Sequence[str]) -> bool | None:
    """What the column as a whole shows, if it shows anything."""
    for found in filter(None, map(_NUMERIC_DATE.fullmatch, dates)):
        if len(found[1]) < 4 and (found[2] == "." or max(int(found[1]), int(found[3])) > 12):
            return found[2] == "." or int(found[1]) > 12
    return None
