"""MMLU. A game is one question, and the state is the answer that was given."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from headway.compat.agentquest import tasks
from headway.compat.agentquest.benchmarks.base import (
    Category,
    DataPath,
    QuestionDriver,
    classes_beside,
    questions_of,
)
from headway.core.errors import UsageError
from headway.tasks.datasets.mmlu import Mmlu

__all__ = ["MmluAction", "MmluDriver", "MmluMetrics", "MmluUtils"]
_LETTERS = {"0": "A", "1": "B", "2": "C", "3": "D"}


class MmluDriver(QuestionDriver):
    _kind = tasks.Mmlu

    @classmethod
    def _games(cls, data_path: DataPath, category: Category) -> list[dict[str, Any]]:
        """`category` is the subject."""
        path = None if data_path is None else Path(data_path).expanduser()
        subject = None if category in (None, "all") else str(category)
        return questions_of(Mmlu(path, subject))

    def _complete(self, game: dict[str, Any]) -> None:
        game["answer"] = _LETTERS.get(game["answer"], game["answer"].upper())
        if game["answer"] not in _LETTERS.values():
            raise UsageError(
                f"The right answer is a letter from A to D, or 0 to 3, not {game['answer']!r:.60}."
            )
        if len(game["choices"]) not in (0, len(_LETTERS)):
            raise UsageError(f"A question has four choices, not {len(game['choices'])}.")
        listed = "\n".join(map("{}. {}".format, _LETTERS.values(), game["choices"]))
        if listed.strip() not in game["question"]:
            game["question"] += f"\n{listed}"
        # With no choices, the answer is still marked as a letter.
        game["choices"] = game["choices"] or list(_LETTERS.values())


MmluAction, MmluMetrics, MmluUtils = classes_beside(MmluDriver)
