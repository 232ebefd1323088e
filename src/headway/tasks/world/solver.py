"""The world's reference player. Unlike other solvers it sees everything, so it is a bound, not a rival."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from headway.core.control import current_control
from headway.core.details import Details
from headway.core.session import Ended
from headway.core.threads import in_thread
from headway.tasks.world.actions import Action, read_action
from headway.tasks.world.large_search import find_win
from headway.tasks.world.level import Level
from headway.tasks.world.rules import apply
from headway.tasks.world.search import Node


class WorldSolver:
    """One serves every character. It searches again whenever the world has left its plan."""

    def __init__(self, level: Level, now: Callable[[], tuple[Level, Node]]) -> None:
        self._level = level
        self._now = now
        self._plan: dict[Node, Action] = {}
        self._follow((level.start, 0), [read_action(text, level) for text in level.solution])

    async def act(self, observation: object) -> str:
        level, node = self._now()
        if level is not self._level:  # It has a new goal.
            self._level, self._plan = level, {}
        if node not in self._plan:
            start = None if node == (self._level.start, 0) else node
            self._follow(node, await self._search(start))
        return str(self._plan[node])

    async def _search(self, start: Node | None) -> Sequence[Action]:
        verdict = await in_thread(partial(find_win, self._level, start)) if self._level.goal else None
        if verdict and verdict.actions:
            return verdict.actions
        why = "there is no win" if verdict and verdict.certain else "it found no win, though there may be one"
        why = why if verdict else "the goal has no conditions to search for"
        current_control().notice_once(f"The solver gives up: {why}.")
        raise Ended("failed", Details(gave_up=why))

    def _follow(self, node: Node, actions: Sequence[Action]) -> None:
        for action in actions:
            self._plan[node] = action
            state, turn = node
            after = apply(self._level, state, self._level.actors[turn], action).state
            node = after or state, (turn + 1) % len(self._level.actors)
