"""Hangman. The state is the word, with _ for each hidden letter."""

from __future__ import annotations

from typing import Any

from headway.compat.agentquest import games, tasks
from headway.compat.agentquest.benchmarks.base import DataPath, TaskDriver, games_in, own_words
from headway.compat.agentquest.lib import Action, Metrics
from headway.compat.agentquest.lib.parsing import sole_letter

__all__ = ["HangmanAction", "HangmanDriver", "HangmanMetrics", "HangmanUtils"]


class HangmanAction(Action):
    pass


class HangmanMetrics(Metrics):
    pass


class HangmanUtils:
    @staticmethod
    def load_data(data_path: DataPath = None, category: str | int | None = None) -> list[str]:
        if data_path is not None:
            return games_in(data_path, category, games.hangman_word)
        return own_words(category, "6 letters")

    @staticmethod
    def parse_agent_output(text: str) -> HangmanAction:
        return HangmanAction(sole_letter(text))


class HangmanDriver(TaskDriver):
    action_class = HangmanAction
    metrics_class = HangmanMetrics
    _utils = HangmanUtils
    _kind = tasks.Hangman

    def __init__(self, goal: str, *, metrics_class: type[Metrics] | None = None) -> None:
        checked = games.hangman_word(goal)
        super().__init__(checked, checked, metrics_class)

    def _state_after(self, action: str | None) -> Any:
        return self._played_task.rules.shown
