"""The franchises, under nflverse's present codes."""

from __future__ import annotations

from dataclasses import dataclass

from headway.core.errors import unknown_name


@dataclass(frozen=True, slots=True)
class Team:
    code: str
    name: str
    espn_id: int


_TABLE = """
ATL 1 Atlanta Falcons, BUF 2 Buffalo Bills, CHI 3 Chicago Bears, CIN 4 Cincinnati Bengals,
CLE 5 Cleveland Browns, DAL 6 Dallas Cowboys, DEN 7 Denver Broncos, DET 8 Detroit Lions,
GB 9 Green Bay Packers, TEN 10 Tennessee Titans, IND 11 Indianapolis Colts, KC 12 Kansas City Chiefs,
LV 13 Las Vegas Raiders, LA 14 Los Angeles Rams, MIA 15 Miami Dolphins, MIN 16 Minnesota Vikings,
NE 17 New England Patriots, NO 18 New Orleans Saints, NYG 19 New York Giants, NYJ 20 New York Jets,
PHI 21 Philadelphia Eagles, ARI 22 Arizona Cardinals, PIT 23 Pittsburgh Steelers, LAC 24 Los Angeles Chargers,
SF 25 San Francisco 49ers, SEA 26 Seattle Seahawks, TB 27 Tampa Bay Buccaneers, WAS 28 Washington Commanders,
CAR 29 Carolina Panthers, JAX 30 Jacksonville Jaguars, BAL 33 Baltimore Ravens, HOU 34 Houston Texans
"""
TEAMS = {
    code: Team(code, name, int(number))
    for code, number, name in (entry.strip().split(" ", 2) for entry in _TABLE.split(","))
}
# Earlier cities, and other sources' spellings.
_ALIASES = {"OAK": "LV", "SD": "LAC", "STL": "LA", "LAR": "LA", "WSH": "WAS", "JAC": "JAX"}
_SHORT_NAMES = {"niners": "sf", "pats": "ne", "bucs": "tb", "jags": "jax", "vikes": "min", "fins": "mia"}
_BY_ESPN_ID = {str(team.espn_id): team.code for team in TEAMS.values()}


def franchise(code: str) -> str:
    code = code.strip().upper()
    return _ALIASES.get(code, code)


def team_called(name: str) -> str:
    """By its code, its name, its nickname, or a city that has one team."""
    written = " ".join(name.lower().replace(".", "").split())
    written = _SHORT_NAMES.get(written, written)
    for prefix, city in {"ny ": "new york ", "la ": "los angeles "}.items():
        written = city + written[3:] if written.startswith(prefix) else written
    found = [
        team.code
        for team in TEAMS.values()
        if team.code == franchise(written)
        or written in (team.name.lower(), *team.name.lower().rsplit(" ", 1))
    ]
    if len(found) != 1:
        raise unknown_name("team", name.strip()[:40], found or TEAMS)
    return found[0]


def by_espn_id(number: object) -> str | None:
    return _BY_ESPN_ID.get(str(number))


def name_of(code: str) -> str:
    return TEAMS[code].name if code in TEAMS else code
