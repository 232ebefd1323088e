"""What a user gives for a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headway.core.messages import Model

# Whether a program's own tools may run again, or a function that shows their list to a person and asks.
Consent = bool | Callable[[str], bool]


@dataclass(frozen=True, slots=True)
class RunInputs:
    """The parts of a run as a user names them. For a stored run, None stands for what it had."""

    task: Any = None
    settings: Mapping[str, Any] | None = None
    agent: Any = None
    model: str | Model | None = None
    tools: Sequence[Any] | None = None
    # Tool options from flags: for a tool's name in capitals, or "*" for all.
    tool_overrides: dict[str, dict[str, Any]] | None = None
    # For a stored run: the values of "set", "extra" and "tool" that give its keys again.
    keys: Mapping[str, Any] = field(default_factory=dict, repr=False)
    scorers: Mapping[str, Any] | None = None
    # For a stored run: function tools run again, though their results are on record.
    rerun_tools: bool = False
    rerun_program: Consent = False
