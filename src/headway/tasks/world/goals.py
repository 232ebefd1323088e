"""Another goal for a level: written as conditions, or in words that a model turns into conditions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from headway.core.context import Context
from headway.core.errors import UsageError
from headway.memory.words import terms_of
from headway.tasks.world.level import Condition, Level
from headway.tasks.world.level_file import read_condition

_MOST_THINGS_OFFERED = 30
_MOST_CONDITIONS = 4
_CONDITION = re.compile(r"\w+ (?:is open|is touched|(?:has|is beside) \w+)", re.IGNORECASE)
_VERBS: dict[str, Any] = {"door": "is open", "gate": "is open", "goal": "is touched", "shop": "has traded"}


def as_conditions(goal: str, level: Level) -> tuple[Condition, ...] | None:
    """The goal, if it is already written as conditions and needs no model."""
    parts = re.split(r"[;,]| and ", goal.strip().removesuffix("."))
    try:
        return tuple(read_condition(part, level) for part in parts)
    except UsageError:
        if all(_CONDITION.fullmatch(part.strip()) for part in parts):
            raise  # A slip of the pen, which a model would turn into some other goal.
        return None


async def from_words(goal: str, level: Level, context: Context) -> tuple[Condition, ...]:
    """The model can only choose among the conditions that this level has."""
    from pydantic import Field

    from headway.models.typed import TypedCall

    possible = {str(condition): condition for condition in _on_topic(goal, level)}
    choice: Any = Literal[tuple(possible)]
    kind = Annotated[list[choice], Field(min_length=1, max_length=_MOST_CONDITIONS)]
    listed = "".join(f"- {text}\n" for text in possible)
    prompt = f'Conditions:\n{listed}\nWhich mean that the goal "{goal}" is reached? Choose as few as you can.'
    chosen = (await TypedCall[list[str]](kind).ask(context, prompt)).conclusion
    return tuple(possible[text] for text in dict.fromkeys(chosen))


def with_goal(level: Level, conditions: tuple[Condition, ...]) -> Level:
    level = replace(level, goal=tuple(dict.fromkeys(conditions)), solution=())
    if level.progress(level.start) == 1:
        raise UsageError(f"The goal ({', '.join(map(str, conditions))}) is already met at the start.")
    return level


def _on_topic(goal: str, level: Level) -> list[Condition]:
    """Those about the things and characters that the goal names. A long list leads small models astray."""
    wanted, conditions = set(terms_of(goal)), list(_possible(goal, level))

    def is_named(name: str) -> bool:
        return bool(wanted.intersection(terms_of(name)))

    who = [actor for actor in level.actors if is_named(actor)] or [*level.actors, "anyone"]
    fitting = [one for one in conditions if one.target is None or one.subject in who]
    return [one for one in fitting if is_named(one.target or one.subject)] or conditions


def _possible(goal: str, level: Level) -> Iterator[Condition]:
    wanted = set(terms_of(goal))
    things = sorted(level.things.values(), key=lambda thing: -len(wanted.intersection(terms_of(thing.name))))
    for thing in things[:_MOST_THINGS_OFFERED]:
        if thing.kind == "item":
            yield from (Condition(who, "has", thing.name) for who in (*level.actors, "anyone"))
            continue
        if thing.kind in _VERBS:
            yield Condition(thing.name, _VERBS[thing.kind])
        yield from (Condition(who, "is beside", thing.name) for who in level.actors)
    yield from (Condition(a, "is beside", b) for a in level.actors for b in level.actors if a != b)
