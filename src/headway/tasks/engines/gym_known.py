"""Rules, names of actions and readable observations for the environments that come with Gymnasium."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from headway.core.errors import UsageError
from headway.tasks.engines.gym_rules import Success
from headway.tasks.engines.gym_table import Table

_COUNTING = "Rows count from 0 at the top, and columns from 0 at the left."
_CHANCE = "A move may take you to either side of the direction that you chose."


@dataclass(frozen=True, slots=True)
class Description:
    rules: str = "You act in an environment that answers each action with an observation and a reward."
    actions: Sequence[str] | None = None
    show: Callable[[Any], str] | None = None
    success: Success | None = None
    table: Table | None = None


def description_of(env: Any) -> Description:
    inner = env.unwrapped
    is_gymnasiums = type(inner).__module__.startswith("gymnasium.envs.")
    # A wrapper that changes a space also changes what its values mean.
    is_unchanged = env.observation_space is inner.observation_space and env.action_space is inner.action_space
    describe = _DESCRIBERS.get(type(inner).__name__)
    return describe(inner) if describe and is_gymnasiums and is_unchanged else Description()


def _drawn(rows: Sequence[str], row: int, column: int) -> str:
    marked = [*rows[:row], f"{rows[row][:column]}@{rows[row][column + 1 :]}", *rows[row + 1 :]]
    return "\n".join(marked)


def _walk(rules: str, actions: Sequence[str], rows: Sequence[str], transitions: Any) -> Description:
    cells = "".join(rows)
    table = Table(transitions, lambda state: cells[state] == "G")

    def show(state: int) -> str:
        row, column = divmod(int(state), len(rows[0]))
        fate = {"H": " You fell into a hole.", "G": " You reached the goal."}.get(cells[state], "")
        return f"{_drawn(rows, row, column)}\nYou are at row {row}, column {column}.{fate}"

    return Description(
        " ".join([rules, _COUNTING, _CHANCE if table.has_chance else ""]).strip(),
        actions,
        show,
        Success("the goal is reached", lambda end: cells[end.observation] == "G"),
        table,
    )


def _frozen_lake(env: Any) -> Description:
    arguments = env.spec.kwargs if env.spec else {}
    if arguments.get("map_name", "") is None and arguments.get("desc") is None:
        raise UsageError(
            "With no map_name, FrozenLake draws a map that no seed decides, so a run could not be resumed. "
            """Give a map: --set 'desc=["SFF", "FHF", "FFG"]'"""
        )
    rules = (
        "Cross a frozen lake to the goal G. On the map, @ is you, S is the start, F is safe ice, and H is a "
        "hole, which ends the game."
    )
    rows = [b"".join(row).decode() for row in env.desc.tolist()]
    return _walk(rules, ("left", "down", "right", "up"), rows, env.P)


def _cliff_walking(env: Any) -> Description:
    rules = (
        "Walk to the goal G. On the map, @ is you, S is the start, and C is a cliff, which costs 100 and "
        "sends you back to the start. Any other step costs 1."
    )
    height, width = env.shape
    rows = ["." * width] * (height - 1) + [f"S{'C' * (width - 2)}G"]
    return _walk(rules, ("up", "right", "down", "left"), rows, env.P)


def _taxi(env: Any) -> Description:
    rows = [b"".join(row).decode() for row in env.desc.tolist()]
    stops = [
        f"{name} (row {row}, column {column})" for name, (row, column) in zip("RGYB", env.locs, strict=True)
    ]
    table = Table(env.P, lambda state: True)

    def show(state: int) -> str:
        row, column, passenger, destination = env.decode(int(state))
        where = f"at {stops[passenger]}" if passenger < len(stops) else "in the taxi"
        return (
            f"{_drawn(rows, row + 1, 2 * column + 1)}\nThe taxi is at row {row}, column {column}. "
            f"The passenger is {where}. The destination is {stops[destination]}."
        )

    rules = (
        "Drive a taxi to the passenger, pick them up, drive to the destination and drop them off. On the "
        "map, @ is the taxi, and R, G, Y and B are stops. You can drive through : but not through |. North "
        f"is up. {_COUNTING} The delivery earns 20, a wrong pickup or dropoff costs 10, and any other step "
        f"costs 1. {_CHANCE if table.has_chance else ''}"
    )
    return Description(
        rules.strip(),
        ("south", "north", "east", "west", "pickup", "dropoff"),
        show,
        Success("the passenger is delivered", lambda end: end.terminated),
        table,
    )


def _blackjack(env: Any) -> Description:
    def show(hand: tuple[int, int, int]) -> str:
        total, dealer, has_ace = hand
        ace = ", with an ace that counts as 11" if has_ace else ""
        return f"Your cards add up to {total}{ace}. The dealer shows {'an ace' if dealer == 1 else dealer}."

    rules = (
        "Play one hand of blackjack. Get closer to 21 than the dealer, without going over. Hit takes a card. "
        "Stick ends your turn, and the dealer then draws to 17 or more."
    )
    return Description(rules, ("stick", "hit"), show, Success("the hand is won", lambda end: end.reward > 0))


def _labelled(*names: str) -> Callable[[Any], str]:
    return lambda values: ", ".join(f"{name} {value:.4f}" for name, value in zip(names, values, strict=True))


def _cart_pole(env: Any) -> Description:
    rules = (
        "Push a cart so that the pole on it stays upright. Positive numbers are to the right. It is over "
        "when the angle passes 0.2094 radians or the position passes 2.4, on either side."
    )
    return Description(
        rules, ("left", "right"), _labelled("position", "velocity", "angle", "angular velocity")
    )


def _mountain_car(env: Any) -> Description:
    rules = (
        "Drive a car out of a valley to the flag at position 0.5, on the right. The engine is too weak to "
        "climb straight up, so swing back and forth."
    )
    success = Success("the flag is reached", lambda end: end.terminated)
    return Description(rules, ("left", "coast", "right"), _labelled("position", "velocity"), success)


_DESCRIBERS: dict[str, Callable[[Any], Description]] = {
    "FrozenLakeEnv": _frozen_lake,
    "CliffWalkingEnv": _cliff_walking,
    "TaxiEnv": _taxi,
    "BlackjackEnv": _blackjack,
    "CartPoleEnv": _cart_pole,
    "MountainCarEnv": _mountain_car,
}
