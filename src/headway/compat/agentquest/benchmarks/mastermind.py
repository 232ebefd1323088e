"""Mastermind. The state is the last valid guess."""

from __future__ import annotations

from headway.compat.agentquest import first_version, games, tasks
from headway.compat.agentquest.benchmarks.base import DataPath, TaskDriver, games_in, own_category
from headway.compat.agentquest.lib import Action, Metrics
from headway.compat.agentquest.lib.parsing import sole_match
from headway.tasks.mastermind.game import LENGTHS

__all__ = ["MasterMindAction", "MasterMindDriver", "MasterMindMetrics", "MasterMindUtils"]


class MasterMindAction(Action):
    pass


class MasterMindMetrics(Metrics):
    pass


class MasterMindUtils:
    @staticmethod
    def load_data(data_path: DataPath = None, category: str | int | None = None) -> list[str]:
        if data_path is not None:
            return games_in(data_path, category, games.secret_number)
        name = own_category(category, (f"{length} digits" for length in LENGTHS), "4 digits")
        return first_version.load_data("mastermind", name)

    @staticmethod
    def parse_agent_output(text: str) -> MasterMindAction:
        return MasterMindAction(sole_match("[0-9]+", text))


class MasterMindDriver(TaskDriver):
    action_class = MasterMindAction
    metrics_class = MasterMindMetrics
    _utils = MasterMindUtils
    _kind = tasks.Mastermind

    def __init__(self, goal: str | int, *, metrics_class: type[Metrics] | None = None) -> None:
        checked = games.secret_number(goal)
        super().__init__(checked, checked, metrics_class)
