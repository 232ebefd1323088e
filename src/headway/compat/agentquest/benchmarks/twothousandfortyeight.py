"""2048. The goal is the tile to make, and the state is the board's rows, with 0 for an empty cell."""

from __future__ import annotations

from functools import partial
from typing import Any

from headway.compat.agentquest import tasks
from headway.compat.agentquest.benchmarks.base import Category, GoalDriver, classes_beside
from headway.compat.agentquest.lib import Action, Metrics
from headway.compat.agentquest.lib.parsing import sole_match

__all__ = ["TTFEAction", "TTFEDriver", "TTFEMetrics", "TTFEUtils"]
_USUAL_GOAL = 2048
_KEYS = {"w": "up", "a": "left", "s": "down", "d": "right"}


class TTFEDriver(GoalDriver):
    _kind = tasks.Slide2048
    _action_in = staticmethod(partial(sole_match, "(?:up|down|left|right)"))

    def __init__(self, goal: str | int = _USUAL_GOAL, *, metrics_class: type[Metrics] | None = None) -> None:
        super().__init__(goal, metrics_class=metrics_class)

    @staticmethod
    def _own_games(category: Category) -> list[int]:
        return [_USUAL_GOAL]

    def _written(self, action: Action) -> str:
        move = super()._written(action).lower()
        return _KEYS.get(move, move)

    def _state_after(self, action: str | None) -> Any:
        return [list(row) for row in self._played_task.rules.state_key]


TTFEAction, TTFEMetrics, TTFEUtils = classes_beside(TTFEDriver)
