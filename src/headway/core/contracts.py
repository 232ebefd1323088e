"""What a task, an agent and a scorer are. They need no base class, and each may be plain or async."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from headway.core.episode import Episode, Score
from headway.core.records import Decision, Feedback, Observation

Action = str | Decision | None
Verdict = bool | float | Score | None


class Task(Protocol):
    """Something to solve. Either method may also take `context`, and `step` may take `actor`.

    A protocol cannot have optional members, so `TaskInfo` declares those.
    """

    def reset(self, seed: int, /, *args: Any, **kwargs: Any) -> str | Feedback | Awaitable[str | Feedback]:
        """The first observation."""

    def step(self, action: str, /, *args: Any, **kwargs: Any) -> Feedback | Awaitable[Feedback]: ...


class Agent(Protocol):
    """A way to decide. `act` may also take `context` and `actor`."""

    def act(self, observation: Observation, /, *args: Any, **kwargs: Any) -> Action | Awaitable[Action]: ...


class Scorer(Protocol):
    """Scores a finished episode, or gives None where it does not apply. It may also take `context`."""

    def __call__(self, episode: Episode, /, *args: Any, **kwargs: Any) -> Verdict | Awaitable[Verdict]: ...


# A function of the observation, or else a class or function that makes an agent.
AgentFunction = Callable[..., Agent | Action | Awaitable[Action]]
