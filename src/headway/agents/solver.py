"""The name under which every task's own reference player is run."""

from typing import Any

from headway.core.parts import Factory


class Solver:
    """The task's reference player, which sees only what a model would."""

    uses_model = False
    needs_of_task = "solver"

    @staticmethod
    def for_task(environment: Any) -> Factory:
        return environment.solver  # type: ignore[no-any-return]
