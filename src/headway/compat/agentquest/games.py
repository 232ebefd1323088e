"""One game of each benchmark: check it as a user gives it, and put it in the one form that is stored."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import clean, excerpt
from headway.files.row import column_key
from headway.tasks.mastermind.game import Mastermind
from headway.tasks.slide2048.game import Slide2048
from headway.tasks.sudoku.grids import Grid, clash
from headway.tasks.words.lists import LENGTHS

_LONGEST_WORD = 45
_LONGEST_TEXT = 10_000
_BLANKS = "*._0"


def secret_number(given: Any) -> str:
    secret = _as_text(given)
    if not secret:
        raise UsageError(
            f"The secret must be a string of 4 to 8 digits, such as '0918', not {_shown(given)}."
        )
    return Mastermind(secret=excerpt(secret, 40)).secret


def hangman_word(given: Any) -> str:
    return _word(given, 1, _LONGEST_WORD)


def wordle_word(given: Any) -> str:
    return _word(given, LENGTHS[0], LENGTHS[-1])


def plain_text(given: Any) -> str:
    text = " ".join(_as_text(given).split())
    if not re.search("[A-Za-z]", text):
        raise UsageError(f"A cipher's goal is a text with letters from a to z, not {_shown(given)}.")
    if len(text) > _LONGEST_TEXT:
        raise UsageError(f"The text is longer than the limit of {_LONGEST_TEXT:,} characters.")
    return text


def target_tile(given: Any) -> int:
    if not re.fullmatch("[0-9]{1,6}", text := _as_text(given)):
        raise UsageError(f"The goal is the tile to make, such as 2048, not {_shown(given)}.")
    Slide2048(int(text))
    return int(text)


def sudoku(given: Any) -> dict[str, str]:
    fields = _fields(given)
    if fields.get("board") is None or fields.get("answer") is None:
        raise UsageError("A Sudoku needs its board and its answer.")
    board, answer = read_board(fields["board"]), read_board(fields["answer"], "answer")
    if all(board) or not all(answer):
        raise UsageError("The board must have an empty cell, and the answer none. Are they swapped?")
    for cell, digit in enumerate(answer):
        where = f"line {cell // 9 + 1}, cell {cell % 9 + 1}"
        if board[cell] not in (0, digit):
            raise UsageError(f"At {where}, the board has {board[cell]} and the answer has {digit}.")
        if house := clash(answer, cell, digit):
            raise UsageError(f"The answer is no solution: the {digit} at {where} is twice in its {house}.")
    return {"board": write_board(board), "answer": write_board(answer)}


def read_board(given: Any, what: str = "board") -> Grid:
    """From nine lines, a list of lines, or a list of rows."""
    cells = re.sub(r"[\s|,+-]", "", _joined(given.tolist() if hasattr(given, "tolist") else given))
    if stray := re.search(f"[^1-9{_BLANKS}]", cells):
        raise UsageError(f"The {what} has {stray[0]!r}. A cell is a digit, or * if it is empty.")
    if len(cells) != 81:
        raise UsageError(f"The {what} has {len(cells)} cells. Write nine lines of nine, as 5|3|*|*|7|*|*|*|*")
    return tuple(0 if cell in _BLANKS else int(cell) for cell in cells)


def write_board(grid: Sequence[int]) -> str:
    return "\n".join("|".join(str(digit or "*") for digit in grid[at : at + 9]) for at in range(0, 81, 9))


def question(given: Any) -> dict[str, Any]:
    fields = _fields(given)
    answer = _as_text(fields.get("answer", fields.get("final_answer")))
    if not answer:
        raise UsageError(
            "The goal is the right answer, or a game from load_data, and this one has no answer."
        )
    asked = _as_text(fields.get("question", fields.get("problem")))
    return {"question": asked, "answer": answer, "choices": list(map(_as_text, fields.get("choices") or ()))}


def alfworld_file(given: Any) -> str:
    path = Path(given if isinstance(given, str | os.PathLike) else "").expanduser().resolve()
    file = path / "game.tw-pddl" if path.is_dir() else path
    if file.suffix != ".tw-pddl" or not file.is_file():
        raise UsageError(f"An ALFWorld goal is the path of a game.tw-pddl file, and {_shown(given)} is not.")
    return str(file)


def _word(given: Any, shortest: int, longest: int) -> str:
    word = given.strip().lower() if isinstance(given, str) else ""
    if not re.fullmatch(f"[a-z]{{{shortest},{longest}}}", word):
        raise UsageError(
            f"The secret must be a word of {shortest} to {longest} letters from a to z, not {_shown(given)}."
        )
    return word


def _fields(given: Any) -> dict[str, Any]:
    return {column_key(str(name)): one for name, one in given.items()} if isinstance(given, Mapping) else {}


def _joined(given: Any) -> str:
    if isinstance(given, list | tuple):
        return "".join(map(_joined, given))
    return "*" if given is None else str(given)


def _as_text(given: Any) -> str:
    """Empty for what is neither a text nor a number."""
    return "" if given is None or isinstance(given, bool | list | Mapping) else clean(str(given)).strip()


def _shown(given: Any) -> str:
    return excerpt(repr(given), 60)
