"""The time that words name: to find the turns from then, and to date a fact."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from headway.apps.chat.facts import gist
from headway.apps.chat.phrases import all_phrases

_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_WEEKDAY = "monday|tuesday|wednesday|thursday|friday|saturday|sunday"
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?"
_DATE = re.compile(rf"\b(?:{_DAY},? (?:of )?)?({_MONTH})\b,?(?: {_DAY}\b,?)?(?: ?((?:19|20)\d\d))?")
_UNIT = "day|week|month|year"
_NAMED = {
    "day_before_yesterday": ("day", -2),
    "yesterday": ("day", -1),
    "today": ("day", 0),
    "tomorrow": ("day", 1),
}
_NAMED |= {"last_week": ("week", -1), "last_month": ("month", -1)}
_RELATIVE = re.compile(
    "|".join(rf"\b(?P<{name}>{all_phrases(name)})\b" for name in _NAMED)
    + rf"|\b(?P<side>last|this|next|on) (?P<unit>weekend|{_UNIT}|{_WEEKDAY})\b"
    + rf"|\b(?P<count>\w+|a few|a couple of) (?P<counted>{_UNIT})s? ago\b",
    re.IGNORECASE,
)
# People tell of a day in the week after it.
_TOLD_WITHIN = timedelta(days=8)


@dataclass(frozen=True, slots=True)
class Period:
    span: tuple[float, float]
    # The part that a named day points to, or else all of it.
    close: tuple[float, float]
    is_exact: bool

    def covers(self, moment: float) -> bool:
        return self.span[0] <= moment < self.span[1] or self.is_close(moment)

    def is_close(self, moment: float) -> bool:
        return self.is_exact and self.close[0] <= moment < self.close[1]


def day_of(moment: float) -> str:
    return time.strftime("%A %d %B %Y", time.localtime(moment))


def period_in(text: str, now: float) -> Period | None:
    found = _DATE.search(text)
    if found is None or (found.start() == 0 and found[0] == "May"):
        span = (relative := _RELATIVE.search(text)) and _span_of(relative, now)
        return Period(span, span, True) if span else None
    today, month, day = (
        datetime.fromtimestamp(now),
        _MONTH.split("|").index(found[2]) + 1,
        found[1] or found[3],
    )
    first = datetime(max(int(found[4] or today.year - (month > today.month)), 1971), month, 1)
    whole, named = _stamps(first, _months_on(first, 1)), first + timedelta(days=int(day or 1) - 1)
    return Period(whole, _stamps(named, named + _TOLD_WITHIN) if day else whole, bool(day))


def date_of_event(text: str, now: float) -> float | None:
    """When something happened, if the text says so from today. A named date may well be a birthday."""
    span = (found := _RELATIVE.search(text)) and _span_of(found, now)
    return span[0] if span and span[1] <= now else None


def with_dates(text: str, now: float) -> str:
    """In a stored value, "tomorrow" would be wrong by tomorrow. "On Fridays" would not."""

    def written(found: re.Match[str]) -> str:
        if (found["side"] or "").lower() == "on" or not (span := _span_of(found, now)):
            return found[0]
        days = (span[1] - span[0]) / 86_400
        form = (
            "%Y" if days > 32 else "%B %Y" if days > 8 else "the week of %d %B %Y" if days > 3 else "%d %B %Y"
        )
        return time.strftime(form, time.localtime(span[0]))

    return _RELATIVE.sub(written, text)


def without_dates(text: str) -> str:
    return _DATE.sub("", _RELATIVE.sub("", text))


def _span_of(found: re.Match[str], now: float) -> tuple[float, float] | None:
    today = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0)
    if found["side"]:
        unit, offset = found["unit"].lower(), {"this": 0, "next": 1}.get(found["side"].lower(), -1)
    elif found["count"]:
        count = {"a": "1", "a few": "3", "a couple of": "2"}.get(found["count"].lower()) or min(
            gist(found["count"])
        )
        if not (count.isdecimal() and int(count) <= 50):
            return None
        unit, offset = found["counted"].lower(), -int(count)
    else:
        unit, offset = _NAMED[str(found.lastgroup)]
    if unit in ("month", "year"):
        months = 12 if unit == "year" else 1
        first = _months_on(today.replace(day=1, month=1 if unit == "year" else today.month), offset * months)
        return _stamps(first, _months_on(first, months))
    weekday, length = {"week": (0, 7), "weekend": (5, 2)}.get(unit, (0, 1))
    if unit in _WEEKDAY.split("|"):
        ahead = (_WEEKDAY.split("|").index(unit) - today.weekday()) % 7
        days = ahead - 7 if offset < 0 else ahead or 7 * offset
    else:
        days = offset if unit == "day" else weekday - today.weekday() + 7 * offset
    return _stamps(today + timedelta(days=days), today + timedelta(days=days + length))


def _months_on(first: datetime, months: int) -> datetime:
    year, month = divmod(first.year * 12 + first.month - 1 + months, 12)
    return datetime(year, month + 1, 1)


def _stamps(start: datetime, end: datetime) -> tuple[float, float]:
    return start.timestamp(), end.timestamp()
