"""What a task states about itself, read once. A member of another type is the user's own, and is ignored."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from headway.core.parts import actors_of, has_member
from headway.core.text import as_stored


@dataclass(frozen=True, slots=True)
class TaskInfo:
    actors: tuple[str, ...]
    version: Any
    max_steps: int | None
    episodes: int | None
    most_episodes: int
    deterministic: bool
    model_judged: bool
    action_is_answer: bool
    # The models that it asks itself. None stands for the run's own.
    models: tuple[str | None, ...]
    notices: tuple[str, ...]
    check_tools: Callable[[set[str]], None] | None
    has_solver: bool


def read_task_info(task: Any) -> TaskInfo:
    def stated(name: str, kinds: Any, default: Any = None) -> Any:
        value = getattr(task, name, None)
        return value if isinstance(value, kinds) else default

    def listed(name: str, kinds: Any) -> tuple[Any, ...]:
        items = stated(name, list | tuple, ())
        return tuple(items) if all(isinstance(item, kinds) for item in items) else ()

    return TaskInfo(
        actors=actors_of(task),
        version=_storable(getattr(task, "version", None)),
        # A number in quotes is a slip, which the check of the run's options will name.
        max_steps=stated("max_steps", Real | str),
        episodes=stated("episodes", Real | str),
        most_episodes=stated("most_episodes", int, sys.maxsize),
        deterministic=bool(stated("deterministic", int, True)),
        model_judged=bool(stated("model_judged", int, False)),
        action_is_answer=stated("action_is_answer", bool, False),
        models=listed("models", str | None),
        notices=listed("notices", str),
        check_tools=task.check_tools if has_member(task, "check_tools", arguments=1) else None,
        has_solver=callable(getattr(task, "solver", None)),
    )


def _storable(value: object) -> Any:
    try:
        return as_stored(value)
    except (TypeError, ValueError):
        return None
