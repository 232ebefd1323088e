"""The world's reference player. Unlike other solvers it sees everything, so it is a bound, not a rival."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from headway.core.threads import in_thread
from headway.tasks.world.actions import WAIT, Action, read_action
from headway.tasks.world.level import Level
from headway.tasks.world.rules import apply
from headway.tasks.world.search import Node, shortest_win


class WorldSolver:
    """One serves every character. It searches again whenever the world has left its plan."""

    def __init__(self, level: Level, now: Callable[[], Node]) -> None:
        self._level = level
        self._now = now
        self._plan: dict[Node, Action] = {}
        self._follow((level.start, 0), [read_action(text, level) for text in level.solution])

    async def act(self, observation: object) -> str:
        node = self._now()
        if node not in self._plan:
            start = None if node == (self._level.start, 0) else node
            verdict = await in_thread(partial(shortest_win, self._level, start))
            self._follow(node, list(verdict.actions or [WAIT] * len(self._level.actors)))
        return str(self._plan[node])

    def _follow(self, node: Node, actions: list[Action]) -> None:
        for action in actions:
            self._plan[node] = action
            state, turn = node
            after = apply(self._level, state, self._level.actors[turn], action).state
            node = after or state, (turn + 1) % len(self._level.actors)
