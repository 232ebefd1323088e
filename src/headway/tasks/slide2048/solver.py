"""2048's reference player. It looks two moves ahead, for room, merges and rows that rise one way."""

from __future__ import annotations

from functools import cache
from itertools import pairwise

from headway.core.records import Observation
from headway.tasks.slide2048.rules import MOVES, Board, Row, blanks, slid, with_tile

# With this little room, where the next tile falls begins to matter.
_CROWDED = 4
_LOST = -(10**9)


class SlideSolver:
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
