"""Order a team's injuries by how much they matter."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from headway.apps.pickem.data.entities import Injury

# Rough chances that the player misses the game. Any other status, such as injured reserve, keeps him out.
_MAY_PLAY = {"doubtful": 0.8, "questionable": 0.3, "day-to-day": 0.2, "probable": 0.05}
# ESPN's list does not say who starts. That is known only of quarterbacks, from past games.
_STARTING_QUARTERBACK, _OTHER_QUARTERBACK, _SOME_QUARTERBACK = 10.0, 0.3, 3.0
_POSITIONS = dict.fromkeys(("WR", "OT", "T", "DE", "EDGE", "CB"), 1.5) | dict.fromkeys(
    ("K", "PK", "P", "LS"), 0.5
)


def by_importance(injuries: Iterable[Injury], quarterbacks: Collection[str]) -> list[Injury]:
    """`quarterbacks` are those who start, or lately did. Of two alike, the newer report comes first."""
    starters = {_plain(name) for name in quarterbacks if name}

    def importance(injury: Injury) -> float:
        weight = _POSITIONS.get(injury.position, 1)
        if injury.position == "QB":
            known = _STARTING_QUARTERBACK if _plain(injury.player) in starters else _OTHER_QUARTERBACK
            weight = known if starters else _SOME_QUARTERBACK
        return weight * _MAY_PLAY.get(injury.status.lower(), 1)

    return sorted(injuries, key=lambda one: (-importance(one), -(one.reported or float("inf"))))


def _plain(name: str) -> str:
    """Without the dots and the Jr. or II on which sources differ."""
    return " ".join(name.lower().replace(".", "").split()[:2])
