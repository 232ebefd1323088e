"""Mark a reply against the answers that are expected."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from headway.core.text import excerpt
from headway.scoring.dates import date_of_serial
from headway.scoring.kinds import Choice, Kind, Number, Reading, kind_of
from headway.scoring.numbers import numbers_in, sole_quantity
from headway.scoring.remarks import as_sentences, hedges, own_sentence
from headway.scoring.retractions import takes_back
from headway.scoring.scripts import is_unspaced, literal_pattern_of
from headway.scoring.spellings import difference
from headway.scoring.statements import Statement, last_statement, said_in
from headway.scoring.text import bare, plain, same_text, sentences

Verdict = Literal["right", "hedged", "wrong", "unreadable"]
# With several expected answers, the first of these that any of them gives.
_ORDER: tuple[Verdict, ...] = ("right", "hedged", "wrong", "unreadable")
_LONGEST_COMPARED = 20_000
_SHOWN = 80
_OR = re.compile(r"\S or \S", re.IGNORECASE)

_NUMBERED_STEPS = re.compile(r"[\s*_]*1[.)][*_]* +\S.*?\n[\s*_]{0,8}2[.)][*_]* ", re.DOTALL)
_FOLLOWS = re.compile(r"\b(?:so|therefore|thus|hence|then|leaving|giving|making)\b.*", re.IGNORECASE)
_LABELLED = re.compile(r"(?:^|[.,] )[^\W\d][^:\d]{1,40}:(?: |(?![/\\:]))\S")
_FOREIGN_YES_OR_NO = re.compile(
    r"(?:ja|nein|nee|oui|non|s[ií]|sì|sim|não|да|нет|是的?|对|不是?|否|はい|いいえ|네|예|아니[요오]|ใช่|ไม่ใช่)(?:,|$)"
)
_WORD = re.compile(r"(?<!\S)[^\W\d]{2,}(?= |[.,!]|$)")
_ASIDE = re.compile(
    r" \((?P<enclosed>[^()]*)| -+ (?P<dashed>[^.!?]*)|, (?P<pointed>the (?:one|other)\b[^.!?]*)",
    re.IGNORECASE,
)
# These give a reason, a source or a degree of belief.
_ONLY_COMMENTS = re.compile(
    r"(?:because|since|as (?:it|the|this|shown|stated|we|of|per)|given that|see|sources?|per|according to"
    r"|based on|confiden\w+|final answer|i (?:think|believe|am|checked)|i'm|rather than|also (?:known|called)"
    r"|a\.?k\.?a|i\.e)\b|(?:of course|obviously|definitely|probably|confirmed|verified|correct|final|\d+%)$"
)
_CLAUSE = re.compile(r"\b(?:is|are|was|were|has|have|had|it|it's|that's|they|we|you)\b")
_SMALL_WORDS = frozenset(("the", "a", "an", "of", "in", "its", "s", "city"))


@dataclass(frozen=True, slots=True)
class Mark:
    verdict: Verdict
    # The answer that was found in the reply.
    answer: str | None
    reason: str
    # It rests on what algebra ignores, such as a unit, so algebra may not overrule it.
    is_final: bool = False


NOTHING_SAID = Mark("unreadable", None, "The reply is empty.")


def mark_reply(reply: str, expected: Sequence[str], choices: Sequence[str] = (), question: str = "") -> Mark:
    """Any one of `expected` is right. With `choices`, those are letters, of which A is the first choice.

    The question settles what the answers alone cannot, such as whether 3.10 is an amount or a version.
    """
    said = said_in(reply)
    # An expected answer may itself look like a marker, a hedge or markdown.
    for one in expected:
        is_same = len(said) <= max(2 * len(one), _LONGEST_COMPARED) and same_text(said, one)
        if is_same and not difference(said, one, question):
            return Mark("right", said, f"It is the expected {shown(one)}.")
    statement = last_statement(reply)
    if statement is None:
        return NOTHING_SAID
    marks = [_mark(statement, one, kind_of(one, tuple(choices)), expected, question) for one in expected]
    for day in filter(None, map(date_of_serial, expected)):
        as_date = _mark(statement, str(day), kind_of(str(day)), expected, question)
        marks += [as_date] if as_date.verdict == "right" else []
    best = min(marks, key=lambda mark: _ORDER.index(mark.verdict))
    if best.verdict == "wrong" and len(expected) > 1 and not best.is_final:
        return Mark("wrong", best.answer, f"It is none of the {len(expected)} expected answers.")
    return best


def shown(text: str) -> str:
    return f'"{excerpt(text, _SHOWN)}"'


def hedged(answer: str) -> Mark:
    return Mark("hedged", answer, "It offers more than one answer, or takes its answer back.")


def _mark(statement: Statement, expected: str, kind: Kind, accepted: Sequence[str], question: str) -> Mark:
    if "\n" in expected and same_text(statement.text + statement.after, expected):
        return Mark("right", statement.text + statement.after, f"It is the expected {shown(expected)}.")
    text = plain(statement.text) if statement.marked else as_sentences(statement.text[:_LONGEST_COMPARED])
    if statement.disowned:
        return Mark(
            "unreadable", None, "It denies an answer, or only reports one, and states none of its own."
        )
    reading = kind.read(text, statement.marked)
    if reading is None:
        # Algebra may yet read it, so a retraction is looked for here too.
        if statement.marked and takes_back(text, _all_after("", statement), kind):
            return hedged(excerpt(text))
        return _without_value(statement, text, expected, kind)
    if statement.alternative or _is_hedged(reading, statement, kind):
        return hedged(excerpt(text))
    answer = reading.answer.removesuffix(".") or reading.answer
    if isinstance(kind, Number) and _opens_the_working(reading, statement, kind):
        return Mark("unreadable", None, f"{shown(answer)} may only open its working, which states no answer.")
    if reading.doubt:
        return Mark("unreadable", answer, reading.doubt)
    if reading.is_right:
        if not isinstance(kind, Choice) and (differs := difference(answer, expected, question)):
            return Mark(
                "wrong" if differs.is_certain else "unreadable", answer, differs.reason, is_final=True
            )
        if kind.name == "text" and (aside := doubtful_aside(answer, reading.remark, accepted, question)):
            reason = (
                f"It adds {shown(aside)} to {shown(answer)}, which may or may not make it another answer."
            )
            return Mark("unreadable", excerpt(text), reason)
        return Mark("right", answer, f"As {_a(kind)}, it equals the expected {shown(expected)}.")
    if _OR.search(reading.answer) and not _OR.search(expected):
        return hedged(reading.answer)
    if kind.name in ("text", "yes or no") and _may_hide_the_answer(statement, text, expected):
        return _not_understood(text)
    is_foreign = statement.is_foreign or (kind.name == "yes or no" and _FOREIGN_YES_OR_NO.match(bare(text)))
    if is_foreign and _may_be_translated(answer, expected, kind):
        return _not_understood(text)
    return Mark("wrong", answer, f"As {_a(kind)}, it differs from the expected {shown(expected)}.")


def _is_hedged(reading: Reading, statement: Statement, kind: Kind) -> bool:
    # A line after the answer is another guess only if it says no more than that.
    next_line = plain(statement.after.strip().partition("\n")[0])
    is_guess = kind.name != "text" and len(next_line.split()) <= 2
    if kind.is_listed(f"{reading.remark}. {next_line}" if is_guess else reading.remark, reading.answer):
        return True
    answer, remark = reading.answer, _all_after(reading.remark, statement)

    def is_same(candidate: str) -> bool:
        again = kind.read(candidate, True)
        return same_text(candidate, answer) or (again is not None and again.is_right and reading.is_right)

    return hedges(remark, lambda one: kind.is_other(one, answer), is_same) or takes_back(answer, remark, kind)


def _all_after(remark: str, statement: Statement) -> str:
    return as_sentences((remark + statement.after)[:_LONGEST_COMPARED])


def _opens_the_working(reading: Reading, statement: Statement, kind: Number) -> bool:
    """It numbers a step, or the reply goes on from it to another number."""
    if _NUMBERED_STEPS.match(statement.text + statement.after):
        return True
    # After a stated answer, "which" begins a reason. With no statement, it may begin the next step.
    remark = reading.remark if statement.marked else re.sub(r"which (?!is\b)", "then ", reading.remark)
    follows = _FOLLOWS.search(own_sentence(remark))
    numbers = numbers_in(follows[0]) if follows else []
    if not numbers and (statement.may_be_heading or not statement.marked):
        last = sentences(_all_after(reading.remark, statement).rstrip(". "))[-1]
        # A reason or a note, such as "Confidence: 90%", is no result.
        is_result = statement.after.strip() and own_sentence(last) == last and ":" not in last
        sole = sole_quantity(last) if is_result and not last.startswith("I ") else None
        numbers = [sole[0]] if sole else []
    return bool(numbers) and kind.is_other(numbers[-1], reading.answer)


def _without_value(statement: Statement, text: str, expected: str, kind: Kind) -> Mark:
    """A few words, such as "5abc", are an answer, though not of the kind. A sentence may hide a right one."""
    if len(text.split()) <= 12 and _OR.search(text):
        return hedged(text)
    if statement.is_foreign or is_unspaced(text) or _may_hide_the_answer(statement, text, expected):
        return _not_understood(text)
    if len(text.split()) <= 3 and not re.search(r"(?i)\b(?:i|sorry|not|no)\b|n't\b", text):
        return Mark("wrong", text, f"It is not {_a(kind)}, and {shown(expected)} is expected.")
    if statement.marked:
        return Mark("unreadable", None, f"What it states, {shown(text)}, cannot be read as {_a(kind)}.")
    return Mark("unreadable", None, 'It states no answer, as with "Answer:" or "the answer is".')


def _may_hide_the_answer(statement: Statement, text: str, expected: str) -> bool:
    """Words round the expected answer, or before a colon, may be a marker in any language."""
    if statement.marked and not statement.is_foreign and not is_unspaced(text):
        return False
    if not statement.marked and ":" not in expected and _LABELLED.search(text):
        return True
    found = re.search(literal_pattern_of(bare(expected) or expected), text, re.IGNORECASE)
    if found is None:
        return False
    before, after = text[: found.start()], text[found.end() :]
    if is_unspaced(before + after) or statement.is_foreign:
        return True
    is_list_or_denial = before.endswith(", ") or re.search(r"(?i)\bnot?\b", before)
    return not is_list_or_denial and bool(_WORD.search(before) or len(_WORD.findall(after)) > 1)


def _may_be_translated(answer: str, expected: str, kind: Kind) -> bool:
    """As "ja" is for yes, and 1.000 for a thousand."""
    if isinstance(kind, Number):
        return re.search(r"\d[.,]\d{3}\b|[^\W\d]", answer) is not None
    if kind.name == "yes or no":
        return not kind.is_other(answer, expected)
    return kind.name == "text" and answer.isascii() != expected.isascii()


def _not_understood(text: str) -> Mark:
    reason = f'{shown(text)} has words that may state the answer or change it. Ask for "Answer:" and no more.'
    return Mark("unreadable", None, reason)


def _a(kind: Kind) -> str:
    return kind.name if kind.name in ("text", "yes or no") else f"a {kind.name}"


def doubtful_aside(answer: str, remark: str, expected: Sequence[str], question: str) -> str | None:
    """Only knowledge of the world tells "Paris (Texas)" from "Paris (France)", unless the question does."""
    found = _ASIDE.match(remark)
    if found is None:
        return None
    aside = found[found.lastgroup or 0].strip()
    words = bare(aside)
    # "Not Lyon" rules out another name, but "not refunded" may speak of the answer itself.
    if re.match(r"[Nn]ot (?:the )?[A-Z][a-z]", aside) and answer[:1].isupper():
        return None
    if _ONLY_COMMENTS.match(words) or (found["dashed"] and _CLAUSE.search(words)):
        return None
    initials = "".join(word[0] for word in answer.split() if word[0].isupper())
    if any(same_text(aside, spelling) for spelling in (*expected, initials) if spelling):
        return None
    # A question that names the answer may name its rivals too.
    asked = question.casefold()
    if bare(answer) not in asked and all(
        re.search(literal_pattern_of(word), asked) for word in set(re.findall(r"\w+", words)) - _SMALL_WORDS
    ):
        return None
    return aside
