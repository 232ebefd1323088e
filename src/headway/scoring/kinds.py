"""The kinds of expected answer. Each reads a value of its own kind from the start of what was stated."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase
from typing import Protocol

from headway.scoring.dates import read_dates
from headway.scoring.numbers import Quantity, numbers_in, read_quantity, sole_quantity
from headway.scoring.remarks import cuts, next_candidate, without_lead_in
from headway.scoring.text import bare, has_words, plain, same_text

_LABEL = re.compile(
    r"""["']?(?:[(\[]\ ?(?P<enclosed>[A-Za-z])\ ?[)\]]
    |(?P<letter>[A-Za-z])["']?
        (?:[).:](?=\ |$)|(?=[,;!?/]|$|\ (?:[-(&/]|(?:or|and|because|since|is\ (?:correct|right))\b))))""",
    re.VERBOSE,
)
_ANOTHER_LABEL = re.compile(r"(?<!\w)\(?([A-Z])\)|(?:[,;] |\band |^)([A-Z])[.:] ")
_YES_OR_NO = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_SENTENCE = re.compile(r"\b(?:i|i'm|is|are|was|were|cannot|sorry)\b|n't\b", re.IGNORECASE)
_NO_CANDIDATE = re.compile(
    r"\b(?:let|let's|i|me|we|you|is|are|was|not|check|right|correct|yes|so|sure)\b|ly$"
)
_PLEASANTRY = re.compile(r"(?:done|thanks?|thank you|final|yes|sure|correct|ok|okay|qed|easy|\w+ly)")


@dataclass(frozen=True, slots=True)
class Reading:
    answer: str
    is_right: bool
    remark: str = ""
    # Why it cannot be compared, if it cannot.
    doubt: str = ""


class Kind(Protocol):
    name: str

    def read(self, text: str, marked: bool) -> Reading | None:
        """`text` is plain. None if it does not begin with a value of this kind."""

    def is_other(self, candidate: str, answer: str) -> bool:
        """Whether a few words that follow a doubt are a value, and not the same one as `answer`."""

    def is_listed(self, remark: str, answer: str) -> bool:
        """Whether another value follows at once, as in a list of guesses."""

    def named_in(self, sentence: str, answer: str) -> list[str]:
        """The values that a sentence names, in order, as far as they can be told from other words."""


@lru_cache(maxsize=1024)
def kind_of(expected: str, choices: tuple[str, ...] = ()) -> Kind:
    text = plain(expected)
    if label := re.fullmatch(r"\(([A-Za-z])\)(?: (?![-+*/=^])(.+))?|([A-Z])(?:\.?|\)(?: (.+))?)", text):
        return Choice((label[1] or label[3]).upper(), choices, label[2] or label[4])
    if read_dates(text):
        return Date(text)
    if quantity := read_quantity(text):
        return Number(quantity)
    return YesOrNo(text) if bare(text) in _YES_OR_NO else Text(text)


class Text:
    name = "text"

    def __init__(self, expected: str) -> None:
        self._expected = expected

    def read(self, text: str, marked: bool) -> Reading | None:
        for start in (text, without_lead_in(text)):
            for answer, remark in reversed(list(cuts(start))):
                if same_text(answer, self._expected):
                    return Reading(answer, True, remark)
        return self._wrong(without_lead_in(text), marked)

    def is_other(self, candidate: str, answer: str) -> bool:
        is_short = len(candidate.split()) <= len(answer.split()) + 2
        same_sort = has_words(candidate) == has_words(answer)
        return (
            is_short
            and same_sort
            and not _NO_CANDIDATE.search(bare(candidate))
            and not same_text(candidate, answer)
        )

    def is_listed(self, remark: str, answer: str) -> bool:
        following = next_candidate(remark)
        is_name = remark.startswith(". ") and following.istitle() and len(following.split()) <= 2
        return is_name and not _PLEASANTRY.fullmatch(bare(following)) and self.is_other(following, answer)

    def named_in(self, sentence: str, answer: str) -> list[str]:
        return _mentions(sentence, answer)

    def _wrong(self, text: str, marked: bool) -> Reading | None:
        """With no marker, a sentence is no answer: the right one may well be somewhere in it."""
        answer, remark = next(cuts(text))
        is_short = len(text.split()) <= len(self._expected.split()) + 3
        if marked or (is_short and not _SENTENCE.search(text)) or _share_most_words(text, self._expected):
            return Reading(answer if marked and len(answer) > 3 else text, False, remark)
        return None


class YesOrNo(Text):
    name = "yes or no"

    def read(self, text: str, marked: bool) -> Reading | None:
        found = re.match(r"(?i)(yes|no|true|false)(?=[,;:] | or | and |/)", without_lead_in(text))
        if found:
            return Reading(found[1], same_text(found[1], self._expected), found.string[found.end() :])
        return super().read(text, marked)

    def is_other(self, candidate: str, answer: str) -> bool:
        return bare(candidate) == _YES_OR_NO.get(bare(answer))

    def is_listed(self, remark: str, answer: str) -> bool:
        return self.is_other(next_candidate(remark), answer)

    def named_in(self, sentence: str, answer: str) -> list[str]:
        return re.findall(r"(?i)\b(?:yes|no|true|false)\b(?! (?!is\b)\w)", sentence)


class Choice:
    name = "choice"

    def __init__(self, letter: str, choices: Sequence[str], own_text: str | None) -> None:
        self._letter = letter
        self._texts = dict(zip(ascii_uppercase, choices, strict=False))
        if own_text and not choices:
            self._texts[letter] = own_text

    def read(self, text: str, marked: bool) -> Reading | None:
        text = without_lead_in(text)
        label = _LABEL.match(text)
        # Among the choices H, O and N, "O" is the text of one, since none has that letter.
        if label and (label["enclosed"] or label["letter"]).upper() not in self._texts:
            label = None if self._named_by(text) else label
        # "A. Lincoln" may be the text of another choice.
        named = self._named_by(text) if label is None or label.end() < len(text.rstrip(".")) else None
        if named and (label is None or same_text(text, self._texts[named[0]])):
            return Reading(named[0], named[0] == self._letter, named[1])
        if label is None:
            return None
        letter, remark = (label["enclosed"] or label["letter"]).upper(), text[label.end() :]
        # The choice's own text may hold letters, as "Both A and C" does.
        own = plain(self._texts.get(letter, ""))
        if own and remark.lstrip(" -:(").casefold().startswith(own.casefold()):
            remark = remark.lstrip(" -:(")[len(own) :]
        return Reading(letter, letter == self._letter, remark)

    def is_other(self, candidate: str, answer: str) -> bool:
        reading = self.read(candidate, True)
        return reading is not None and reading.answer != answer and candidate != "i"

    def is_listed(self, remark: str, answer: str) -> bool:
        own_sentence = re.split(r"(?i)\b(?:because|since|not|while|whereas|as|is|are)\b|\. ", remark)[0]
        labels = {one[1] or one[2] for one in _ANOTHER_LABEL.finditer(own_sentence + " ")}
        return bool(labels - {answer}) or self.is_other(next_candidate(remark), answer)

    def named_in(self, sentence: str, answer: str) -> list[str]:
        # "I" and "A" are also words.
        letters = re.findall(r"(?<![\w'])(?!I[ ']|A (?!is\b)[a-z])[A-Z](?![\w'])", sentence)
        return letters or [letter for letter, own in self._texts.items() if _mentions(sentence, own)]

    def _named_by(self, text: str) -> tuple[str, str] | None:
        for answer, remark in reversed(list(cuts(text))):
            letters = [letter for letter, own in self._texts.items() if same_text(answer, own)]
            if letters:
                return self._letter if self._letter in letters else letters[0], remark
        return None


class Number:
    name = "number"

    def __init__(self, expected: Quantity) -> None:
        self._expected = expected

    def read(self, text: str, marked: bool) -> Reading | None:
        text = without_lead_in(text)
        first, remark = next(cuts(text))
        if listed := re.match(r"(.*?\S)((?:[,;]| or| and) .*)", text, re.IGNORECASE):
            first, remark = (
                (listed[1], listed[2])
                if read_quantity(listed[1]) and not read_quantity(first)
                else (first, remark)
            )
        if not re.search(r"(?i)\b(?:or|and|not|if)\b|, |[!<>]=", first):
            first = re.split("[=\u2248]", first)[-1].strip()
        if quantity := read_quantity(first):
            # With no marker, a number that opens a reply may be only the first of its working.
            is_working = not marked and re.match(r"[.!] .*\d", remark) and len(remark.split()) > 6
            return None if is_working else Reading(first, quantity.answers(self._expected), remark)
        sentence, *later = re.split(r"(?<=[.!]) ", text, maxsplit=1)
        for part, remark in ((sentence, " ".join([".", *later])), next(cuts(text))):
            if (marked or not later) and (sole := sole_quantity(part)):
                return Reading(_with_unit(*sole, part), sole[1].answers(self._expected), remark)
        return None

    def is_other(self, candidate: str, answer: str) -> bool:
        other, own = read_quantity(without_lead_in(candidate).rpartition("=")[2]), read_quantity(answer)
        return other is not None and (own is None or not other.has_value_of(own))

    def is_listed(self, remark: str, answer: str) -> bool:
        following = next_candidate(remark)
        scales = re.fullmatch(r"(?i)(?:in )?(?:hundred|thousand|\w+illion)s?\)?", following) is not None
        negates = re.match(r"(?i) \((?:negative|minus)\)", remark) is not None and "-" not in answer
        return scales or negates or ("=" not in following and self.is_other(following, answer))

    def named_in(self, sentence: str, answer: str) -> list[str]:
        return numbers_in(sentence)


class Date:
    name = "date"

    def __init__(self, expected: str) -> None:
        self._dates = read_dates(expected)

    def read(self, text: str, marked: bool) -> Reading | None:
        text = without_lead_in(text)
        ends = [
            (text[: one.start()], text[one.start() :]) for one in re.finditer(r"[,;]? or |(?<=\d{4}), ", text)
        ]
        for answer, remark in (*cuts(text), *ends[:2]):
            if dates := read_dates(answer):
                unclear = (
                    dates != self._dates and len(dates) != len(self._dates) and set(dates) & set(self._dates)
                )
                doubt = "One of the dates does not show which of its numbers is the month." if unclear else ""
                return Reading(answer, dates == self._dates, remark, doubt)
        return None

    def is_other(self, candidate: str, answer: str) -> bool:
        return any(map(str.isdigit, candidate)) and read_dates(candidate) != read_dates(answer)

    def is_listed(self, remark: str, answer: str) -> bool:
        return remark.startswith(", ") and self.is_other(remark[2:], answer)

    def named_in(self, sentence: str, answer: str) -> list[str]:
        return _mentions(sentence, answer)


def _with_unit(number: str, quantity: Quantity, sentence: str) -> str:
    """The number as the sentence has it, where its unit or that unit's letter case may matter."""
    unit = "(?:%|per ?cent)" if quantity.unit == "%" else "[kmgtp][a-z]{1,2}"
    written = re.search(rf"{re.escape(number)}(?: ?{unit}(?!\w))?", sentence, re.IGNORECASE)
    return written[0] if written and quantity.unit and read_quantity(written[0]) else number


def _mentions(sentence: str, text: str) -> list[str]:
    """The text must stand alone: "it is the Blue Nile" does not name the Nile."""
    lead = r"(?:^\W*|[,:] |\b(?:is|it's|be|still|indeed|with|remains) )(?:the )?"
    is_there = re.search(rf"{lead}{re.escape(bare(text))}(?=[.,;!]|$| is\b)", sentence, re.IGNORECASE)
    return [text] if is_there else []


def _share_most_words(text: str, expected: str) -> bool:
    """As a long list does with a wrong ordering of it."""
    given, wanted = set(bare(text).split()), set(bare(expected).split())
    return len(given & wanted) * 2 > len(given | wanted) or not has_words(text)
