"""Hangman. The state is the word, with _ for each hidden letter."""

from __future__ import annotations

from typing import Any

from headway.compat.agentquest import tasks
from headway.compat.agentquest.benchmarks.base import Category, GoalDriver, classes_beside, own_words
from headway.compat.agentquest.lib.parsing import sole_letter

__all__ = ["HangmanAction", "HangmanDriver", "HangmanMetrics", "HangmanUtils"]


class HangmanDriver(GoalDriver):
    _kind = tasks.Hangman
    _action_in = staticmethod(sole_letter)

    @staticmethod
    def _own_games(category: Category) -> list[str]:
        return own_words(category, "6 letters")

    def _state_after(self, action: str | None) -> Any:
        return self._played_task.rules.shown


HangmanAction, HangmanMetrics, HangmanUtils = classes_beside(HangmanDriver)
