"""What passes between a script and a driver."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass
class Action:
    """A value of None stands for a reply that could not be read."""

    value: Any = None

    def __str__(self) -> str:
        return " ".join(str(one) for one in vars(self).values() if one is not None)


@dataclass
class State:
    value: Any = None
    # As the task measured it, if one did.
    progress: float | None = field(default=None, kw_only=True, compare=False, repr=False)


@dataclass
class Observation:
    output: str
    success: bool = False
    can_proceed: bool = True


class Interaction(NamedTuple):
    """One step. The state is the one after it."""

    action: Action
    state: State
    observation: Observation
