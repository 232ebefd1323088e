"""2048 as a task."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING, Any

from headway.core.errors import UsageError, check_setting
from headway.core.records import Feedback
from headway.core.text import excerpt
from headway.tasks.slide2048.rules import MOVES, Board, blanks, slid, with_tile

if TYPE_CHECKING:
    from headway.tasks.slide2048.solver import SlideSolver

_CHANCE_OF_FOUR = 0.1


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
        from headway.tasks.slide2048.solver import SlideSolver

        return SlideSolver()

    def _with_new_tile(self, board: Board) -> Board:
        y, x = self._random.choice(blanks(board))
        return with_tile(board, y, x, 4 if self._random.random() < _CHANCE_OF_FOUR else 2)
