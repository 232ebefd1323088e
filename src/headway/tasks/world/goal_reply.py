"""The conditions in a model's restatement of a goal, held against the goal's own words."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from headway.core.errors import UsageError
from headway.tasks.world.conditions import of_kind, read_condition
from headway.tasks.world.level import Condition, Level, Requirement

# What a model writes when it means a form.
_NEAR_FORMS = {
    r"\b(?:is|has been)( not)? (?:unlocked|opened)\b": r"is\1 open",
    r"\bis (?:locked|shut)\b": "is closed",
    r"\bhas( not)? been touched\b": r"is\1 touched",
    r"\bis untouched\b": "is not touched",
    r"\bis( not)? (?:at|by|near|next to|on(?= \w*plate))\b": r"is\1 beside",
    r"\b(\w+) is( not)? (?:with|held by|carried by) (\w+)$": r"\3 has\2 \1",
    r"\bhas (?:not|no) (?!told|traded)": "does not have ",
    r"\bhas traded (?:for )?\w+$": "has traded",
    r"\bhas said (\w+) to (\w+)": r"has told \2 \1",
    r"\bhas (?:spoken|talked) (?:to|with)\b": "has told",
    r"\b(told \w+) (?:(?:any|some)thing|(?:a )?message)\b": r"\1",
    r"\b(?:nobody|no one) has\b": "not anyone has",
    r"\b(?:somebody|someone)\b": "anyone",
}


def conditions_in(reply: str, goal: str, level: Level) -> tuple[Requirement, ...]:
    """Empty if any line is no condition, or the lines cannot be what the goal says."""
    goal = goal.lower()
    lines = re.findall(r"^\s*(?:[-*•]|\d+\.) +(.+)", reply, re.MULTILINE) or reply.strip().splitlines()
    forms = [_with_password(part, level) for line in lines for part in _in_form(line).split(" and ")]
    if _lost_the_choice(lines, goal):
        forms = [" or ".join(forms)] if len(forms) == 2 and " and " not in goal else []
    if any(_says_another_word(form, goal, level) for form in forms):
        return ()
    try:
        read = tuple(dict.fromkeys(read_condition(form, level) for form in forms))
    except UsageError:
        return ()
    return tuple(one for at, one in enumerate(read) if not _is_undone(one, read[at + 1 :], level))


def _in_form(line: str) -> str:
    line = re.split("[=:]", line)[-1].strip("`* ").lower()
    for near, form in _NEAR_FORMS.items():
        line = re.sub(near, form, line)
    return line


def _with_password(form: str, level: Level) -> str:
    doors = [name for name in of_kind(level, "door") if level.things[name].word]
    return re.sub(r"(told \w+) password\b", rf"\1 {doors[0]}", form) if len(doors) == 1 else form


def _lost_the_choice(lines: list[str], goal: str) -> bool:
    """Whether the lines require both sides of an "or". Denied, as in "not this or that", they rightly do."""
    before, _, after = goal.partition(" or ")
    if not after or any(re.search(r"\b(?:or|not|closed)\b", _in_form(line)) for line in lines):
        return False
    quotes = [_words(line.rpartition("=")[0]) for line in lines]
    sides = [len(quote & _words(after)) - len(quote & _words(before)) for quote in quotes]
    return any(first < 0 < second for first, second in pairwise(sides))


def _is_undone(one: Requirement, later: Sequence[Requirement], level: Level) -> bool:
    """In "pick it up and sell it", having it is a step on the way, and does not hold at the end."""
    if not isinstance(one, Condition) or one.verb != "has":
        return False
    return any(
        isinstance(other, Condition)
        and other.verb == "has traded"
        and level.things[other.subject].needs == one.target
        for other in later
    )


def _says_another_word(form: str, goal: str, level: Level) -> bool:
    known = {*_words(goal), *of_kind(level, "door"), "or"}
    return any(not {word, word.removesuffix("s")} & known for word in re.findall(r"\btold \w+ (\w+)", form))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
