"""The records that pass between task, agent and store."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from headway.core.forms import Form

Outcome = Literal["solved", "failed", "out_of_steps", "stuck", "out_of_budget", "error"]
OUTCOMES: tuple[Outcome, ...] = ("solved", "failed", "out_of_steps", "stuck", "out_of_budget", "error")
# How an agent is told of the action that a fork took in its place.
IMPOSED = "This action was taken for you: "


@dataclass(frozen=True, slots=True)
class Feedback:
    """A task's answer to an action. The agent hears `text`, and never `progress`.

    Progress that is left out stays as it was, or becomes 1 if `solved`. `done` without `solved` is a loss.
    """

    text: str
    progress: float | None = None
    valid: bool = True
    solved: bool = False
    done: bool = False


@dataclass(frozen=True, slots=True)
class Observation:
    """All that an agent sees on its turn."""

    text: str
    # The step that is to be decided, from 1.
    step: int = 1
    # The action that `text` answers, and whether it was accepted.
    action: str | None = None
    valid: bool = True
    form: Form | None = None
    # If the action called tools, what each gave.
    results: tuple[str, ...] = ()
    # After a refusal, every action that the guard would refuse.
    stuck: tuple[str, ...] = ()
    # What the task's `observe` gave. It is the end of `text`, and replaces that of earlier turns.
    view: str = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class ToolUse:
    """A call of a tool. `text` is what followed its keyword or, if `native`, a JSON object."""

    name: str
    text: str
    native: bool = False


@dataclass(frozen=True, slots=True)
class ToolResult:
    text: str
    ok: bool = True


def responses(results: Iterable[str]) -> str:
    """What tools gave, as one observation."""
    return "\n".join(f"RESPONSE {text}" for text in results)


@dataclass(frozen=True, slots=True)
class Decision:
    """An agent's move. With no action the step is invalid, and the agent hears `problem`."""

    action: str | None
    thought: str | None = None
    problem: str = "No action was given."
    # The calls that the action stands for. If None, it is a call if it starts with a tool's keyword.
    uses: tuple[ToolUse, ...] | None = None


@dataclass(frozen=True, slots=True)
class Opening:
    """How an episode began, as its first actor saw it."""

    instructions: str
    text: str
    progress: float


def briefing(instructions: str, first_observation: str) -> str:
    return f"{instructions}\n\n{first_observation}".strip()


@dataclass(slots=True)
class Step:
    number: int
    actor: str
    thought: str | None
    action: str | None
    observation: str
    valid: bool
    progress: float
    # How many of this actor's actions so far were repeats.
    repeats: int
    notes: Mapping[str, Any] | None = None
    # For a nested agent's step: the branch that the agent runs on, and the step that it works for.
    branch: str = ""
    parent: int | None = None

    @property
    def actors_branch(self) -> str:
        return f"{self.branch}>{self.actor}" if self.branch else self.actor


@dataclass(slots=True)
class Tally:
    """An episode's running totals. With no outcome it is unfinished."""

    outcome: Outcome | None = None
    error: str | None = None
    steps: int = 0
    progress: float = 0.0
    best_progress: float = 0.0
    repeats: int = 0
    # The steps that could have been repeats: all but each actor's first.
    chances: int = 0
    invalid: int = 0
    refusals: int = 0
    # Notes on a turn that never became a step, such as the refusals that ended a stuck episode.
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def crashed(self) -> bool:
        """It failed because the user's agent raised an exception."""
        return self.outcome == "failed" and self.error is not None

    @property
    def scored(self) -> bool:
        return self.outcome is not None and self.outcome != "error"
