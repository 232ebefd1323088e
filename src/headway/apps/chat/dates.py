"""The time that a question names, so that turns from then can be preferred."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
MONTHS = _MONTH.split("|")
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?"
_DATE = re.compile(rf"\b(?:{_DAY},? (?:of )?)?({_MONTH})\b,?(?: {_DAY}\b,?)?(?: ?((?:19|20)\d\d))?")
# How many days ago each began and ended.
_RELATIVE = {"yesterday": (1, 0), "last night": (1, -1), "last week": (14, 1), "last month": (62, 7)}
# People tell of a day in the week after it.
_TOLD_WITHIN = timedelta(days=8)


@dataclass(frozen=True, slots=True)
class Period:
    span: tuple[float, float]
    # The part that a named day points to, or else all of it.
    close: tuple[float, float]
    names_a_day: bool

    def covers(self, moment: float) -> bool:
        return self.span[0] <= moment < self.span[1] or self.is_close(moment)

    def is_close(self, moment: float) -> bool:
        return self.names_a_day and self.close[0] <= moment < self.close[1]


def period_in(text: str, now: float) -> Period | None:
    today = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0)
    for words, (began, ended) in _RELATIVE.items():
        if words in text.lower():
            span = _span(today - timedelta(days=began), today - timedelta(days=ended))
            return Period(span, span, began == 1)
    found = _DATE.search(text)
    if found is None or (found.start() == 0 and found[0] == "May"):
        return None
    month, day = MONTHS.index(found[2]) + 1, int(found[1] or found[3] or 0)
    year = max(int(found[4] or today.year - (month > today.month)), 1971)
    first = datetime(year, month, 1)
    whole = _span(first, datetime(year + month // 12, month % 12 + 1, 1))
    named = first + timedelta(days=day - 1)
    return Period(whole, _span(named, named + _TOLD_WITHIN) if day else whole, bool(day))


def _span(start: datetime, end: datetime) -> tuple[float, float]:
    return start.timestamp(), end.timestamp()
