"""Two spellings of one number that may still be two answers: 3.1 and 3.10, or 5 MW and 5 mW."""

from __future__ import annotations

import re
from dataclasses import dataclass

from headway.scoring.numbers import read_quantity
from headway.scoring.text import bare, plain

_ASKS_FOR_AMOUNT = re.compile(
    r"\bhow (?:much|many|long|far|old|tall|high|fast|heavy)\b|\b(?:round(?:ed)?|decimals?|nearest)\b"
    r"|多少钱|いくら|얼마",
    re.IGNORECASE,
)
_ASKS_FOR_LABEL = re.compile(
    r"\b(?:versions?|releases?|firmware|sections?|chapters?|clause|paragraph|verse|zip|post(?:al|code)"
    r"|code|pin|id|identifier|sku|isbn|phone|extension"
    r"|(?:account|order|serial|part|room|flight|tracking) number)\b"
    r"|版本|邮编|バージョン|番号|버전|번호",
    re.IGNORECASE,
)
_SPEAKS_OF_AMOUNTS = re.compile(
    r"\b(?:price|costs?|total|sum|average|mean|amount|balance|fee|dollars?|euros?|calculate|compute|solve"
    r"|probability|ratio|rate|remainder|number of|value of|find|half|plus|minus|times|divided)\b"
    r"|[$€£¥₹%]|\d ?[+*/\u00d7÷=^] ?\d|\d [-x] \d",
    re.IGNORECASE,
)
# A percentage that the question only gives, as in "20% off", does not ask for one.
_ASKS_FOR_PERCENT = re.compile(
    r"(?<!\d)(?<!\d )(?:%|per ?cent|pro[zc]ent|pour ?cent|por ?c(?:ien|en)t)"
    r"|\b(?:probability|chances?|likel\w+|rate|share|proportion)\b|процент|百分|率|パーセント|퍼센트",
    re.IGNORECASE,
)
_AFTER_A_NUMBER = re.compile(r"\d ?([^\W\d_]{1,5})\b")
# Symbols in which the case of a letter is part of the meaning: milli and mega, bit and byte.
_CASED_UNIT = re.compile(
    r"[mMpP](?:Wh?|V|Ah?|J|N|Pa|Hz|Ω|Sv|Gy|Bq|eV)|[mnμ][mM]|Mm|m[sS]|Ms|(?:[KMGTP]i?[bB]|kB)(?:ps)?"
)


@dataclass(frozen=True, slots=True)
class Difference:
    reason: str
    # False if the two may also be the same answer.
    is_certain: bool


def difference(given: str, expected: str, question: str) -> Difference | None:
    """What tells apart two answers that are equal as numbers, or but for letter case."""
    return (
        _in_units(plain(given), plain(expected))
        or _in_zeros(bare(given), bare(expected), question)
        or _in_percent(given, expected, question)
    )


def _in_units(given: str, expected: str) -> Difference | None:
    for unit, wanted in zip(_AFTER_A_NUMBER.findall(given), _AFTER_A_NUMBER.findall(expected), strict=False):
        is_other_case = unit.casefold() == wanted.casefold() and unit.lstrip("kK") != wanted.lstrip("kK")
        if is_other_case and unit in ("m", "M"):
            return Difference(
                "The units m and M may both be millions, or be metres and moles a litre.", False
            )
        if not is_other_case or not _CASED_UNIT.fullmatch(wanted):
            continue
        if _CASED_UNIT.fullmatch(unit):
            return Difference(f"Its unit {unit} is not the expected {wanted}.", True)
        if unit[0] != wanted[0] and _CASED_UNIT.fullmatch(other := unit[0] + wanted[1:]) and unit.islower():
            return Difference(f"Its unit {unit} may be {other} or the expected {wanted}.", False)
    return None


def _in_zeros(given: str, expected: str, question: str) -> Difference | None:
    """A zero that a number can do without is part of a code or a version."""
    # A unit, which is short or a plural, shows an amount. Any other word says nothing.
    number = re.fullmatch(r"([\d.,]+)(?: \w{3,}[^\Ws])?", given)
    if number is None or number[1] == expected:
        return None
    given = number[1]
    decimals = [re.fullmatch(r"\d+\.(\d*[1-9]0*)", text) for text in (given, expected)]
    if re.fullmatch(r"0\d+", expected):
        kind, is_usual_amount = "code", False
    elif decimals[0] and decimals[1] and decimals[0][1] != decimals[1][1]:
        # Few versions count as far as 3.50 or 3.100, and many amounts are written so.
        longer = max(given, expected, key=len)
        kind, is_usual_amount = "version", not re.fullmatch(r"\d{1,2}\.[1-4]0", longer)
    else:
        return None
    if _ASKS_FOR_AMOUNT.search(question):
        return None
    if _ASKS_FOR_LABEL.search(question):
        return Difference(f"As a {kind}, {given} is not the expected {expected}.", True)
    if is_usual_amount or _SPEAKS_OF_AMOUNTS.search(question):
        return None
    reason = (
        f"{given} equals {expected} as an amount but not as a {kind}, and the question does not say which."
    )
    return Difference(reason, False)


def _in_percent(given: str, expected: str, question: str) -> Difference | None:
    stated, wanted = read_quantity(given), read_quantity(expected)
    if not stated or not wanted or stated.unit != "%" or wanted.unit or stated.value != wanted.value:
        return None
    if not stated.value or _ASKS_FOR_PERCENT.search(question):
        return None
    return Difference(
        f"It is a percentage, and neither the question nor {expected} shows that one is meant.", False
    )
