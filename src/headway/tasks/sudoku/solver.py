"""Sudoku's reference player."""

from __future__ import annotations

from collections.abc import Sequence

from headway.core.records import Observation
from headway.tasks.sudoku.grids import Grid, options, read_grid, solution_of, write_move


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
