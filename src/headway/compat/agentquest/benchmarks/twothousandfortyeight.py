"""2048. The goal is the tile to make, and the state is the board's rows, with 0 for an empty cell."""

from __future__ import annotations

from typing import Any

from headway.compat.agentquest import games, tasks
from headway.compat.agentquest.benchmarks.base import DataPath, TaskDriver, games_in
from headway.compat.agentquest.lib import Action, Metrics
from headway.compat.agentquest.lib.parsing import sole_match

__all__ = ["TTFEAction", "TTFEDriver", "TTFEMetrics", "TTFEUtils"]
_USUAL_GOAL = 2048
_KEYS = {"w": "up", "a": "left", "s": "down", "d": "right"}


class TTFEAction(Action):
    pass


class TTFEMetrics(Metrics):
    pass


class TTFEUtils:
    @staticmethod
    def load_data(data_path: DataPath = None, category: str | int | None = None) -> list[int]:
        return [_USUAL_GOAL] if data_path is None else games_in(data_path, category, games.target_tile)

    @staticmethod
    def parse_agent_output(text: str) -> TTFEAction:
        return TTFEAction(sole_match("(?:up|down|left|right)", text))


class TTFEDriver(TaskDriver):
    action_class = TTFEAction
    metrics_class = TTFEMetrics
    _utils = TTFEUtils
    _kind = tasks.Slide2048

    def __init__(self, goal: str | int = _USUAL_GOAL, *, metrics_class: type[Metrics] | None = None) -> None:
        checked = games.target_tile(goal)
        super().__init__(checked, checked, metrics_class)

    def _written(self, action: Action) -> str:
        move = super()._written(action).lower()
        return _KEYS.get(move, move)

    def _state_after(self, action: str | None) -> Any:
        return [list(row) for row in self._played_task.rules.state_key]
