"""Mark a reply against the answers that are expected."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from headway.core.text import excerpt
from headway.scoring.kinds import Kind, Number, Reading, kind_of
from headway.scoring.numbers import numbers_in, sole_quantity
from headway.scoring.remarks import as_sentences, hedges, own_sentence
from headway.scoring.retractions import takes_back
from headway.scoring.statements import Statement, last_statement, said_in
from headway.scoring.text import plain, same_text, sentences

Verdict = Literal["right", "hedged", "wrong", "unreadable"]
# With several expected answers, the first of these that any of them gives.
_ORDER: tuple[Verdict, ...] = ("right", "hedged", "wrong", "unreadable")
_LONGEST_COMPARED = 20_000
_SHOWN = 80
_OR = re.compile(r"\S or \S", re.IGNORECASE)

_NUMBERED_STEPS = re.compile(r"[\s*_]*1[.)][*_]* +\S.*?\n[\s*_]{0,8}2[.)][*_]* ", re.DOTALL)
_FOLLOWS = re.compile(r"\b(?:so|therefore|thus|hence|then|leaving|giving|making)\b.*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Mark:
    verdict: Verdict
    # The answer that was found in the reply.
    answer: str | None
    reason: str


NOTHING_SAID = Mark("unreadable", None, "The reply is empty.")


def mark_reply(reply: str, expected: Sequence[str], choices: Sequence[str] = ()) -> Mark:
    """Any one of `expected` is right. With `choices`, those are letters, of which A is the first choice."""
    said = said_in(reply)
    # An expected answer may itself look like a marker, a hedge or markdown.
    for one in expected:
        if len(said) <= max(2 * len(one), _LONGEST_COMPARED) and same_text(said, one):
            return Mark("right", said, f"It is the expected {shown(one)}.")
    statement = last_statement(reply)
    if statement is None:
        return NOTHING_SAID
    marks = [_mark(statement, one, kind_of(one, tuple(choices))) for one in expected]
    best = min(marks, key=lambda mark: _ORDER.index(mark.verdict))
    if best.verdict == "wrong" and len(expected) > 1:
        return Mark("wrong", best.answer, f"It is none of the {len(expected)} expected answers.")
    return best


def shown(text: str) -> str:
    return f'"{excerpt(text, _SHOWN)}"'


def hedged(answer: str) -> Mark:
    return Mark("hedged", answer, "It offers more than one answer, or takes its answer back.")


def _mark(statement: Statement, expected: str, kind: Kind) -> Mark:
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
        return Mark("right", answer, f"As {_a(kind)}, it equals the expected {shown(expected)}.")
    if _OR.search(reading.answer) and not _OR.search(expected):
        return hedged(reading.answer)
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
    if len(text.split()) <= 3 and not re.search(r"(?i)\b(?:i|sorry|not|no)\b|n't\b", text):
        return Mark("wrong", text, f"It is not {_a(kind)}, and {shown(expected)} is expected.")
    if statement.marked:
        return Mark("unreadable", None, f"What it states, {shown(text)}, cannot be read as {_a(kind)}.")
    return Mark("unreadable", None, 'It states no answer, as with "Answer:" or "the answer is".')


def _a(kind: Kind) -> str:
    return kind.name if kind.name in ("text", "yes or no") else f"a {kind.name}"
