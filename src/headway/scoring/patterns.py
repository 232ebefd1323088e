"""Mark a reply by a regular expression, or by whether it contains an expected text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from headway.core.errors import UsageError
from headway.core.patterns import is_found
from headway.scoring.marks import NOTHING_SAID, Mark, mark_reply, shown
from headway.scoring.scripts import in_usual_forms, literal_pattern_of
from headway.scoring.spellings import difference
from headway.scoring.statements import last_statement, said_in
from headway.scoring.text import without_markdown

_DENIED = re.compile(
    r"(?:(?:\bnot|n't|\beither|\d,? or) (?:be |an? |the )?|不是|不在|并非|没有|\d或者?|ไม่ใช่)\W{0,2}$",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"(?<=\d)(?:,? or |或者?)\W?\d|\w?(?:では|じゃ)(?:な|ありません)|\w?[이가] 아[니닙]", re.IGNORECASE
)
_ASIDE = re.compile(r" ?\([^()]{1,200}\)")


def compiled_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern, re.IGNORECASE)
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"The pattern is not a regular expression: {error}.") from None


def literal_pattern(texts: Sequence[str]) -> re.Pattern[str]:
    """Any of these texts, but not inside a longer word or number. It is for text in its usual forms."""
    spellings = (in_usual_forms(text).strip() for text in texts)
    return re.compile("|".join(map(literal_pattern_of, spellings)), re.IGNORECASE)


def has_literal(text: str, wanted: str) -> bool:
    return is_found(literal_pattern([wanted]), in_usual_forms(text))


def is_stated_in(message: str, answers: Sequence[str], question: str = "") -> bool:
    """As whole words anywhere in a message, unless denied there, qualified or offered as one of several."""
    # Any message may have a yes or a no in passing.
    literals = [one for one in answers if one.casefold() not in ("yes", "no", "true", "false")]
    text = in_usual_forms(without_markdown(said_in(message)))
    return bool(literals) and any(
        not _DENIED.search(text[max(found.start() - 24, 0) : found.start()])
        and not _DENIED_AFTER.match(text, found.end())
        and not _has_other_unit(found[0], literals)
        and not _is_qualified(found, literals, question)
        for found in literal_pattern(literals).finditer(text)
    )


def _has_other_unit(words: str, literals: Sequence[str]) -> bool:
    """The search ignores letter case, which tells 5 MW from 5 mW."""
    alike = [literal for literal in literals if literal.casefold() == words.casefold()]
    return bool(alike) and all(difference(words, literal, "") for literal in alike)


def _is_qualified(found: re.Match[str], literals: Sequence[str], question: str) -> bool:
    """An aside may take an answer back, or make a name another one. After other words it only adds detail."""
    aside = _ASIDE.match(found.string, found.end())
    if aside is None:
        return False
    verdict = mark_reply(f"Answer: {found[0]} {aside[0].strip()}", literals, question=question).verdict
    is_name = all(literal[:1].isupper() for literal in literals) and found[0][:1].isupper()
    return verdict == "hedged" or (verdict == "unreadable" and is_name)


def mark_by_pattern(reply: str, pattern: re.Pattern[str], literals: Sequence[str] = ()) -> Mark:
    """What comes before a stated answer is not searched. `literals` are the texts that the pattern spells."""
    statement = last_statement(reply)
    if statement is None:
        return NOTHING_SAID
    if literals and (by_value := mark_reply(reply, literals)).verdict in ("right", "hedged"):
        return by_value
    answer = without_markdown(statement.text) if statement.marked else said_in(reply)
    texts = [answer] if literals or not statement.marked else [answer, statement.onward]
    what = " or ".join(map(shown, literals)) or f"a match of {shown(pattern.pattern)}"
    spellings = {found[0] for found in pattern.finditer(in_usual_forms(answer))} if literals else ()
    if spellings and all(_has_other_unit(words, literals) for words in spellings):
        return Mark("wrong", answer, f"It has {what} only with another unit.")
    if any(is_found(pattern, text) or is_found(pattern, in_usual_forms(text)) for text in texts):
        return Mark("right", answer, f"It contains {what}.")
    return Mark("wrong", answer, f"It does not contain {what}.")
