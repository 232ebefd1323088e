"""Mastermind. The state is the last valid guess."""

from __future__ import annotations

from functools import partial

from headway.compat.agentquest import first_version, tasks
from headway.compat.agentquest.benchmarks.base import Category, GoalDriver, classes_beside, own_category
from headway.compat.agentquest.lib.parsing import sole_match
from headway.tasks.mastermind.game import LENGTHS

__all__ = ["MasterMindAction", "MasterMindDriver", "MasterMindMetrics", "MasterMindUtils"]


class MasterMindDriver(GoalDriver):
    _kind = tasks.Mastermind
    _action_in = staticmethod(partial(sole_match, "[0-9]+"))

    @staticmethod
    def _own_games(category: Category) -> list[str]:
        name = own_category(category, (f"{length} digits" for length in LENGTHS), "4 digits")
        return first_version.load_data("mastermind", name)


MasterMindAction, MasterMindMetrics, MasterMindUtils = classes_beside(MasterMindDriver)
