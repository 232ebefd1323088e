"""Compare two answers by value."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from fractions import Fraction

_LONGEST_NUMBER = 400
_QUANTITY = re.compile(
    r"""(?P<sign>[-+]?)\ ?(?P<currency>[$€£¥₹]?)\ ?(?P<inner_sign>-?)
    (?P<number>\d+/\d+|(?:\d{1,3}(?:[,\ '_]\d{3})+|\d*)(?:\.\d+)?(?:e[-+]?\d{1,3})?|\d+,\d+)(?<=\d)
    \ ?(?P<unit>[$€£¥₹%]|°[cf]?|[a-z]{2,}(?:/[a-z]+)?|(?<=\ )[a-z](?:/[a-z]+)?|)""",
    re.VERBOSE | re.ASCII,
)
# After a number, these change its value or hedge it, so they are no unit.
_NOT_UNITS = re.compile(
    r"(?:hundred|thousand|\w*illion|dozen|lakh|crore|[kmb]|bn|mn|mil|mio|grand|pi|[ixy]|half|halves|third|quarter|squared|cubed"
    r"|(?!month)\w*th|st|nd|rd|no|not|wrong|maybe|ish|negative|less|more)s?"
)
_UNIT_SIGNS = {"dollar": "$", "usd": "$", "euro": "€", "eur": "€", "percent": "%"}
_LEAD = re.compile(r"^(?:the )?(?:final )?answer(?: is:?|:)\** ")
# Punctuation that is part of an answer even at its end, as in C#, A- and 5%.
_MEANINGFUL = "#%&@-()[]{}"
_BRACKETED = re.compile(r"\(([^(),]*)\)|\[([^\[\],]*)\]|\{([^{},]*)\}")
_RAISED = re.compile("[\u00b2\u00b3\u00b9\u2070-\u207b]+|(?<=\\d)[\u00bc-\u00be\u2150-\u215e]")
_SAME_LOOK = str.maketrans(
    {
        **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
        **dict.fromkeys("\u2018\u2019", "'"),
        **dict.fromkeys("\u201c\u201d", '"'),
        "\u2044": "/",
    }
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
    # Normalising would make 102 of ten squared.
    text = unicodedata.normalize("NFKC", _RAISED.sub(r"^\g<0>", text)).translate(_SAME_LOOK)
    text = _unwrapped(" ".join(text.casefold().split()).replace("...", "\u2026"))
    if found := _BRACKETED.fullmatch(text):
        return _unwrapped(found[found.lastindex or 1]) or text
    return text if set(text) & set("([{") else _unwrapped(text.rstrip(")]}")) or text


def _unwrapped(text: str) -> str:
    start, end = 0, len(text)
    while start < end and _is_wrapping(text[start]) and not re.match(r"\.\d", text[start : start + 2]):
        start += 1
    # After a number, a quote that closes nothing is feet or inches.
    while (
        start < end
        and _is_wrapping(text[end - 1])
        and (start or not re.fullmatch(r"\d['\"]", text[end - 2 : end]))
    ):
        end -= 1
    return text[start:end] or text


def _is_wrapping(character: str) -> bool:
    return character in " `" or (
        unicodedata.category(character).startswith("P") and character not in _MEANINGFUL
    )


def _quantity(text: str) -> _Quantity | None:
    found = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST_NUMBER else None
    if found is None or _NOT_UNITS.fullmatch(found["unit"]):
        return None
    number, unit = found["number"], _UNIT_SIGNS.get(found["unit"].removesuffix("s"), found["unit"])
    if found["currency"] and unit not in ("", found["currency"]):
        return None
    grouped = re.match(r"[1-9]\d{0,2}(?:[, '_]\d{3})+(?!\d)", number)
    try:
        value = Fraction(re.sub(r"[, '_]", "", number) if grouped else number.replace(",", "."))
    except (ValueError, ZeroDivisionError):
        return None
    negative = "-" in found["sign"] + found["inner_sign"]
    return _Quantity(-value if negative else value, found["currency"] or unit)
