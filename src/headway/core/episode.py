"""A finished episode as a scorer sees it, and what a scorer gives back."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from headway.core.attachments import Attachment
from headway.core.errors import UsageError
from headway.core.records import Call, Outcome
from headway.core.sandbox import Sandbox

# The scorer of this name decides whether an episode is solved.
SUCCESS = "success"


def no_sandbox() -> Sandbox:
    raise UsageError("The run had no sandbox. Run it with --sandbox bwrap.")


@dataclass(frozen=True, slots=True)
class Score:
    value: bool | float
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Unknown:
    """What a built-in scorer gives where Headway did not see enough for a score."""

    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Episode:
    """What is not known, such as the cost of an imported episode, is None."""

    number: int = 0
    # The case's row. Empty for a task that has no cases.
    case: dict[str, Any] = field(default_factory=dict)
    # As the task ended it, before any scorer.
    outcome: Outcome | None = None
    # The agent's last action, unless that was a tool call.
    answer: str | None = None
    # The conversation, in OpenAI's form.
    messages: list[dict[str, Any]] = field(default_factory=list, repr=False)
    # What each model was sent and what it replied, sub-agents and side calls too. Each has its `messages`.
    conversations: list[dict[str, Any]] = field(default_factory=list, repr=False)
    calls: list[Call] = field(default_factory=list)
    # All that the agent was given, each once.
    attachments: list[Attachment] = field(default_factory=list)
    steps: int = 0
    seconds: float | None = None
    # The agent's own, without those of a simulated user or a scorer.
    tokens: int | None = None
    cost: float | None = None
    _tools_in_sight: Collection[str] | None = field(default=None, repr=False, compare=False)
    _get_state: Callable[[], Any] = field(default=lambda: None, repr=False, compare=False)
    _get_sandbox: Callable[[], Sandbox] = field(default=no_sandbox, repr=False, compare=False)

    @property
    def sandbox(self) -> Sandbox:
        """As the agent left it, with the case's test files."""
        return self._get_sandbox()

    @property
    def state(self) -> Any:
        """The object that the task's tools work on, as the episode left it. None if there is none."""
        return self._get_state()
