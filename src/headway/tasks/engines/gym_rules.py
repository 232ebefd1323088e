"""Success and progress in a Gymnasium environment, which itself gives only rewards."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from headway.core.errors import UsageError, unknown_name
from headway.tasks.engines.gym_table import Table

# Progress is 1 only on success.
_MOST_PROGRESS = 0.99


@dataclass(frozen=True, slots=True)
class Moment:
    """What `reset` or `step` gave, and the rewards so far."""

    observation: Any
    info: Mapping[str, Any]
    reward: float = 0.0
    total: float = 0.0
    terminated: bool = False
    truncated: bool = False


@dataclass(frozen=True, slots=True)
class Success:
    # Follows "solved when".
    text: str
    # Asked once, when the environment has ended.
    holds: Callable[[Moment], bool]


# From the first moment and the present one. None leaves the progress as it was.
Progress = Callable[[Moment, Moment], float | None]


def success_rule(given: str | None, known: Success | None, threshold: float | None) -> Success:
    if given is None and known:
        return known
    if given is None and threshold is None:
        return Success(
            "the episode terminates with a last reward above 0, unless the environment reports is_success",
            lambda end: bool(end.info.get("is_success", end.terminated and end.reward > 0)),
        )
    match (f"return:{threshold}" if given is None else str(given)).split(":", 1):
        case ["terminated"]:
            return Success("the episode terminates before its time limit", lambda end: end.terminated)
        case ["truncated"]:
            return Success("the episode lasts until its time limit", lambda end: not end.terminated)
        case ["return", text] if (least := _number(text)) is not None:
            return Success(
                f"the episode ends with rewards that add up to at least {least:g}",
                lambda end: round(end.total, 9) >= least,
            )
        case ["reward", text] if (last := _number(text)) is not None:
            return Success(
                f"the episode terminates with a last reward of at least {last:g}",
                lambda end: end.terminated and end.reward >= last,
            )
        case ["info", key] if key:
            return Success(f"the episode ends with {key} true", lambda end: bool(_from_info(end, key)))
    raise UsageError(
        f"The setting success is terminated, truncated, return:X, reward:X or info:KEY, not {given!r}."
    )


def progress_rule(given: str | None, table: Table | None) -> Progress | None:
    """None if nothing measures it."""
    if given is None:
        return None if table is None else lambda first, now: _way_gone(table, first, now)
    kind, _, rest = str(given).partition(":")
    if kind == "info" and rest:
        return lambda first, now: _share(float(_from_info(now, rest)))
    if kind == "return" and (goal := _number(rest)) is not None and goal > 0:
        return lambda first, now: _share(now.total / goal)
    raise UsageError(f"The setting progress is info:KEY, or return:X with X above 0, not {given!r}.")


def _way_gone(table: Table, first: Moment, now: Moment) -> float | None:
    whole, left = table.distances.get(first.observation), table.distances.get(now.observation)
    return None if whole is None or left is None else _share(1 - left / whole)


def _share(value: float) -> float:
    return min(max(value, 0.0), _MOST_PROGRESS)


def _from_info(moment: Moment, key: str) -> Any:
    if key not in moment.info:
        raise unknown_name("key of the environment's info", key, map(str, moment.info))
    return moment.info[key]


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
