"""Settle what a person's goal means: read it, check it, and have them confirm the reading."""

from __future__ import annotations

import asyncio
import sys
from functools import partial
from weakref import WeakKeyDictionary

from headway.core.context import Context, current_context
from headway.core.control import Control, current_control
from headway.core.errors import UsageError
from headway.tasks.world.conditions import read_condition
from headway.tasks.world.goals import Goal, as_conditions, from_words
from headway.tasks.world.level import Level
from headway.tasks.world.search import Node
from headway.tasks.world.steering import active_steering
from headway.tools.person import hear

_UNSCORED = (
    "So it is played as you wrote it, and not scored. To have a model judge it: --scorer success=rubric:GOAL"
)
# The episodes of a run share one reading, so that they are scored alike and the person is asked once.
_readings: WeakKeyDictionary[Control, tuple[asyncio.Lock, dict[tuple[str, Level], list[str]]]] = (
    WeakKeyDictionary()
)


async def settle_goal(words: str, level: Level, now: Node, context: Context) -> Goal:
    """Raises if they are conditions that cannot serve."""
    if conditions := as_conditions(words, level):
        if problem := await (goal := Goal(None, conditions)).problem(level, now):
            raise UsageError(problem)
        return goal

    async def read(words: str) -> list[str]:
        lock, known = _readings.setdefault(current_control(), (asyncio.Lock(), {}))
        async with lock:
            if now != (level.start, 0):
                return await _confirmed_reading(words, level, now)
            if (words, level) not in known:
                known[words, level] = await _confirmed_reading(words, level, now)
            return known[words, level]

    texts = await context.record_async("goal", read, words)
    return Goal(words, tuple(map(partial(read_condition, level=level), texts)))


async def _confirmed_reading(words: str, level: Level, now: Node) -> list[str]:
    context, control = current_context.get(), current_control()
    assert context is not None
    steering = active_steering.get()
    say = steering.tell if steering else control.notice
    goal = Goal(words, await from_words(words, level, context))
    problem = (
        await goal.problem(level, now)
        if goal.conditions
        else "The goal cannot be put as conditions of this world."
    )
    if problem:
        say(f"{problem} {_UNSCORED}")
        return []
    question = f"The goal is taken to mean: {goal.reading}."
    if steering:
        is_right = await control.unless_stopped(steering.confirm(f"{question} Is that right?"))
    elif sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        answer = await hear(f"{question} Is that right? [Y/n] ")
        is_right = answer is not None and (answer or "y").lower().startswith("y")
    else:
        control.notice(
            f"{question} Nobody has confirmed that. If it is right, give it: --set goal={goal.reading!r}"
        )
        is_right = False
    if not is_right:
        say(_UNSCORED)
    return list(map(str, goal.conditions)) if is_right else []
