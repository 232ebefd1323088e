"""The measures of one game, as Headway defines them."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from rapidfuzz import fuzz

from headway.compat.agentquest.lib.records import Action, Interaction, Observation, State
from headway.core.errors import UsageError, unknown_name
from headway.core.guard import RepeatCounter, repetition_rate
from headway.core.signatures import can_call

_REPETITION_OPTIONS = ("theta_a", "num_execution_steps")
# Keeps a similarity of exactly theta from being lost to rounding.
_MARGIN = 1e-7


class Metrics:
    """Override `progress_function` or `similarity_function` to measure in another way."""

    goal: Any = None

    def __init__(self, goal: Any = None) -> None:
        self.goal = goal

    @cached_property
    def interactions(self) -> list[Interaction]:
        return []

    @property
    def success(self) -> bool:
        return bool(self.interactions and self.interactions[-1].observation.success)

    def add_interaction(self, action: Action, state: State, observation: Observation) -> None:
        """They are copied, since a driver may go on changing its state in place."""
        self.interactions.append(copy.deepcopy(Interaction(action, state, observation)))

    def progress_function(self, state: State) -> float:
        """The task's own measure. With none, success is the only milestone."""
        return state.progress or 0.0

    def similarity_function(self, first: Action, second: Action) -> float:
        """The Levenshtein ratio, from 0 to 1."""
        return fuzz.ratio(str(first), str(second)) / 100

    def get_progresses(self) -> list[float]:
        """After each step."""
        return [progress_of(self, one.state) for one in self.interactions]

    def get_repetition_rate(self, theta_a: float = 1.0, num_execution_steps: int | None = None) -> float:
        """Repeats over the steps but the first. With `num_execution_steps`, as if the game had that many."""
        if not isinstance(theta_a, int | float) or not 0 <= theta_a <= 1:
            raise UsageError(f"theta_a must be a number from 0 to 1, not {theta_a!r}.")
        steps = len(self.interactions) if num_execution_steps is None else num_execution_steps
        if not isinstance(steps, int) or steps < 0:
            raise UsageError(f"num_execution_steps must be a whole number of at least 0, not {steps!r}.")
        actions = [one.action for one in self.interactions[:steps] if one.action.value is not None]
        return repetition_rate(self._repeats(actions, theta_a), steps - 1)

    def export(self, repetition_function_kwargs: Mapping[str, Any] | None = None) -> dict[str, Any]:
        options = dict(repetition_function_kwargs or {})
        if type(self).get_repetition_rate is Metrics.get_repetition_rate:
            for name in options.keys() - set(_REPETITION_OPTIONS):
                raise unknown_name("option of the repetition rate", name, _REPETITION_OPTIONS)
        return {
            "goal": self.goal,
            "success": self.success,
            "actions": [_fields(one.action) for one in self.interactions],
            "states": [_fields(one.state) for one in self.interactions],
            "observations": [_fields(one.observation) for one in self.interactions],
            "repetition_rate": self.get_repetition_rate(**options),
            "progress": self.get_progresses(),
        }

    def _repeats(self, actions: list[Action], theta: float) -> int:
        if getattr(self.similarity_function, "__func__", None) is Metrics.similarity_function:
            counter = RepeatCounter(theta)
            return sum(counter.add(str(action)) for action in actions)
        return sum(
            any(self.similarity_function(action, earlier) >= theta - _MARGIN for earlier in actions[:number])
            for number, action in enumerate(actions)
        )


def progress_of(metrics: Metrics, state: State) -> float:
    """An override may take the goal as a second argument."""
    function: Any = metrics.progress_function
    return float(function(state) if can_call(function, 1) else function(state, metrics.goal))


def _fields(record: object) -> dict[str, Any]:
    return {name: copy.deepcopy(value) for name, value in vars(record).items() if name != "progress"}
