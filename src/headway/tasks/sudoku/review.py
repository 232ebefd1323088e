"""Review a game of Sudoku. Its possibilities are the digits that its blanks still allow, added up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from headway.core.records import Opening, Step
from headway.tasks.reviews import Remark
from headway.tasks.sudoku.game import best_move
from headway.tasks.sudoku.grids import Grid, clash, options, read_grid, read_move


def contradictions(opening: Opening, steps: Sequence[Step]) -> Iterator[str | None]:
    for step in steps:
        if (move := read_move(step.action or "")) is None:
            yield None
        elif step.valid:
            yield ""
        elif (puzzle := _seen(steps[0]))[move[0]] not in (0, move[1]):
            yield f"the given {puzzle[move[0]]}"
        else:
            house = clash(_seen(step), *move)
            yield f"the {move[1]} in its {house}" if house else ""


def remarks(opening: Opening, steps: Sequence[Step]) -> Iterator[Remark]:
    for step in steps:
        grid = list(_seen(step))
        best = best_move(_seen(steps[0]), grid)
        if step.valid and (move := read_move(step.action or "")):
            grid[move[0]] = move[1]
        yield Remark(sum(options(grid).values()), best)


def _seen(step: Step) -> Grid:
    return read_grid(step.details.observed)
