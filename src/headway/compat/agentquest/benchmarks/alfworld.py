"""ALFWorld. The goal is the path of a game, and the state is what the engine last said."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from headway.compat.agentquest import games, tasks
from headway.compat.agentquest.benchmarks.base import DataPath, TaskDriver
from headway.compat.agentquest.lib import Action, Metrics
from headway.compat.agentquest.lib.parsing import stated_in
from headway.core.errors import UsageError
from headway.tasks.engines.process import engine_version

__all__ = ["AlfWorldAction", "AlfWorldDriver", "AlfWorldMetrics", "AlfWorldUtils"]


class AlfWorldAction(Action):
    pass


class AlfWorldMetrics(Metrics):
    pass


class AlfWorldUtils:
    @staticmethod
    def load_data(data_path: DataPath = None, category: str | int | None = None) -> list[str]:
        """`category` is a folder inside `data_path`, such as valid_unseen."""
        if data_path is None:
            raise UsageError("Give the folder that alfworld-download made as data_path.")
        folder = Path(data_path).expanduser().resolve() / str(category or "")
        if not (found := sorted(folder.rglob("*.tw-pddl"))):
            raise UsageError(f"{folder} is not a folder with games (*.tw-pddl).")
        return list(map(str, found))

    @staticmethod
    def parse_agent_output(text: str) -> AlfWorldAction:
        return AlfWorldAction(stated_in(text))


class AlfWorldDriver(TaskDriver):
    action_class = AlfWorldAction
    metrics_class = AlfWorldMetrics
    _utils = AlfWorldUtils
    _kind = tasks.AlfWorld

    def __init__(self, goal: str | Path, *, metrics_class: type[Metrics] | None = None) -> None:
        checked = games.alfworld_file(goal)
        engine_version("alfworld")  # Names the missing extra, before a run is stored.
        super().__init__(checked, checked, metrics_class)

    def _state_after(self, action: str | None) -> Any:
        return self._played_task.rules.last_text
