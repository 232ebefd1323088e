"""ALFWorld. The goal is the path of a game, and the state is what the engine last said."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from headway.compat.agentquest import games, tasks
from headway.compat.agentquest.benchmarks.base import Category, DataPath, TaskDriver, classes_beside
from headway.compat.agentquest.lib import Metrics
from headway.core.errors import UsageError
from headway.tools.engines import engine_version

__all__ = ["AlfWorldAction", "AlfWorldDriver", "AlfWorldMetrics", "AlfWorldUtils"]


class AlfWorldDriver(TaskDriver):
    _kind = tasks.AlfWorld

    def __init__(self, goal: str | Path, *, metrics_class: type[Metrics] | None = None) -> None:
        checked = games.alfworld_file(goal)
        engine_version("alfworld")  # Names the missing extra, before a run is stored.
        super().__init__(checked, checked, metrics_class)

    @classmethod
    def _games(cls, data_path: DataPath, category: Category) -> list[str]:
        """`category` is a folder inside `data_path`, such as valid_unseen."""
        if data_path is None:
            raise UsageError("Give the folder that alfworld-download made as data_path.")
        folder = Path(data_path).expanduser().resolve() / str(category or "")
        if not (found := sorted(folder.rglob("*.tw-pddl"))):
            raise UsageError(f"{folder} is not a folder with games (*.tw-pddl).")
        return list(map(str, found))

    def _state_after(self, action: str | None) -> Any:
        return self._played_task.rules.last_text


AlfWorldAction, AlfWorldMetrics, AlfWorldUtils = classes_beside(AlfWorldDriver)
