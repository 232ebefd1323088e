"""Wordle. The state is the last valid guess."""

from __future__ import annotations

from headway.compat.agentquest import tasks
from headway.compat.agentquest.benchmarks.base import Category, GoalDriver, classes_beside, own_words
from headway.compat.agentquest.lib import Action
from headway.compat.agentquest.lib.parsing import sole_word

__all__ = ["WordleAction", "WordleDriver", "WordleMetrics", "WordleUtils"]


class WordleDriver(GoalDriver):
    _kind = tasks.Wordle
    _action_in = staticmethod(sole_word)

    @staticmethod
    def _own_games(category: Category) -> list[str]:
        return own_words(category, "5 letters")

    def _written(self, action: Action) -> str:
        return super()._written(action).lower()


WordleAction, WordleMetrics, WordleUtils = classes_beside(WordleDriver)
WordleUtils.load_game = WordleUtils.load_data
