"""A Gymnasium environment with text or discrete actions as a task."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any

from headway.core.errors import HeadwayError, UsageError, missing_extra
from headway.core.records import Feedback, Observation
from headway.plugins import registry
from headway.plugins.failures import describe
from headway.tasks.engines.gym_known import description_of
from headway.tasks.engines.gym_rules import Moment, progress_rule, success_rule
from headway.tasks.engines.gym_text import actions_of, as_text, check_observations

_RULES_VERSION = 1
_DEFAULT_MAX_STEPS = 100
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Gym:
    """A Gymnasium environment with text or discrete actions. Other settings are its arguments."""

    def __init__(
        self,
        env: str,
        actions: str | Sequence[str] | None = None,
        instructions: str | None = None,
        success: str | None = None,
        progress: str | None = None,
        **arguments: Any,
    ) -> None:
        try:
            import gymnasium
        except ModuleNotFoundError:
            raise missing_extra("gym", "The task gym") from None
        arguments = {name: _value_of(value) for name, value in arguments.items()}
        if arguments.get("render_mode") not in (None, "ansi"):
            raise UsageError("The setting render_mode can only be ansi, which shows the agent that text.")
        self._env = _make(env, arguments)
        try:
            self._set_up(actions, instructions, success, progress)
        except BaseException:
            self._env.close()
            raise
        spec = self._env.spec
        self.version = f"{_RULES_VERSION}-{gymnasium.__version__}-{spec.id}"
        self.deterministic = not spec.nondeterministic
        self.max_steps = spec.max_episode_steps or _DEFAULT_MAX_STEPS
        if success is None and self._known.success is None:
            self.notices = [
                f"{spec.id} counts as solved when {self._success.text}. --set success= changes that."
            ]

    def _set_up(
        self,
        actions: str | Sequence[str] | None,
        rules: str | None,
        success: str | None,
        progress: str | None,
    ) -> None:
        env = self._env
        self._known = known = description_of(env)
        self._actions = actions_of(env.action_space, actions or known.actions)
        if env.render_mode != "ansi":
            check_observations(env.observation_space)
        self._success = success_rule(success, known.success, env.spec.reward_threshold)
        # The way to the usual goal says nothing of another one.
        self._table = known.table if success is None else None
        self._progress = progress_rule(progress, self._table)
        if self._table:
            self.solver = self._solver
        goal = "" if known.success and success is None else f"You succeed when {self._success.text}."
        self.instructions = "\n".join(filter(None, [rules or known.rules, goal, self._actions.rules]))
        self.action_form = self._actions.form

    def reset(self, seed: int) -> Feedback:
        observation, info = self._env.reset(seed=seed)
        self._first = self._now = Moment(observation, info)
        self._steps = 0
        return Feedback(self._shown(), 0.0 if self._progress else None)

    def step(self, action: str) -> Feedback:
        if self._now.truncated:
            return Feedback("The time is up.", valid=False, done=True, reward=0.0)
        self._steps += 1
        value = self._actions.read(action)
        if value is None:
            return Feedback(f"That is not an action. {self._actions.rules}", valid=False, reward=0.0)
        observation, reward, terminated, truncated, info = self._env.step(value)
        reward = float(reward)
        now = self._now = Moment(
            observation, info, reward, self._now.total + reward, bool(terminated), bool(truncated)
        )
        has_ended = now.terminated or now.truncated
        solved = has_ended and self._success.holds(now)
        progress = self._progress(self._first, now) if self._progress and not solved else None
        lines = [self._shown(), f"Reward: {reward:g}" if reward else ""]
        if has_ended:
            lines.append("You succeeded." if solved else "It is over." if terminated else "The time is up.")
        # At the step limit the loop ends the episode, so that it is `out_of_steps` and not a loss.
        done = solved or now.terminated or (now.truncated and self._steps != self.max_steps)
        return Feedback("\n".join(filter(None, lines)), progress, True, solved, done, reward)

    def state_key(self) -> Hashable:
        """Where chance or a hidden state may play a part, to try again is not to be stuck."""
        if self._known.table and not self._known.table.has_chance:
            return int(self._now.observation)
        return None if self._actions.is_text else self._steps

    def is_done(self, action: str) -> bool:
        return False

    def close(self) -> None:
        self._env.close()

    def _solver(self) -> Callable[[Observation], str]:
        assert self._table is not None
        best = self._table.best_actions()
        return lambda observation: self._actions.names[best[self._now.observation]]

    def _shown(self) -> str:
        if self._env.render_mode == "ansi":
            return _COLOUR.sub("", str(self._env.render())).strip("\n")
        return (self._known.show or as_text)(self._now.observation)


def _value_of(setting: Any) -> Any:
    """`--set` gives text. Both false and False must turn a switch off."""
    if isinstance(setting, str):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return parse(setting)
    return setting


def _make(name: str, arguments: dict[str, Any]) -> Any:
    import gymnasium
    from gymnasium.envs import registration

    if not isinstance(name, str):
        raise UsageError("The setting env is a Gymnasium id, such as FrozenLake-v1, or path/to/file.py:Name.")
    try:
        wanted: Any = name
        if ".py:" in name:
            wanted = _spec_of(name)
        elif ":" not in name:
            # Gymnasium would find the latest version too, but with a warning for every episode.
            space, base, version = registration.parse_env_id(name)
            latest = registration.find_highest_version(space, base)
            if version is None and latest is not None:
                wanted = registration.get_env_id(space, base, latest)
            elif name not in gymnasium.registry:
                with warnings.catch_warnings(action="ignore"):  # The error says the same.
                    gymnasium.spec(name)
        return gymnasium.make(wanted, disable_env_checker=True, **arguments)
    except HeadwayError:
        raise
    except Exception as error:
        reason = str(error) if isinstance(error, gymnasium.error.Error) else describe(error)
        reason = reason.partition(" was raised from the environment creator")[0]
        raise UsageError(f"Gymnasium cannot make {name}: {reason}") from None


def _spec_of(name: str) -> Any:
    """For a class or a function in a file, which need not be registered."""
    from gymnasium.envs.registration import EnvSpec

    return EnvSpec(name.rpartition(":")[2], registry.load("task", name))
