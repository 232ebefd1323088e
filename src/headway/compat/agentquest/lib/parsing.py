"""Find the action in a model's reply."""

from __future__ import annotations

import re

from headway.agents.replies import read_reply

_LABELS = "guess|letter|word|number|move|direction|command|plain ?text|(?:final )?answer"
_LABELLED = re.compile(rf"\b(?:{_LABELS})[*_ ]{{0,4}}:[*_\s]{{0,8}}(\S.*)", re.IGNORECASE)
_MARKED = re.compile(r"""(?<!\w)["'*`]([A-Za-z]+)(?:["'*`]|$)""")
_WRAPPING = " \t\r\n*_`\"'<>[]"


def stated_in(reply: str) -> str | None:
    """What follows `ACTION:`, or else the last label such as `Guess:`. With no label, the whole reply."""
    reading = read_reply(reply)
    labelled = _LABELLED.findall(reading.action or reading.kept)
    return (labelled[-1] if labelled else reading.action or reading.kept).strip(_WRAPPING) or None


def sole_match(pattern: str, reply: str) -> str | None:
    """The one word of this pattern in what was stated. Otherwise all of that, for the task to refuse."""
    stated = stated_in(reply)
    found = set(re.findall(rf"(?<![\w']){pattern}(?!\w|'\w)", (stated or "").lower()))
    return found.pop() if len(found) == 1 else stated


def sole_word(reply: str) -> str | None:
    """In a sentence, it must be the one in quotes or in bold."""
    stated = stated_in(reply)
    found = set(_MARKED.findall(stated or "")) or re.findall("[A-Za-z]+", stated or "")
    return found.pop().lower() if len(found) == 1 else stated


def sole_letter(reply: str) -> str | None:
    """In a sentence, "I" and "a" are words unless they end it."""
    stated = stated_in(reply)
    found = set(re.findall(r"\b(?<!\w')(?![IAa] \w)[A-Za-z]\b(?!'\w)", stated or ""))
    return found.pop().lower() if len(found) == 1 else stated
