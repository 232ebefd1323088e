"""What the world tells a planner, beyond its observation."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Outlook:
    # They hold the goal, which may have changed.
    instructions: str
    # How many different things the actor has been told.
    heard: int
    # Patterns for the plans that would work from here, each of one action or of two lines.
    plans: tuple[str, ...]
    # What the task would answer if the action failed. None if it would work.
    why_not: Callable[[str], str | None]


class WithOutlook(ABC):
    """A task that can say beforehand what would work."""

    @abstractmethod
    def outlook(self, actor: str) -> Outlook: ...
