"""All that an environment and an agent must have. Each method may be plain or async."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from headway.core.records import Decision, Feedback


class Environment(Protocol):
    """A task. One is made for each episode. The reference page lists its optional members."""

    @property
    def reset(self) -> Callable[..., str | Feedback | Awaitable[str | Feedback]]:
        """`reset(seed)` sets up the instance for that seed and returns the first observation."""

    @property
    def step(self) -> Callable[..., Feedback | Awaitable[Feedback]]:
        """`step(action)` takes the action and answers it."""


class Agent(Protocol):
    """A way to decide. One is made for each actor of each episode."""

    @property
    def act(self) -> Callable[..., str | Decision | Awaitable[str | Decision]]:
        """`act(observation)` or `act(observation, context)` returns the next action."""
