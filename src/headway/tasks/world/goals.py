"""Another goal for a level: written as conditions, or in words that a model restates as conditions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from headway.core.context import Context
from headway.core.errors import UsageError
from headway.core.forms import Form
from headway.core.messages import Message
from headway.core.threads import in_thread
from headway.files.prompts import Prompts
from headway.tasks.world.conditions import has_the_form, of_kind, read_condition
from headway.tasks.world.goal_reply import conditions_in
from headway.tasks.world.large_search import find_win
from headway.tasks.world.level import Level, Requirement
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
