"""Any task as a Gymnasium environment. Importing this registers `headway/NAME` for each named task."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from headway.agents.keywords import describe_tools
from headway.agents.prompt_files import prompt
from headway.analysis.results import Run
from headway.core.contracts import Task
from headway.core.errors import UsageError, missing_extra, unknown_name
from headway.core.messages import ToolSpec
from headway.core.records import briefing
from headway.plugins import registry
from headway.runner.driver import Driver

try:
    import gymnasium
except ModuleNotFoundError:
    raise missing_extra("gym", "headway.compat.gym") from None

from headway.compat.gym_spaces import AnyText

__all__ = ["TaskEnv"]


class TaskEnv(gymnasium.Env[str, str]):
    """Observations and actions are text. `options` are those of `headway.Driver`, such as `settings`."""

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        task: str | Task | Callable[..., Task],
        *,
        record: bool = False,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if render_mode not in (None, "ansi"):
            raise unknown_name("render_mode", str(render_mode), ["ansi"])
        if not record and options.get("db") is not None:
            raise UsageError("db is where a run is recorded. Give record=True as well.")
        self.render_mode = render_mode
        self.observation_space = AnyText()
        self.action_space = self._actions = AnyText()
        self._driver = Driver(task, record=False, **options)
        # The run begins at the first reset, since vector environments make one more only to see its spaces.
        self._start_run = partial(Driver, task, **options) if record else None
        self._text = ""
        self._instance = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """The seed n plays the instance that episode n of a run plays. With none, one is drawn."""
        super().reset(seed=seed)
        for name in (options or {}).keys() - {"instance"}:
            raise unknown_name("option of reset", name, ["instance"])
        if self._start_run:
            self._driver.close()
            self._driver, self._start_run = self._start_run(), None
        instances = self._driver.instances
        instance = int(self.np_random.integers(instances)) if seed is None else seed % instances
        given = (options or {}).get("instance", instance)
        instance = given.item() if isinstance(given, np.integer) else given
        self._text, self._instance = self._driver.reset(instance), instance
        return self._text, self._info(valid=True)

    def step(self, action: str | None) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """None stands for a reply that could not be read."""
        driver = self._driver
        # numpy's strings are a subclass, which is not JSON.
        feedback = driver.step(str(action) if isinstance(action, str) else action)
        assert feedback.reward is not None
        self._text = feedback.text if feedback.done else driver.observation.text
        terminated = driver.outcome in ("solved", "failed")
        truncated = feedback.done and not terminated
        return self._text, feedback.reward, terminated, truncated, self._info(feedback.valid)

    def render(self) -> Any:
        return self._text if self.render_mode else None

    def close(self) -> None:
        self._start_run = None
        self._driver.close()

    def result(self) -> Run:
        """With `record=True`, the figures of the episodes that have ended."""
        if self._start_run:
            raise UsageError("Call reset() first.")
        return self._driver.result()

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        return self._driver.tools

    def _info(self, valid: bool) -> dict[str, Any]:
        """Each key always has the same type, as vector environments need."""
        driver = self._driver
        form = self._actions.form = driver.observation.form
        instructions = driver.instructions
        if driver.tools:
            usage = prompt("react_tools").replace("{tools}", describe_tools(driver.tools))
            instructions = briefing(instructions, usage)
        return {
            "instructions": instructions,
            "actor": driver.actor,
            "instance": self._instance,
            "progress": driver.progress,
            "valid": valid,
            "is_success": driver.outcome == "solved",
            "outcome": driver.outcome or "",
            "actions": tuple(one for one in form.choices if one not in form.excluded) if form else (),
            "action_pattern": (form and form.pattern) or "",
        }


def _register() -> None:
    entry_point = f"{__name__}:{TaskEnv.__name__}"
    gymnasium.register("headway/Task", entry_point)
    for name in registry.registered("task"):
        gymnasium.register(f"headway/{name}", entry_point, kwargs={"task": name})


_register()
