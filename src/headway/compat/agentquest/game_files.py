"""Read a file of games: a JSON object from a category to a list, or a plain list."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError, unknown_name
from headway.files.caching import cached_reader
from headway.files.json_rows import json_values
from headway.files.row import column_key
from headway.files.rows import read_data_text

_FORM = 'Write a JSON object from each category to its list of games, such as {"4 digits": ["1234"]}.'


def read_games(path: Path, category: str | None, checked: Callable[[Any], Any]) -> tuple[Any, ...]:
    """`checked` gives one game in its stored form, or raises."""
    games: tuple[Any, ...] = _read(_file_in(path) if path.is_dir() else path, category, checked)
    return games


@cached_reader
def _read(file: Path, category: str | None, checked: Callable[[Any], Any]) -> tuple[Any, ...]:
    values = [value for _, value in json_values(file, read_data_text(file, "file of games"))]
    if len(values) != 1 or not isinstance(values[0], dict | list):
        raise UsageError(f"{file} is not a file of games. {_FORM}")
    name, listed = _chosen(file, values[0], category) if isinstance(values[0], dict) else ("", values[0])
    place = f"{file}, category {name!r:.60}" if name else str(file)
    if not isinstance(listed, list) or not listed:
        raise UsageError(f"{place} has no list of games. {_FORM}")
    games = []
    for number, game in enumerate(listed, 1):
        try:
            games.append(checked(_with_leading_zeros(game, name)))
        except UsageError as error:
            raise UsageError(f"{place}, game {number}: {error}") from None
    return tuple(games)


def category_key(name: object) -> str:
    """So that "4 digits", "4_Digits" and 4 are one category."""
    return re.sub("_?(digit|letter)s?$", "", column_key(str(name)))


def _file_in(folder: Path) -> Path:
    files = list(folder.glob("*.json"))
    if len(files) != 1:
        raise UsageError(f"The folder {folder} has {len(files)} .json files. Give the path of one.")
    return files[0]


def _chosen(file: Path, categories: dict[str, Any], wanted: str | None) -> tuple[str, Any]:
    names = [name for name, value in categories.items() if isinstance(value, list)]
    if not names:
        raise UsageError(f"{file} has no list of games. {_FORM}")
    if wanted is None and len(names) > 1:
        raise UsageError(f"{file} has several categories. Give one as category: {', '.join(names):.300}.")
    for name in [wanted] if wanted in categories else names:
        if wanted is None or category_key(name) == category_key(wanted):
            return str(name), categories[str(name)]
    raise unknown_name("category", str(wanted), names, f"These are the categories in {file}.")


def _with_leading_zeros(game: Any, category: str) -> Any:
    """A secret that was saved as a number has lost them, and its category says how many."""
    digits = re.fullmatch("([0-9])_?digits?", column_key(category))
    return str(game).zfill(int(digits[1])) if digits and type(game) is int else game
