"""What a predictor says of a game."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from headway.apps.pickem.data.entities import Match, Result


@dataclass(frozen=True, slots=True)
class Forecast:
    """At exactly a half, the home team is picked."""

    home_wins: float
    reasons: tuple[str, ...]


class Learner(Protocol):
    def learn(self, result: Result) -> None: ...

    def forecast(self, match: Match) -> Forecast: ...
