"""Compare as the scorer of GAIA's leaderboard does, so that scores are comparable with those there."""

from __future__ import annotations

import re
import string

from headway.scoring.marks import NOTHING_SAID, Mark, hedged, mark_reply, shown
from headway.scoring.statements import last_statement, said_in
from headway.scoring.text import without_markdown

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def mark_as_gaia(reply: str, expected: str) -> Mark:
    """The answer is found as for any task. What is found is then held to GAIA's stricter rule."""
    statement = last_statement(reply)
    if statement is None:
        return NOTHING_SAID
    answer = without_markdown(statement.text)
    # The full stop of a sentence that states the answer is no part of it.
    spellings = [statement.text, answer, answer.removesuffix(".") if statement.marked else said_in(reply)]
    usual = mark_reply(reply, [expected])
    if usual.verdict == "hedged" and (statement.after.strip() or statement.alternative or " or " in answer):
        return hedged(answer)
    for spelling in spellings:
        if matches(spelling, expected):
            return Mark(
                "right", spelling.strip(), f"By GAIA's rule, it equals the expected {shown(expected)}."
            )
    if usual.verdict == "unreadable":
        return usual
    return Mark("wrong", answer, f"By GAIA's rule, it differs from the expected {shown(expected)}.")


def matches(given: str, expected: str) -> bool:
    """As a number, as a list in order, or as text. Punctuation counts only in a list's items."""
    wanted = re.split("[,;]", expected)
    if len(wanted) > 1:
        parts = re.split("[,;]", given)
        return len(parts) == len(wanted) and all(map(_same_item, parts, wanted))
    if _number(expected) is not None:
        return _same_item(given, expected)
    return _squeezed(given).translate(_NO_PUNCTUATION) == _squeezed(expected).translate(_NO_PUNCTUATION)


def _same_item(given: str, expected: str) -> bool:
    if (number := _number(expected)) is not None:
        return _number(re.sub("[$%,]", "", given)) == number
    return _squeezed(given) == _squeezed(expected)


def _squeezed(text: str) -> str:
    return "".join(text.split()).lower()


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
