"""The conditions in a model's restatement of a goal, held against the goal's own words."""

from __future__ import annotations

import re
from collections.abc import Sequence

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
_ANYONE = re.compile(r"\b(?:(?:some|any)(?:one|body)|one of)\b")
_CHOICE = re.compile(r"\b(?:or|either|any|whoever|whichever)\b")


def conditions_in(reply: str, goal: str, level: Level) -> tuple[Requirement, ...]:
    """Empty if any line is no condition, or the lines cannot be what the goal says."""
    goal = goal.lower()
    lines = re.findall(r"^\s*(?:[-*•]|\d+\.) +(.+)", reply, re.MULTILINE) or reply.strip().splitlines()
    forms = [part for line in lines for part in _in_form(line).split(" and ")]
    forms = [_with_password(_with_anyone(form, goal, level), level) for form in forms]
    if _lost_the_choice(forms, goal):
        forms = [" or ".join(forms)] if len(forms) == 2 and " and " not in goal else []
    if _made_up_a_choice(forms, goal) or any(_says_another_word(form, goal, level) for form in forms):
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


def _with_anyone(form: str, goal: str, level: Level) -> str:
    """For "somebody", a model tends to pick the first character."""
    who, _, rest = form.partition(" ")
    is_picked = who in level.actors and who not in re.findall(r"\w+", goal) and _ANYONE.search(goal)
    return f"anyone {rest}" if is_picked and not re.search(r"\b(?:told|or|not)\b", rest) else form


def _with_password(form: str, level: Level) -> str:
    doors = [name for name in of_kind(level, "door") if level.things[name].word]
    return re.sub(r"(told \w+) password\b", rf"\1 {doors[0]}", form) if len(doors) == 1 else form


def _lost_the_choice(forms: list[str], goal: str) -> bool:
    """With a denial or "anyone", an "or" of the goal may rightly leave no trace."""
    return " or " in goal and bool(forms[1:]) and not re.search(r"\b(?:or|not|closed)\b", " ".join(forms))


def _made_up_a_choice(forms: list[str], goal: str) -> bool:
    return any(" or " in form for form in forms) and not (_CHOICE.search(goal) or _ANYONE.search(goal))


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
    known = {*re.findall(r"\w+", goal), *of_kind(level, "door"), "or"}
    return any(word not in known for word in re.findall(r"\btold \w+ (\w+)", form))
