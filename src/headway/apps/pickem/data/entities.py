"""What is known about games. Times are seconds since 1970, and teams are franchise codes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

# No game takes longer.
GAME_SECONDS = 5 * 3600


def has_begun(kickoff: float, time_known: bool, now: float) -> bool:
    # A placeholder is the start of the game's day.
    return now >= kickoff + (0 if time_known else 12 * 3600)


class Week(NamedTuple):
    """The playoffs go on counting from the regular season, as in nflverse's files."""

    season: int
    number: int

    @property
    def last_regular(self) -> int:
        return 18 if self.season >= 2021 else 17

    def __str__(self) -> str:
        return f"{self.season} week {self.number}"


@dataclass(frozen=True, slots=True)
class Match:
    """A game as it is known at kickoff. Its result is kept apart, so that no predictor can be handed it."""

    id: str
    week: Week
    kickoff: float
    home: str
    away: str
    neutral: bool = False
    playoff: bool = False
    # False while the kickoff is a placeholder.
    time_known: bool = True
    # The points by which the market favours the home team.
    spread: float | None = None
    # Each pair is the home team's and then the away team's.
    rest: tuple[float, float] = (7, 7)
    quarterbacks: tuple[str, str] = ("", "")
    # The points that the market expects of both teams. Stored backtests hold a hash of the repr.
    total: float | None = field(default=None, repr=False)

    @property
    def teams(self) -> tuple[str, str]:
        return self.home, self.away

    def as_scheduled(self) -> Match:
        """Without what is known only near kickoff."""
        return replace(self, spread=None, quarterbacks=("", ""), total=None)


@dataclass(frozen=True, slots=True)
class LaterGame:
    week: int
    home: str
    away: str
    home_wins: float


@dataclass(frozen=True, slots=True)
class GameStatistics:
    """One team's in one game."""

    plays: float
    passing_yards: float
    rushing_yards: float
    first_downs: float
    expected_points: float
    sacks_taken: float
    giveaways: float
    field_goals_made: float
    field_goals_tried: float
    returns: float
    return_yards: float

    @property
    def yards(self) -> float:
        return self.passing_yards + self.rushing_yards


@dataclass(frozen=True, slots=True)
class Result:
    match: Match
    points: tuple[float, float]
    statistics: tuple[GameStatistics, GameStatistics] | None = None

    @property
    def margin(self) -> float:
        return self.points[0] - self.points[1]


@dataclass(frozen=True, slots=True)
class Statistics:
    """One team's in one season so far. Each group has its figures by name, and may be empty."""

    season: int
    # Wins, losses and ties.
    record: tuple[int, int, int]
    offence: dict[str, float]
    defence: dict[str, float]
    special_teams: dict[str, float]
    turnovers: dict[str, float]


@dataclass(frozen=True, slots=True)
class Injury:
    team: str
    player: str
    position: str
    status: str
    # None if the list does not say.
    reported: float | None


@dataclass(frozen=True, slots=True)
class Article:
    id: str
    headline: str
    text: str
    # When it was last changed, since that is the text that is read.
    time: float
    link: str
    tagged: tuple[str, ...] = ()
    body_link: str = ""


@dataclass(frozen=True, slots=True)
class Schedule:
    """One week's games, the results that are in, and a line on each game that cannot be picked."""

    week: Week
    matches: tuple[Match, ...]
    results: tuple[Result, ...] = ()
    skipped: tuple[str, ...] = ()
    byes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Forecast:
    """At exactly a half, the home team is picked."""

    home_wins: float
    reasons: tuple[str, ...]


class Learner(Protocol):
    def learn(self, result: Result) -> None: ...

    def forecast(self, match: Match) -> Forecast: ...
