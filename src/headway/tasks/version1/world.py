"""The world as it read a goal in words and told its facts, and as its solver searched."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Literal

from headway.core.context import Context
from headway.core.errors import UsageError
from headway.core.threads import in_thread
from headway.memory.words import terms_of
from headway.tasks.world import task
from headway.tasks.world.actions import WAIT, Action
from headway.tasks.world.goals import Goal, as_conditions
from headway.tasks.world.level import Condition, Level
from headway.tasks.world.reach import Reach
from headway.tasks.world.search import Node, shortest_win
from headway.tasks.world.solver import WorldSolver

_MOST_THINGS_OFFERED, _MOST_CONDITIONS, _MOST_TRIED = 30, 4, 400_000
_VERBS: dict[str, Any] = {"door": "is open", "gate": "is open", "goal": "is touched", "shop": "has traded"}


class World(task.World):
    _outlook = None  # type: ignore[assignment]

    def _reach(self, actor: str, facts: list[str]) -> Reach:
        """Only a walk that failed told of what is in the way."""
        return super()._reach(actor, [])

    def solver(self) -> WorldSolver:
        return _Solver(self.level, lambda: (self.level, (self.state, self._turn)))

    async def _first_goal(self, words: str, level: Level, context: Context) -> Goal:
        goal = Goal(None, as_conditions(words, level) or await from_words(words, level, context))
        if problem := await goal.problem(level, (level.start, 0)):
            raise UsageError(problem)
        return goal


class _Solver(WorldSolver):
    async def _search(self, start: Node | None) -> Sequence[Action]:
        verdict = await in_thread(partial(shortest_win, self._level, start, None, _MOST_TRIED))
        return verdict.actions or [WAIT] * len(self._level.actors)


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
