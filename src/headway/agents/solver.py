"""The name under which every task's own reference player is run."""

from typing import Any

from headway.core.adapters import Factory


class Solver:
    """The task's reference player, which sees only what a model would."""

    uses_model = False
    needs_of_task = "solver"

    @staticmethod
    def for_task(task: Any) -> Factory:
        return task.solver  # type: ignore[no-any-return]
