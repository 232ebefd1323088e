"""Review the steps of a game afterwards, as a chess engine would."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from importlib import import_module
from types import ModuleType
from typing import Any

from headway.core.config import RunConfig
from headway.core.errors import UsageError
from headway.core.records import Opening, Step
from headway.store.runs import RunRow, Store

# The version of each task whose steps its review can read.
_REVIEWED = {"mastermind": 1, "wordle": 1, "hangman": 1, "sudoku": 1}


def reviewer_of(config: RunConfig) -> ModuleType | None:
    if _REVIEWED.get(config.task, 0) != config.task_version or config.task not in _REVIEWED:
        return None
    return import_module(f"headway.tasks.{config.task}.review")


def moves_among(steps: Sequence[Step]) -> list[Step]:
    """A call of a tool is no move of the game."""
    return [step for step in steps if not step.calls]


def review(store: Store, row: RunRow, episode: int) -> list[dict[str, Any]]:
    if (reviewer := reviewer_of(row.config)) is None:
        raise UsageError(f"Run {row.id} is of {row.config.task}. Only {', '.join(_REVIEWED)} have a review.")
    past = store.record(row.id, episode, with_calls=False).past
    if past.opening is None:
        raise UsageError(f"Run {row.id} has not played an episode {episode}. Episodes count from 0.")
    moves = moves_among(past.steps)
    found = zip(
        moves,
        reviewer.contradictions(past.opening, moves),
        reviewer.remarks(past.opening, moves),
        strict=True,
    )
    return [
        {
            "step": step.number,
            "action": step.action,
            "valid": step.valid,
            "contradiction": None if broken is None else bool(broken),
            "contradicts": broken or None,
            **asdict(remark),
        }
        for step, broken, remark in found
    ]


def contradicting(reviewer: ModuleType, opening: Opening, steps: Sequence[Step]) -> tuple[int, int]:
    """How many moves contradicted what had been told, and how many moves there were."""
    verdicts = [one for one in reviewer.contradictions(opening, moves_among(steps)) if one is not None]
    return sum(map(bool, verdicts)), len(verdicts)
