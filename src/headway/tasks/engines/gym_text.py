"""A Gymnasium environment's actions from text, and its observations as text."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from headway.core.errors import UsageError

_MOST_LISTED = 1000
_MOST_NUMBERS = 1000
_WHOLE_NUMBER = r"-?\d{1,18}"


@dataclass(frozen=True, slots=True)
class Actions:
    # What the agent is told of them.
    rules: str
    # The environment's value for a text, or None if it is no action.
    read: Callable[[str], Any]
    form: str | Sequence[str] | None = None
    names: Sequence[str] = ()
    is_text: bool = False


def actions_of(space: Any, names: str | Sequence[str] | None) -> Actions:
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        values = range(int(space.start), int(space.start + space.n))
        return _named(values, names) if names else _numbers([values], lambda numbers: numbers[0])
    if isinstance(space, spaces.MultiDiscrete):
        ranges = [range(low, low + size) for low, size in zip(space.start.flat, space.nvec.flat, strict=True)]
    elif isinstance(space, spaces.MultiBinary):
        ranges = [range(2)] * math.prod(space.shape)
    elif not isinstance(space, spaces.Text):
        kind = "continuous" if isinstance(space, spaces.Box) else "neither text nor discrete"
        raise UsageError(
            f"This environment's actions are {kind}: {space}. The task gym takes Discrete, MultiDiscrete, "
            "MultiBinary or Text. Write a function that wraps it, as with gymnasium.wrappers."
            "DiscretizeAction, and give --set env=path/to/file.py:function."
        )
    if names:
        raise UsageError(f"The setting actions names Discrete actions, and these are {type(space).__name__}.")
    if isinstance(space, spaces.Text):
        return _texts(space)
    return _numbers(ranges, lambda numbers: np.array(numbers, space.dtype).reshape(space.shape))


def _named(values: range, given: str | Sequence[str]) -> Actions:
    names = [str(name).strip() for name in (given.split(",") if isinstance(given, str) else given)]
    by_name = {name.casefold(): value for name, value in zip(names, values, strict=False) if name}
    if not len(names) == len(by_name) == len(values):
        raise UsageError(
            f"The setting actions needs {len(values):,} different names, in the environment's order and "
            f"with commas between them, not {given!r}."
        )
    rules = f"The actions are: {', '.join(names)}."
    return Actions(rules, lambda text: by_name.get(text.strip().casefold()), names, names)


def _numbers(ranges: list[range], value_of: Callable[[list[int]], Any]) -> Actions:
    def read(text: str) -> Any:
        words = text.replace(",", " ").split()
        if len(words) != len(ranges) or not all(re.fullmatch(_WHOLE_NUMBER, one, re.ASCII) for one in words):
            return None
        numbers = list(map(int, words))
        fits = all(number in allowed for number, allowed in zip(numbers, ranges, strict=True))
        return value_of(numbers) if fits else None

    spans = ", ".join(f"from {one[0]} to {one[-1]}" for one in ranges)
    what = f"{len(ranges)} whole numbers with spaces between them:" if ranges[1:] else "a whole number"
    parts = [f"({'|'.join(map(str, one))})" if len(one) <= _MOST_LISTED else _WHOLE_NUMBER for one in ranges]
    is_listed = len(ranges) == 1 and len(ranges[0]) <= _MOST_LISTED
    form = list(map(str, ranges[0])) if is_listed else " ".join(parts)
    return Actions(f"An action is {what} {spans}.", read, form)


def _texts(space: Any) -> Actions:
    rules = f"An action is a text of {space.min_length:,} to {space.max_length:,} characters"
    if len(space.characters) < 95:  # Fewer than ASCII prints, so the agent could easily write another.
        rules += f", each one of {space.characters!r}"
    return Actions(f"{rules}.", lambda text: text if text in space else None, is_text=True)


def check_observations(space: Any) -> None:
    if (size := _size_of(space)) > _MOST_NUMBERS:
        raise UsageError(
            f"This environment's observations have {size:,} numbers, as a picture would, and the task gym "
            f"shows at most {_MOST_NUMBERS:,}. If it can draw itself as text, add --set render_mode=ansi."
        )


def _size_of(space: Any) -> int:
    parts = getattr(space, "spaces", None)
    if parts is None:
        return math.prod(space.shape or ())
    return sum(map(_size_of, parts.values() if isinstance(parts, Mapping) else parts))


def as_text(observation: Any) -> str:
    if isinstance(observation, Mapping):
        return "\n".join(f"{name}: {_inline(value)}" for name, value in observation.items())
    return str(observation) if isinstance(observation, str) else f"Observation: {_inline(observation)}"


def _inline(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{name}: {_inline(one)}" for name, one in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
