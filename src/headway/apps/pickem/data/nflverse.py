"""Read nflverse's schedule and its weekly team statistics."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo

from headway.apps.pickem.data.cells import Cells, is_day_first
from headway.apps.pickem.data.entities import GameStatistics, Match, Result, Week
from headway.apps.pickem.data.history import History
from headway.apps.pickem.data.teams import franchise
from headway.core.errors import UsageError, unknown_name
from headway.files.rows import read_rows

_GAME_COLUMNS = ("season", "week", "gameday", "home_team", "away_team", "home_score", "away_score")
_STATISTICS_COLUMNS = ("season", "week", "team", "attempts", "carries", "passing_yards", "rushing_yards")
_GAME_TYPES = ("REG", "WC", "DIV", "CON", "SB", "POST", "PRE")
_USUAL_KICKOFF = time(13)
_LARGEST_SPREAD = 60
Statistics = dict[tuple[Week, str], GameStatistics]


def read_history(games: Path, statistics_files: Iterable[Path] = ()) -> History:
    statistics: Statistics = {}
    for file in statistics_files:
        statistics |= read_statistics(file)
    table = _table(games, "games file", _GAME_COLUMNS)
    day_first = is_day_first([cells.text("gameday") for cells in table])
    found: dict[tuple[Week, str, str], tuple[Match, tuple[float, float] | None]] = {}
    for cells in table:
        if cells.text("game_type").upper() != "PRE":
            game = match, _ = _match(cells, day_first), _points(cells)
            if found.setdefault((match.week, *match.teams), game) != game:
                raise cells.error(f"{match.id} is there twice, with other values. Remove one.")
    results = []
    for match, points in found.values():
        home, away = (statistics.get((match.week, team)) for team in match.teams)
        results += [Result(match, points, (home, away) if home and away else None)] if points else []
    return History([match for match, _ in found.values()], results)


def statistics_files(folder: Path) -> list[Path]:
    listed = sorted(folder.iterdir()) if folder.is_dir() else []
    files = [file for file in listed if file.name.lower().endswith((".csv", ".csv.gz"))]
    named = [file for file in files if file.name.lower().startswith("stats_team_week")]
    if not (files or folder.is_file()):
        raise UsageError(f"{folder} is not a folder with files such as stats_team_week_2023.csv.")
    return named or files or [folder]


def _table(path: Path, what: str, columns: tuple[str, ...]) -> list[Cells]:
    rows = read_rows(path, what, columns)
    if missing := [column for column in columns if column not in rows[0].values]:
        raise UsageError(f"The {what} {path} has no column {', '.join(missing)}. Give nflverse's file.")
    return [Cells(path, row) for row in rows]


def _week(cells: Cells) -> Week:
    return Week(cells.whole("season", 1970, 2200), cells.whole("week", 1, 30))


def _match(cells: Cells, day_first: bool | None) -> Match:
    week, clock = _week(cells), cells.clock("gametime")
    kind = cells.text("game_type").upper() or ("REG" if week.number <= week.last_regular else "POST")
    home, away = (cells.text(f"{side}_team", required=True).upper() for side in ("home", "away"))
    day, spread = cells.day("gameday", day_first), cells.number("spread_line")
    if kind not in _GAME_TYPES:
        raise cells.error(str(unknown_name("game_type", kind, _GAME_TYPES)))
    if named := next((team for team in (home, away) if not re.fullmatch(r"\w{1,4}", team)), None):
        raise cells.error(f"A team is written as its code, such as KC, not as {named!r:.40}.")
    if franchise(home) == franchise(away):
        raise cells.error(f"{home} cannot play itself.")
    if day.year - week.season not in (0, 1):
        raise cells.error(f"The gameday {day} is not in the season {week.season}.")
    if abs(spread or 0) > _LARGEST_SPREAD:
        raise cells.error(f"A spread_line of {spread:g} points cannot be right.")

    def quarterback(side: str) -> str:
        return " ".join((cells.text(f"{side}_qb_name") or cells.text(f"{side}_qb_id")).split()).title()

    return Match(
        cells.text("game_id") or f"{week.season}_{week.number:02}_{away}_{home}",
        week,
        datetime.combine(day, clock or _USUAL_KICKOFF, ZoneInfo("America/New_York")).timestamp(),
        franchise(home),
        franchise(away),
        neutral=cells.text("location").lower() == "neutral",
        playoff=kind != "REG",
        time_known=clock is not None,
        spread=spread,
        rest=(cells.number("home_rest") or 7, cells.number("away_rest") or 7),
        quarterbacks=(quarterback("home"), quarterback("away")),
        total=cells.number("total_line"),
    )


def _points(cells: Cells) -> tuple[float, float] | None:
    if not (cells.text("home_score") or cells.text("away_score")):
        return None
    return cells.whole("home_score", 0, 200), cells.whole("away_score", 0, 200)


def read_statistics(path: Path) -> Statistics:
    table = _table(path, "statistics file", _STATISTICS_COLUMNS)
    return {(_week(cells), franchise(cells.text("team"))): _game_statistics(cells) for cells in table}


def _game_statistics(cells: Cells) -> GameStatistics:
    def total(*columns: str) -> float:
        return sum(cells.number(column) or 0 for column in columns)

    fumbles = (f"{how}_fumbles_lost" for how in ("sack", "rushing", "receiving"))
    return GameStatistics(
        plays=total("attempts", "carries", "sacks_suffered"),
        passing_yards=total("passing_yards") - abs(total("sack_yards_lost")),
        rushing_yards=total("rushing_yards"),
        first_downs=total("passing_first_downs", "rushing_first_downs"),
        expected_points=total("passing_epa", "rushing_epa"),
        sacks_taken=total("sacks_suffered"),
        giveaways=total("passing_interceptions", *fumbles),
        field_goals_made=total("fg_made"),
        field_goals_tried=total("fg_att"),
        returns=total("punt_returns", "kickoff_returns"),
        return_yards=total("punt_return_yards", "kickoff_return_yards"),
    )
