"""Sudoku, with rows and columns from 0 to 8. The state is the board, written as in a file of games."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from headway.compat.agentquest import games, tasks
from headway.compat.agentquest.benchmarks.base import Category, TaskDriver, Utils, own_category
from headway.compat.agentquest.lib import Action, Metrics, State
from headway.compat.agentquest.lib.parsing import stated_in
from headway.tasks.sudoku.game import BLANKS
from headway.tasks.sudoku.grids import new_puzzle, solution_of

__all__ = ["SudokuAction", "SudokuDriver", "SudokuMetrics", "SudokuUtils"]
_OWN_GAMES = 20
_NAMES = ("row", "col(?:umn)?", "(?:value|digit|number)")
_NUMBER = "(-?[0-9]{1,9})"
_PLACE = re.compile("^Row [1-9](?:, column [1-9])?", re.MULTILINE)


@dataclass
class SudokuAction(Action):
    row: int | None = None
    column: int | None = None


class SudokuMetrics(Metrics):
    pass


class SudokuUtils(Utils):
    @staticmethod
    def parse_agent_output(text: str) -> SudokuAction:
        """By their names if it gives them, or else three numbers: the row, the column and the value."""
        stated = stated_in(text) or ""
        for place in (stated, text):
            named = [re.findall(rf"\b{name}\W{{0,8}}?{_NUMBER}", place, re.IGNORECASE) for name in _NAMES]
            if all(named):
                row, column, value = (found[-1] for found in named)
                return SudokuAction(value, int(row), int(column))
        if len(numbers := re.findall(_NUMBER, stated)) == 3:
            return SudokuAction(numbers[2], int(numbers[0]), int(numbers[1]))
        return SudokuAction()


class SudokuDriver(TaskDriver):
    action_class = SudokuAction
    metrics_class = SudokuMetrics
    _utils = SudokuUtils
    _kind = tasks.Sudoku

    def __init__(
        self, goal: Any, initial_state: Any = None, *, metrics_class: type[Metrics] | None = None
    ) -> None:
        """`goal` is the answer and `initial_state` the board. A whole game from `load_data` will do too."""
        board = initial_state.value if isinstance(initial_state, State) else initial_state
        game = games.sudoku(goal if isinstance(goal, Mapping) else {"answer": goal, "board": board})
        super().__init__(game["answer"], game, metrics_class)
        self.initial_state = game["board"]

    @staticmethod
    def _own_games(category: Category) -> list[dict[str, str]]:
        blanks = BLANKS[own_category(category, BLANKS, "easy")]
        puzzles = (new_puzzle(seed, blanks) for seed in range(_OWN_GAMES))
        return [
            {"board": games.write_board(one), "answer": games.write_board(solution_of(one))}
            for one in puzzles
        ]

    def _as_action(self, given: Any) -> Action:
        action = super()._as_action(given)
        return action if hasattr(action, "row") else self._read_reply(str(action))

    def _written(self, action: Any) -> str:
        """Headway's own Sudoku counts from 1."""
        value = "0" if action.value == "*" else action.value
        if found := re.fullmatch("([0-8]) ([0-8]) ([0-9])", f"{action.row} {action.column} {value}"):
            return f"{int(found[1]) + 1} {int(found[2]) + 1} {found[3]}"
        return f"{action.row} {action.column} {value} (out of range)"

    def _reworded(self, text: str) -> str:
        text = text.replace("The digit 0 erases", "Rows and columns count from 0 to 8. The digit 0 erases")
        return _PLACE.sub(lambda place: re.sub("[1-9]", lambda one: str(int(one[0]) - 1), place[0]), text)

    def _state_after(self, action: str | None) -> Any:
        return games.write_board(self._played_task.rules.state_key())


SudokuUtils._driver = SudokuDriver
