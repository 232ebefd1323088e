"""GAIA. A game is one question, and the state is the answer that was given."""

from __future__ import annotations

import re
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
from headway.tasks.datasets.gaia import Gaia

__all__ = ["GaiaAction", "GaiaDriver", "GaiaMetrics", "GaiaUtils"]


class GaiaDriver(QuestionDriver):
    _kind = tasks.Gaia

    @classmethod
    def _games(cls, data_path: DataPath, category: Category) -> list[dict[str, Any]]:
        """`category` is the level, such as 1 or "level 1"."""
        if data_path is None:
            raise UsageError("GAIA is gated, so give the folder of your own copy as data_path.")
        level = re.search("[1-3]$", str(category))
        if not level and category not in (None, "all"):
            raise UsageError(f"GAIA's categories are the levels 1, 2 and 3, not {category!r}.")
        return questions_of(Gaia(Path(data_path).expanduser().resolve(), int(level[0]) if level else None))


GaiaAction, GaiaMetrics, GaiaUtils = classes_beside(GaiaDriver)
