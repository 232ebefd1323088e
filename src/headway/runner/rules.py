"""Tell a change in Headway's own rules from a change in the user's code.

Only today's rules exist. A stored run keeps the marks that it has, and whatever is played again uses today's.
"""

from __future__ import annotations

from headway.core.config import RunConfig
from headway.core.context import RULES_VERSION
from headway.runner.load import LoadedTask


def rules_change(config: RunConfig, task: LoadedTask | None = None) -> str:
    """Return a sentence on how the rules have changed since the run was made, or "" if they have not."""
    if config.rules_version != RULES_VERSION:
        versions = f"from version {config.rules_version} to {RULES_VERSION}"
    elif task and task.is_built_in and _parts(config.task_version)[0] != _parts(task.info.version)[0]:
        versions = f"for {config.task}, from version {config.task_version} to {task.info.version}"
    else:
        return ""
    return f"Headway's rules changed since this run was made ({versions})."


def is_same_task(config: RunConfig, task: LoadedTask) -> bool:
    """Return whether the task is the one that the run had, apart from Headway's own rules for it."""
    if task.is_built_in:
        return _parts(config.task_version)[1] == _parts(task.info.version)[1]
    return bool(task.info.version == config.task_version)


def _parts(version: int | str | None) -> tuple[str, str]:
    """A built-in task's version is that of its rules, and then what identifies its cases or its engine."""
    rules, _, contents = str(version).partition("-")
    return rules, contents
