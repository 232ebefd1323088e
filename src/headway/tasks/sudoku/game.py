"""Sudoku as a task, with its reference player."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from headway.core.errors import unknown_name
from headway.core.records import Feedback, Observation
from headway.core.text import excerpt
from headway.tasks.sudoku.grids import (
    Grid,
    clash,
    new_puzzle,
    options,
    read_grid,
    read_move,
    solution_of,
    write_grid,
    write_move,
)

BLANKS = {"easy": 35, "medium": 45, "hard": 53}
_STEPS_FOR_EACH_BLANK = 3


class SudokuSolver:
    def __init__(self) -> None:
        self._puzzle: Grid = ()

    def act(self, observation: Observation) -> str:
        # After a fork's imposed first action, the text starts with the grid as it was given.
        self._puzzle = self._puzzle or read_grid(observation.text.partition("This action was taken")[0])
        return best_move(self._puzzle, read_grid(observation.view))


def best_move(puzzle: Grid, grid: Sequence[int]) -> str:
    """Erase a wrong digit, or else fill the blank with the fewest options."""
    solution = solution_of(puzzle)
    for cell in range(81):
        if grid[cell] not in (0, solution[cell]):
            return write_move(cell, 0)
    counts = options(grid)
    cell = min(counts, key=counts.__getitem__)
    return write_move(cell, solution[cell])


class Sudoku:
    """Fill a 9 by 9 grid that has one solution."""

    version = 1
    action_form = "[1-9] [1-9] [0-9]"
    instructions = (
        "Fill the Sudoku, so that each row, column and 3 by 3 box has the digits 1 to 9 once. A dot is a "
        "blank. An action is a row, a column and a digit, such as 3 7 5. The digit 0 erases one of yours."
    )
    solver = SudokuSolver

    def __init__(self, level: Literal["easy", "medium", "hard"] = "easy") -> None:
        if level not in BLANKS:
            raise unknown_name("level", str(level), BLANKS)
        self._blanks = BLANKS[level]
        self.max_steps = _STEPS_FOR_EACH_BLANK * self._blanks

    def reset(self, seed: int) -> str:
        puzzle = new_puzzle(seed, self._blanks)
        return self.begin(puzzle, solution_of(puzzle))

    def begin(self, puzzle: Grid, solution: Grid) -> str:
        """Start on any puzzle. If it has several solutions, each wins, and progress is towards this one."""
        self.puzzle, self._solution = puzzle, solution
        self._grid = list(self.puzzle)
        return "Make your first move."

    def observe(self) -> str:
        return write_grid(self._grid)

    def state_key(self) -> tuple[int, ...]:
        return tuple(self._grid)

    def is_done(self, action: str) -> bool:
        move = read_move(action)
        return move is not None and self._grid[move[0]] == move[1]

    def step(self, action: str) -> Feedback:
        if (move := read_move(action)) is None:
            return Feedback(
                f'"{excerpt(action, 40)}" is not a row, a column and a digit, such as 3 7 5.', valid=False
            )
        cell, digit = move
        where = f"Row {cell // 9 + 1}, column {cell % 9 + 1}"
        if self.puzzle[cell]:
            return Feedback(f"{where} was given as {self.puzzle[cell]}, and cannot be changed.", valid=False)
        if self._grid[cell] == digit:
            return Feedback(f"{where} is {digit or 'blank'} already.", valid=False)
        if house := clash(self._grid, cell, digit):
            return Feedback(f"{where} cannot be {digit}: its {house} has one.", valid=False)
        self._grid[cell] = digit
        wrong = sum(own != right for own, right in zip(self._grid, self._solution, strict=True))
        solved = all(self._grid)
        text = f"{where} is now {digit or 'blank'}." + (" You won!" if solved else "")
        return Feedback(text, 1.0 if solved else 1 - wrong / self.puzzle.count(0), solved=solved)

    def board(self) -> dict[str, Any]:
        cells = "".join(str(digit or " ") for digit in self._grid)
        tones = "".join(
            "f" if given else "." if not own else "g" if own == right else "x"
            for given, own, right in zip(self.puzzle, self._grid, self._solution, strict=True)
        )
        rows, toned = ([text[at : at + 9] for at in range(0, 81, 9)] for text in (cells, tones))
        return {"rows": rows, "tones": toned, "box": 3}
