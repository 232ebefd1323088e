"""2048 as a task, with its reference player."""

from __future__ import annotations

from functools import cache
from itertools import pairwise
from random import Random
from typing import Any

from headway.core.errors import UsageError, check_setting
from headway.core.records import Feedback, Observation
from headway.core.text import excerpt

_CHANCE_OF_FOUR = 0.1
Row = tuple[int, ...]
Board = tuple[Row, ...]
MOVES = ("up", "down", "left", "right")
# With this little room, where the next tile falls begins to matter.
_CROWDED = 4
_LOST = -(10**9)


class Slide2048:
    """Slide and merge tiles until one reaches 512, or another target."""

    version = 1
    blocking = False
    action_form = MOVES

    def __init__(self, target: int = 512, size: int = 4) -> None:
        check_setting("size", size, 3, 6)
        check_setting("target", target, 8, 65_536)
        if target.bit_count() != 1:
            raise UsageError(f"The setting target must be a power of two, such as 512, not {target}.")
        self._target, self._size = target, size
        self.max_steps = max(target * 400 // 512, 50)
        self.instructions = (
            f"Make a tile of {target}. An action is up, down, left or right, and slides all tiles that way. "
            "Two equal tiles that meet become one of their sum. After each move a 2 or a 4 appears. A dot is "
            "an empty cell, and you lose when no move is left."
        )

    def reset(self, seed: int) -> str:
        self._random = Random(seed)
        self.state_key: Board = self._with_new_tile(self._with_new_tile(((0,) * self._size,) * self._size))
        self._first = max(map(max, self.state_key))
        return "Make your first move."

    def observe(self) -> str:
        return "\n".join(" ".join(str(tile or ".") for tile in row) for row in self.state_key)

    def is_done(self, action: str) -> bool:
        return False

    def step(self, action: str) -> Feedback:
        move = action.strip().lower()
        if move not in MOVES:
            return Feedback(f'"{excerpt(action, 40)}" is not up, down, left or right.', valid=False)
        if (moved := slid(self.state_key, move)) == self.state_key:
            return Feedback(f"Nothing can move {move}.", valid=False)
        self.state_key = board = self._with_new_tile(moved)
        largest = max(map(max, moved))
        if largest >= self._target:
            return Feedback(f"You made {largest}. You won!", solved=True)
        lost = all(slid(board, one) == board for one in MOVES)
        progress = (largest - self._first) / (self._target - self._first)
        return Feedback(
            f"Moved {move}." + (" No move is left. You lost." if lost else ""), progress, done=lost
        )

    def board(self) -> dict[str, Any]:
        heat = [
            "".join(str(min(tile.bit_length() - 1, 9)) if tile else "." for tile in row)
            for row in self.state_key
        ]
        return {"rows": [[tile or "" for tile in row] for row in self.state_key], "tones": heat}

    @staticmethod
    def solver() -> SlideSolver:
        return SlideSolver()

    def _with_new_tile(self, board: Board) -> Board:
        y, x = self._random.choice(blanks(board))
        return with_tile(board, y, x, 4 if self._random.random() < _CHANCE_OF_FOUR else 2)


def slid(board: Board, move: str) -> Board:
    if move in ("up", "down"):
        return tuple(
            zip(*slid(tuple(zip(*board, strict=True)), "left" if move == "up" else "right"), strict=True)
        )
    return tuple(map(_slid_left if move == "left" else _slid_right, board))


def blanks(board: Board) -> list[tuple[int, int]]:
    return [(y, x) for y, row in enumerate(board) for x, tile in enumerate(row) if not tile]


def with_tile(board: Board, y: int, x: int, tile: int) -> Board:
    return (*board[:y], (*board[y][:x], tile, *board[y][x + 1 :]), *board[y + 1 :])


@cache
def _slid_left(row: Row) -> Row:
    waiting, result = [tile for tile in row if tile], []
    while waiting:
        tile = waiting.pop(0)
        result.append(tile + waiting.pop(0) if waiting[:1] == [tile] else tile)
    return (*result, *[0] * (len(row) - len(result)))


@cache
def _slid_right(row: Row) -> Row:
    return _slid_left(row[::-1])[::-1]


class SlideSolver:
    """It looks two moves ahead, for room, merges and rows that rise one way."""

    blocking = False

    def act(self, observation: Observation) -> str:
        lines = observation.view.splitlines()
        board = tuple(tuple(0 if cell == "." else int(cell) for cell in line.split()) for line in lines)
        outcomes = {move: moved for move in MOVES if (moved := slid(board, move)) != board}
        crowded = len(blanks(board)) <= _CROWDED
        return max(outcomes, key=lambda move: _prospect(outcomes[move], crowded))


def _prospect(board: Board, crowded: bool) -> float:
    if not crowded:
        return _best_next(board) + _worth(board)
    room = blanks(board)
    return sum(_best_next(with_tile(board, y, x, 2)) for y, x in room) / len(room)


def _best_next(board: Board) -> int:
    return max((_worth(moved) for move in MOVES if (moved := slid(board, move)) != board), default=_LOST)


def _worth(board: Board) -> int:
    return sum(map(_line_worth, board)) + sum(map(_line_worth, zip(*board, strict=True)))


@cache
def _line_worth(line: Row) -> int:
    ranks = [tile.bit_length() for tile in line]
    pairs = sum(first == second for first, second in pairwise(filter(None, ranks)))
    steps = [first**3 - second**3 for first, second in pairwise(ranks)]
    against_the_grain = min(sum(step for step in steps if step > 0), -sum(step for step in steps if step < 0))
    return 40 * ranks.count(0) + 40 * pairs - against_the_grain
