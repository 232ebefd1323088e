"""How the tiles of 2048 move."""

from __future__ import annotations

from functools import cache

Row = tuple[int, ...]
Board = tuple[Row, ...]
MOVES = ("up", "down", "left", "right")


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
