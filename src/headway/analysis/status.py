"""Whether a run has come to its end."""

from collections.abc import Mapping
from typing import Literal

from headway.core.config import RunConfig

Status = Literal["finished", "errors", "stopped", "running"]


def resting_status(config: RunConfig, outcomes: Mapping[str, int]) -> Status:
    """Give the status that a run has while no process works on it."""
    if sum(outcomes.values()) < config.episodes or config.unfinished_scorers:
        return "stopped"
    return "errors" if outcomes["error"] else "finished"
