"""What a task and an agent are. They need no base class, and each method may be plain or async."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from headway.core.records import Decision, Feedback, Observation

Action = str | Decision | None
# A protocol cannot have optional members. docs/extending.md says what each of these means.
OPTIONAL_TASK_MEMBERS = (
    *("instructions", "action_form", "state_key", "may_repeat", "is_done", "observe", "on_tool", "board"),
    *("actors", "whose_turn", "max_steps", "episodes", "most_episodes", "version", "solver", "deterministic"),
    *("model_judged", "action_is_answer", "models", "notices", "check_tools", "blocking", "close"),
)


class Task(Protocol):
    """Something to solve. Either method may also take `context`, and `step` may take `actor`."""

    def reset(self, seed: int, /, *args: Any, **kwargs: Any) -> str | Feedback | Awaitable[str | Feedback]:
        """The first observation."""

    def step(self, action: str, /, *args: Any, **kwargs: Any) -> Feedback | Awaitable[Feedback]: ...


class Agent(Protocol):
    """A way to decide. `act` may also take `context` and `actor`."""

    def act(self, observation: Observation, /, *args: Any, **kwargs: Any) -> Action | Awaitable[Action]: ...


# A function of the observation, or else a class or function that makes an agent.
AgentFunction = Callable[..., Agent | Action | Awaitable[Action]]
