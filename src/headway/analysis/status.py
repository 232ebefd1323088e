"""Whether a run has come to its end."""

from collections.abc import Mapping
from typing import Any, Literal

Status = Literal["finished", "errors", "stopped", "running"]


def resting_status(settings: Mapping[str, Any], outcomes: Mapping[str, int]) -> Status:
    """Give the status that a run has while no process works on it."""
    if sum(outcomes.values()) < settings["episodes"] or settings["unfinished_scorers"]:
        return "stopped"
    return "errors" if outcomes["error"] else "finished"
