"""Read a date in any of its usual English spellings."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, timedelta

from headway.scoring.text import bare

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_DAY = r"(?:the )?(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"
_BEFORE = re.compile(r"^(?:on )?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?")
_FORMS = [
    re.compile(form)
    for form in (
        rf"{_YEAR}[-/.](?P<month>\d{{1,2}})[-/.](?P<day>\d{{1,2}})(?:[t ]00:00(?::00)?z?)?",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_DAY}\.?(?: of |[- ]){_MONTH}(?:,? |-){_YEAR}",
        rf"{_YEAR},? {_MONTH} {_DAY}",
        rf"{_YEAR} ?[年년] ?(?P<month>\d{{1,2}}) ?[月월] ?(?P<day>\d{{1,2}}) ?[日号일]",
    )
]
_IN_EITHER_ORDER = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})(?: 0?0:00(?::00)?)?")
# Spreadsheets count days from here.
_DAY_ZERO = date(1899, 12, 30)


def date_of_serial(text: str) -> date | None:
    """The day that a spreadsheet saves as this number when its cell loses the format."""
    found = re.fullmatch(r"([1-7]\d{4})(?:[.,]0+)?", text)
    return _DAY_ZERO + timedelta(int(found[1])) if found else None


def read_dates(text: str) -> tuple[date, ...]:
    """Each day that the text may mean. 01/02/1987 has two: month first, and day first."""
    text = _BEFORE.sub("", bare(text[:100]))
    parts = []
    if found := _IN_EITHER_ORDER.fullmatch(text):
        parts = [(found[3], found[1], found[2]), (found[3], found[2], found[1])]
    for found in filter(None, (form.fullmatch(text) for form in _FORMS)):
        parts = [(found["year"], found["month"], found["day"])]
    dates = []
    for year, month, day in parts:
        with suppress(ValueError):
            dates.append(date(int(year), _MONTHS.get(month) or int(month), int(day)))
    return tuple(dict.fromkeys(dates))
