"""The shortest ways and the best actions in an environment that lists its transitions."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

# Close to 1, so that a safe way beats a short one.
_DISCOUNT = 0.99
_SETTLED = 1e-10


class Table:
    """`transitions[state][action]` lists (chance, next state, reward, terminated), as in `toy_text`."""

    def __init__(self, transitions: Any, is_goal: Callable[[int], bool]) -> None:
        self._shape = len(transitions), len(transitions[0])
        self._moves = [
            (state, action, chance, int(after), ends, ends and is_goal(after))
            for state, actions in transitions.items()
            for action, results in actions.items()
            for chance, after, _, ends in results
            if chance > 0
        ]
        self.has_chance = len(self._moves) > self._shape[0] * self._shape[1]

    @cached_property
    def distances(self) -> dict[int, int]:
        """The fewest steps to the goal, with luck, for each state from which it can be reached."""
        distances: dict[int, int] = {}
        sources: dict[int, list[int]] = defaultdict(list)
        for state, _, _, after, ends, wins in self._moves:
            if wins:
                distances[state] = 1
            elif not ends:
                sources[after].append(state)
        waiting = deque(distances)
        while waiting:
            after = waiting.popleft()
            for state in sources[after]:
                if state not in distances:
                    distances[state] = distances[after] + 1
                    waiting.append(state)
        return distances

    def best_actions(self) -> list[int]:
        """For each state, by value iteration on reaching the goal."""
        states, actions, chances, afters, ends, wins = map(np.array, zip(*self._moves, strict=True))
        cells, values = states * self._shape[1] + actions, np.zeros(self._shape[0])
        while True:
            gains = chances * np.where(ends, wins, _DISCOUNT * values[afters])
            by_action = np.bincount(cells, gains).reshape(self._shape)
            before, values = values, by_action.max(axis=1)
            if np.abs(values - before).max() < _SETTLED:
                return [int(action) for action in by_action.argmax(axis=1)]
