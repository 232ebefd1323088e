"""What the loop knows of an agent that calls its model through the endpoint."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from headway.core.attachments import Attachment
from headway.core.details import Details
from headway.core.errors import HeadwayError
from headway.core.records import Call, Decision, Outcome


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where an agent's own client reaches its model and the task's tools. It is good for one episode."""

    url: str
    key: str = field(repr=False)
    mcp_url: str = field(repr=False)


@dataclass(slots=True)
class ModelStep:
    """A model call within an agent's turn."""

    number: int
    thought: str | None = None
    action: str | None = None
    observation: str = ""
    calls: tuple[Call, ...] = ()
    details: Details = field(default_factory=Details)
    attachments: tuple[Attachment, ...] = ()
    is_repeat: bool = False


class Ended(BaseException):
    """Ends the episode in mid-turn. Not an `Exception`, so that an agent's own handlers let it pass."""

    def __init__(self, outcome: Outcome, details: Details | None = None) -> None:
        self.outcome = outcome
        self.details = details or Details()


class ProgramFailed(HeadwayError):
    """An agent that is a command failed, as one in Python does by raising."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class Session(Protocol):
    """One actor's side of the endpoint in one episode."""

    @property
    def endpoint(self) -> Endpoint: ...

    @property
    def has_calls(self) -> bool:
        """Whether the agent has sent it any request for a model."""

    async def begin_turn(self) -> None: ...

    async def end_turn(self, decision: Decision) -> Decision:
        """Store the turn's steps but the last, which the decision that comes back stands for."""

    async def abort_turn(self, error: BaseException) -> None:
        """The agent raised. This raises in its place if the endpoint had refused it or failed it."""

    async def wait_until_stopped(self) -> None:
        """Until no further request will be answered, and those in flight are stored."""

    async def wait_for_answer(self) -> str:
        """From a program that stays alive between its turns."""

    def send_observation(self, text: str | None) -> None:
        """To that program. None tells it that the episode is over."""

    async def close(self) -> None: ...
