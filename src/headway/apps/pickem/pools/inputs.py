"""Read what a user brings for one week: pick shares, the pool's own lines, and picks of their own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from headway.apps.pickem.data.cells import Cells
from headway.apps.pickem.data.entities import Match
from headway.apps.pickem.data.teams import team_called
from headway.core.errors import UsageError
from headway.files.rows import read_rows
from headway.files.table import naming_line

_LARGEST_LINE = 60
_EVEN_LINES = ("pk", "pick", "pick'em", "even", "ev")


def read_shares(path: Path, matches: Sequence[Match]) -> dict[str, float]:
    """By game: the share of other entries that take the home team. One team of a game is enough."""
    rows = list(_rows(path, "file of pick shares", "share", matches))
    numbers = [_without(cells, "share", r"\s*%$").number("share", required=True) or 0 for cells, _, _ in rows]
    shares: dict[str, dict[int, float]] = {}
    signs = ["%" in cells.text("share") for cells, _, _ in rows]
    in_percent = any(number > 1 and not sign for number, sign in zip(numbers, signs, strict=True))
    for (cells, match, side), number, sign in zip(rows, numbers, signs, strict=True):
        share = number / 100 if in_percent or sign else number
        if not 0 <= share <= 1:
            raise cells.error(f"A share is from 0 to 100%, not {cells.text('share')}.")
        (both := shares.setdefault(match.id, {}))[side] = share
        if len(both) == 2 and not 0.8 <= sum(both.values()) <= 1.05:
            raise cells.error(
                f"The shares of {match.away} and {match.home} add up to {sum(both.values()):.0%}."
            )
    return {
        game: both[0] / sum(both.values()) if len(both) == 2 else both.get(0, 1 - both.get(1, 0))
        for game, both in shares.items()
    }


def read_lines(path: Path, matches: Sequence[Match]) -> dict[str, float]:
    """By game: the points by which the pool favours the home team. In the file, a favourite has a minus."""
    lines: dict[str, float] = {}
    for cells, match, side in _rows(path, "file of lines", "line", matches):
        is_even = cells.text("line").lower() in _EVEN_LINES
        halves = _without(cells, "line", r"\s*½$", ".5")
        line = 0 if is_even else halves.number("line", required=True) or 0
        if abs(line) > _LARGEST_LINE or not float(2 * line).is_integer():
            raise cells.error(f"A line is in whole or half points, up to {_LARGEST_LINE}, not {line:g}.")
        if lines.setdefault(match.id, home := (line if side else -line) + 0.0) != home:
            raise cells.error(f"The lines of {match.away} and {match.home} must be each other's opposite.")
    return lines


def read_own_picks(written: Sequence[str], matches: Sequence[Match]) -> dict[str, tuple[str, int | None]]:
    """By game: the team, and its points if they are given."""
    picks: dict[str, tuple[str, int | None]] = {}
    for one in (part for text in written for part in text.split(",")):
        name, has_points, points = (part.strip() for part in one.partition("="))
        team = team_called(name)
        match = _game_of(team, matches)
        if has_points and not (re.fullmatch(r"[0-9]{1,2}", points) and 1 <= int(points) <= len(matches)):
            raise UsageError(f"The points of {team} must be from 1 to {len(matches)}, not {points!r:.20}.")
        pick = team, int(points) if has_points else None
        if picks.setdefault(match.id, pick) != pick:
            raise UsageError(f"{match.away} at {match.home} is picked twice. Keep one --pick for it.")
    return picks


def _rows(path: Path, what: str, column: str, matches: Sequence[Match]) -> Iterator[tuple[Cells, Match, int]]:
    seen = set()
    for row in read_rows(path, what, ("team", column)):
        cells = Cells(path, row)
        name = cells.text("team", required=True)
        with naming_line(path, row.line):
            match = _game_of(team := team_called(name), matches)
        if team in seen:
            raise cells.error(f"{team} is there twice. Remove one.")
        seen.add(team)
        yield cells, match, match.teams.index(team)


def _without(cells: Cells, column: str, sign: str, instead: str = "") -> Cells:
    plain = re.sub(sign, instead, cells.text(column, required=True))
    return Cells(cells.path, replace(cells.row, values={column: plain}))


def _game_of(team: str, matches: Sequence[Match]) -> Match:
    for match in matches:
        if team in match.teams:
            return match
    raise UsageError(f"{team} has no game to pick in {matches[0].week}.")
