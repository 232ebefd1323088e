"""Sudoku grids: 81 digits, row by row, with 0 for a blank."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from random import Random

Grid = tuple[int, ...]
# For each cell, its row, its column and its box, numbered apart.
_HOUSES = [(cell // 9, 9 + cell % 9, 18 + cell // 27 * 3 + cell % 9 // 3) for cell in range(81)]
_KINDS_OF_HOUSE = ("row", "column", "box")
_ALL_DIGITS = 0b1111111110
_MOVE = re.compile(r"\D{0,12}([1-9])\D{0,12}([1-9])\D{0,12}([0-9])\W{0,3}", re.ASCII)


def read_move(action: str) -> tuple[int, int] | None:
    """The cell and the digit."""
    found = _MOVE.fullmatch(action)
    return found and ((int(found[1]) - 1) * 9 + int(found[2]) - 1, int(found[3]))


def write_move(cell: int, digit: int) -> str:
    return f"{cell // 9 + 1} {cell % 9 + 1} {digit}"


def write_grid(grid: Sequence[int]) -> str:
    rows = (" ".join(str(digit or ".") for digit in grid[row * 9 : row * 9 + 9]) for row in range(9))
    return "\n".join(f"Row {number}: {row}" for number, row in enumerate(rows, 1))


def read_grid(text: str) -> Grid:
    rows = re.findall(r"^Row \d: (.*)", text, re.MULTILINE)[-9:]
    return tuple(0 if cell == "." else int(cell) for row in rows for cell in row.split())


def clash(grid: Sequence[int], cell: int, digit: int) -> str | None:
    """The kind of house that has this digit in another cell."""
    holders = [other for other in range(81) if grid[other] == digit != 0 and other != cell]
    for place, kind in enumerate(_KINDS_OF_HOUSE):
        if any(_HOUSES[other][place] == _HOUSES[cell][place] for other in holders):
            return kind
    return None


def options(grid: Sequence[int]) -> dict[int, int]:
    """For each blank, how many digits its row, column and box still allow."""
    used = _used(grid)
    return {cell: _free(used, cell).bit_count() for cell in range(81) if not grid[cell]}


def solutions(grid: Sequence[int], random: Random | None = None) -> Iterator[Grid]:
    cells, used = list(grid), _used(grid)

    def fill(blanks: list[int]) -> Iterator[Grid]:
        if not blanks:
            yield tuple(cells)
            return
        fewest = 10
        for blank in blanks:
            if (count := _free(used, blank).bit_count()) < fewest:
                cell, fewest = blank, count
                if count <= 1:
                    break
        digits = [digit for digit in range(1, 10) if _free(used, cell) >> digit & 1]
        for digit in random.sample(digits, len(digits)) if random else digits:
            cells[cell] = digit
            for house in _HOUSES[cell]:
                used[house] ^= 1 << digit
            yield from fill([blank for blank in blanks if blank != cell])
            for house in _HOUSES[cell]:
                used[house] ^= 1 << digit

    return fill([cell for cell in range(81) if not cells[cell]])


@lru_cache(maxsize=256)
def solution_of(puzzle: Grid) -> Grid:
    return next(solutions(puzzle))


def new_puzzle(seed: int, blanks: int) -> Grid:
    """Digits are taken out of a full grid for as long as one solution is left."""
    random = Random(seed)
    while True:
        grid = list(next(solutions([0] * 81, random)))
        for cell in random.sample(range(81), 81):
            digit, grid[cell] = grid[cell], 0
            if len(list(islice(solutions(grid), 2))) > 1:
                grid[cell] = digit
            if grid.count(0) == blanks:
                return tuple(grid)


def _used(grid: Sequence[int]) -> list[int]:
    used = [0] * 27
    for cell, digit in enumerate(grid):
        for house in _HOUSES[cell]:
            used[house] |= 1 << digit
    return used


def _free(used: list[int], cell: int) -> int:
    row, column, box = _HOUSES[cell]
    return _ALL_DIGITS & ~(used[row] | used[column] | used[box])
