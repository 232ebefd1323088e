"""GSM8K. A game is one question, and the state is the answer that was given."""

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
from headway.tasks.datasets.gsm8k import Gsm8k

__all__ = ["Gsm8kAction", "Gsm8kDriver", "Gsm8kMetrics", "Gsm8kUtils"]


class Gsm8kDriver(QuestionDriver):
    _kind = tasks.Gsm8k

    @classmethod
    def _games(cls, data_path: DataPath, category: Category) -> list[dict[str, Any]]:
        """The published files have no categories. In a folder, `category` is the split, such as test."""
        path = None if data_path is None else Path(data_path).expanduser()
        if path and path.is_dir():
            path /= f"{category or 'test'}.jsonl"
        elif path is None and category not in (None, "test"):
            raise UsageError(
                f"Only the test split is downloaded. For {category!r}, give its file as data_path."
            )
        return questions_of(Gsm8k(path))

    def _complete(self, game: dict[str, Any]) -> None:
        game["answer"] = game["answer"].rpartition("####")[2].strip()


Gsm8kAction, Gsm8kMetrics, Gsm8kUtils = classes_beside(Gsm8kDriver)
