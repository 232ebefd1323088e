"""Wordle. The state is the last valid guess."""

from __future__ import annotations

from headway.compat.agentquest import games, tasks
from headway.compat.agentquest.benchmarks.base import DataPath, TaskDriver, games_in, own_words
from headway.compat.agentquest.lib import Action, Metrics
from headway.compat.agentquest.lib.parsing import sole_word

__all__ = ["WordleAction", "WordleDriver", "WordleMetrics", "WordleUtils"]


class WordleAction(Action):
    pass


class WordleMetrics(Metrics):
    pass


class WordleUtils:
    @staticmethod
    def load_data(data_path: DataPath = None, category: str | int | None = None) -> list[str]:
        if data_path is not None:
            return games_in(data_path, category, games.wordle_word)
        return own_words(category, "5 letters")

    load_game = load_data

    @staticmethod
    def parse_agent_output(text: str) -> WordleAction:
        return WordleAction(sole_word(text))


class WordleDriver(TaskDriver):
    action_class = WordleAction
    metrics_class = WordleMetrics
    _utils = WordleUtils
    _kind = tasks.Wordle

    def __init__(self, goal: str, *, metrics_class: type[Metrics] | None = None) -> None:
        checked = games.wordle_word(goal)
        super().__init__(checked, checked, metrics_class)

    def _written(self, action: Action) -> str:
        return super()._written(action).lower()
