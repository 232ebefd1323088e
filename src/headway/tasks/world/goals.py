"""Another goal for a level: written as conditions, or in words that a model restates as conditions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from headway.core.context import Context
from headway.core.errors import UsageError
from headway.core.forms import Form
from headway.core.messages import Message
from headway.core.threads import in_thread
from headway.files.prompts import Prompts
from headway.tasks.world.conditions import has_the_form, of_kind, read_condition
from headway.tasks.world.large_search import find_win
from headway.tasks.world.level import Condition, Level, Requirement
from headway.tasks.world.search import Node
from headway.wire.reasoning import split_reasoning

LONGEST_GOAL = 500
_PROMPTS = Prompts(__file__)
_NAMES_AT_ONCE, _MOST_CONDITIONS = 60, 6
# These have a condition's form, but name no character, or no word that is to be said.
_VAGUE = re.compile(
    r"\b(?:(?:every|some|no)(?:one|body)|s?he|it)\b"
    r"|told \w+ (?:\w+thing|all|that|this|off|so|why|how|what|where)\b",
    re.IGNORECASE,
)
# No condition says any of these, yet a small model gives the nearest.
_QUESTION_OR_TIMING = re.compile(
    r"^\W*(?:what|why|how|where|who|which)\b(?! about| not| don).*\?|\b(?:twice|forever|\w+ times)\b"
)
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


@dataclass(frozen=True, slots=True)
class Goal:
    # The user's own. None if they wrote conditions.
    words: str | None
    # What is scored. With none, nothing is.
    conditions: tuple[Requirement, ...]

    @property
    def reading(self) -> str:
        return ", ".join(map(str, self.conditions))

    def on(self, level: Level) -> Level:
        return replace(level, goal=tuple(dict.fromkeys(self.conditions)), solution=())

    async def problem(self, level: Level, now: Node) -> str | None:
        if self.on(level).progress(now[0]) == 1:
            return f"The goal ({self.reading}) is already met."
        verdict = await in_thread(partial(find_win, self.on(level), now))
        return (
            f"The goal ({self.reading}) cannot be won." if verdict.certain and not verdict.actions else None
        )


def as_conditions(goal: str, level: Level) -> tuple[Requirement, ...] | None:
    """The goal, if it is already written as conditions and needs no model."""
    if len(goal) > LONGEST_GOAL:
        raise UsageError(f"A goal has {LONGEST_GOAL} characters at most.")
    parts = re.split(r"[;,]| and ", goal.strip().removesuffix("."))
    if _VAGUE.search(goal):
        return None
    try:
        return tuple(read_condition(part, level) for part in parts)
    except UsageError as error:
        if all(map(has_the_form, parts)) and re.search("Did you mean|Unknown character", str(error)):
            raise  # A slip of the pen, which a model would turn into some other goal.
        return None


async def from_words(goal: str, level: Level, context: Context) -> tuple[Requirement, ...]:
    """Empty if the goal cannot be expressed.

    The model may write a line that is no condition. Held to the level's own, it would pick the nearest.
    """
    if _QUESTION_OR_TIMING.search(goal.lower()):
        return ()
    names = [*level.things]
    if len(names) > _NAMES_AT_ONCE:
        names = [name for part in _parts(names) for name in await _meant(goal, part, context)]
    names = names[:_NAMES_AT_ONCE]
    question = "\n".join([*_vocabulary(level, names), f"Goal: {' '.join(goal.split())}"])
    prompt = [Message("system", _PROMPTS.text("goal")), *_PROMPTS.examples("goal_examples")]
    reply = await context.ask_async([*prompt, Message("user", question)], form=_reply_form(level, names))
    return conditions_in(split_reasoning(reply.text)[0], goal, level) if reply.finish == "stop" else ()


def _reply_form(level: Level, names: Sequence[str]) -> Form:
    """Each line quotes the words that it stands for, or a small model adds conditions that nobody asked for.

    It then names the kind of deed, or the model gives "is beside" for a dance. Only a walk is held to the
    level's names, since players describe where to go, and a model copies the description.
    """
    who, things = "|".join(level.actors), "|".join([*names, *level.actors])
    places = "|".join([*level.places][:_NAMES_AT_ONCE])
    where = f"(?:{who}|anyone) is (?:not )?(?:beside (?:{things})|in (?:{places}))"
    walk = f"walk: (?:either )?{where}(?: (?:and|or) {where}){{0,3}}"
    line = rf"- [^=\n]{{2,80}} = (?:other|{walk}|(?:open|touch|trade|hold|talk): [a-z][a-z0-9_ ]{{4,90}})"
    return Form(rf"{line}(?:\n{line}){{0,{_MOST_CONDITIONS - 1}}}")


def _parts(names: list[str]) -> Iterator[list[str]]:
    return (names[start : start + _NAMES_AT_ONCE] for start in range(0, len(names), _NAMES_AT_ONCE))


async def _meant(goal: str, names: Sequence[str], context: Context) -> list[str]:
    one = f"(?:{'|'.join(names)})"
    question = _PROMPTS.text("goal_names").format(names=", ".join(names), goal=goal)
    reply = await context.ask_async(question, form=Form(f"none|{one}(?:, {one}){{0,3}}"))
    return [name for name in names if name in re.findall(r"\w+", split_reasoning(reply.text)[0])]


def _vocabulary(level: Level, names: Sequence[str]) -> Iterator[str]:
    def named(*kinds: str) -> list[str]:
        return [name for name in of_kind(level, *kinds) if name in names]

    secret = [name for name in named("door") if level.things[name].word]
    lists = {
        "Characters": level.actors,
        "Items": named("item"),
        "Can be open": named("door", "gate"),
        "Can be touched": named("goal"),
        "Shops": [f"{name} (sells {level.things[name].gives})" for name in named("shop")],
        "Other things": named("plate", "hatch", "scenery"),
        "Places": [*level.places][:_NAMES_AT_ONCE] if len(level.places) > 1 else [],
        # One alone is just "password".
        "Passwords": secret if secret[1:] else [],
    }
    return (f"{heading}: {', '.join(listed)}" for heading, listed in lists.items() if listed)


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
