"""Compare two answers by value."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction

_LONGEST_NUMBER = 400
_QUANTITY = re.compile(
    r"""(?P<sign>[-+]?)\ ?(?P<currency>[$€£¥]?)\ ?(?P<inner_sign>-?)
    (?P<number>\d+/\d+|(?:\d{1,3}(?:[,\ '_]\d{3})+|\d*)(?:\.\d+)?(?:e[-+]?\d{1,3})?|\d+,\d+)(?<=\d)
    \ ?(?P<unit>[$€£¥%]|(?<=\ )[^\W\d_]+(?:\ [^\W\d_]+){0,2}|)""",
    re.VERBOSE | re.ASCII,
)
# After a number, these change its value or hedge it, so they are no unit.
_NOT_UNITS = re.compile(
    r"\b(?:hundred|thousand|[mb]illion|trillion|dozen|k|or|not|no|isn|wrong|half|squared)s?\b"
)
_LEAD = re.compile(r"^(?:the )?(?:final )?answer(?: is:?|:) ")
_MEANINGFUL = "#%&@"
_SAME_LOOK = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
)


@dataclass(frozen=True, slots=True)
class _Quantity:
    value: Fraction
    unit: str


def same_answer(given: str, expected: str) -> bool:
    given, expected = _tidy(given), _tidy(expected)
    wanted = _quantity(expected)
    for candidate in (given, _tidy(_LEAD.sub("", given))):
        found = _quantity(candidate)
        if wanted and found:
            # A bare number has whatever unit the question gave it.
            bare = not wanted.unit or (not found.unit and not wanted.unit[0].isalpha())
            if found.value == wanted.value and (bare or found.unit == wanted.unit):
                return True
        elif candidate == expected:
            return True
    return False


def _tidy(text: str) -> str:
    """Without case, extra space or surrounding punctuation. A number keeps its sign and its point."""
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_SAME_LOOK).casefold().split())
    start, end = 0, len(text)
    while (
        start < end and _is_wrapping(text[start]) and not re.match(r"-?[$€£¥]?\.?\d", text[start : start + 4])
    ):
        start += 1
    while start < end and _is_wrapping(text[end - 1]):
        end -= 1
    return text[start:end] or text


def _is_wrapping(character: str) -> bool:
    return character in " `" or (
        unicodedata.category(character).startswith("P") and character not in _MEANINGFUL
    )


def _quantity(text: str) -> _Quantity | None:
    found = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST_NUMBER else None
    if found is None or _NOT_UNITS.search(found["unit"]):
        return None
    number = found["number"]
    grouped = re.match(r"[1-9]\d{0,2}(?:[, '_]\d{3})+(?!\d)", number)
    try:
        value = Fraction(re.sub(r"[, '_]", "", number) if grouped else number.replace(",", "."))
    except (ValueError, ZeroDivisionError):
        return None
    negative = "-" in found["sign"] + found["inner_sign"]
    return _Quantity(-value if negative else value, found["currency"] or found["unit"])
