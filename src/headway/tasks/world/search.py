"""A breadth-first search of the whole world, for the shortest win or a proof that there is none."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from headway.tasks.world.actions import WAIT, Action
from headway.tasks.world.level import HAND, Level, State, distance
from headway.tasks.world.rules import state_after, word_for

# It bounds the time, as the number of states would not: each has more actions in a larger level.
MOST_ACTIONS_TRIED = 25_000
# A state, and the place of the character whose turn it is.
Node = tuple[State, int]


@dataclass(frozen=True, slots=True)
class Verdict:
    # One for each turn, waits included. None if no win was found.
    actions: tuple[Action, ...] | None
    # False if the search reached its bound first.
    certain: bool = True


@lru_cache(maxsize=64)
def shortest_win(level: Level, start: Node | None = None, idle: str | None = None) -> Verdict:
    """The character named by `idle` only ever waits."""
    start = start or (level.start, 0)
    came_by: dict[Node, tuple[Node, Action] | None] = {start: None}
    waiting, tried = deque([start]), 0
    while waiting:
        node = state, turn = waiting.popleft()
        actor, following = level.actors[turn], (turn + 1) % len(level.actors)
        for action in [WAIT] if actor == idle else _worth_trying(level, state, actor):
            tried += 1 + len(level.things) // 20
            after = state_after(level, state, actor, action)
            if after is not None and (after, following) not in came_by:
                came_by[after, following] = node, action
                if level.progress(after) == 1:
                    return Verdict(_path(came_by, (after, following)))
                waiting.append((after, following))
        if tried > MOST_ACTIONS_TRIED:
            return Verdict(None, certain=False)
    return Verdict(None)


def _worth_trying(level: Level, state: State, actor: str) -> Iterator[Action]:
    """An action for every change that this character can make. Waiting is first, so that ties go to it."""
    yield WAIT
    here, carried = state.tiles[level.actors.index(actor)], level.carried(state, actor)
    for other in level.actors:
        if other != actor:
            yield Action("walk", other)
            yield from (Action("interact", other, item) for item in carried)
            words = [
                thing.word
                for thing in level.things.values()
                if thing.word and level.knows(state, actor, thing)
            ]
            if words:
                yield Action("say", other, f"The word is {' and '.join(words)}.")
    for thing in level.things.values():
        if thing.tile:
            yield Action("walk", thing.name)
            if distance(here, thing.tile) <= 1:
                yield Action("interact", thing.name, thing.needs or HAND)
    yield from for_the_goal(level, actor)


def for_the_goal(level: Level, actor: str) -> Iterator[Action]:
    """Actions that change nothing but the goal's own conditions."""
    for one in level.conditions:
        if one.verb == "is in":
            yield from (Action("walk", place) for place in level.places)
        elif one.verb == "has told" and one.subject == actor:
            hearer, _, word = str(one.target).partition(" ")
            yield Action("say", hearer, word_for(level, word) or "Hello.")


def _path(came_by: dict[Node, tuple[Node, Action] | None], node: Node) -> tuple[Action, ...]:
    actions = []
    while link := came_by[node]:
        node, action = link
        actions.append(action)
    return tuple(reversed(actions))
