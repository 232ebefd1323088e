"""Turn the names or objects that a user gives for a task and its agents into factories."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from headway.agents.definitions import Persona
from headway.agents.toolkit import open_sources
from headway.core.context import RULES_VERSION
from headway.core.errors import HeadwayError, UsageError, unknown_name
from headway.core.hidden_keys import without_keys
from headway.core.parts import Factory, Toolbox, actors_of, has_member, is_built_in, takes
from headway.core.task_info import read_task_info
from headway.core.text import as_stored
from headway.files.caching import files_cached_in
from headway.plugins import registry
from headway.plugins.arguments import bind, named_parameters
from headway.plugins.failures import describe
from headway.runner.spec import RunSpec
from headway.tools.base import Source
from headway.tools.toolbox import Tools

AGENT_OPTIONS = ("system_prompt", "native")


@dataclass(frozen=True, slots=True)
class Found:
    name: str
    target: Any
    # Whether another process can find it by its name.
    named: bool


def find(kind: registry.Kind, given: Any) -> Found:
    given = str(given) if isinstance(given, Path) else given
    if kind == "agent" and isinstance(given, str) and given.lower().endswith(".toml"):
        from headway.agents.agent_file import read_agent

        return Found(registry.absolute(given), read_agent(Path(given)), True)
    if isinstance(given, str):
        return Found(registry.absolute(given), registry.load(kind, given), True)
    name = registry.name_of(kind, given)
    inner = given.func if isinstance(given, partial) else given
    return Found(name or getattr(inner, "__name__", type(inner).__name__), given, name is not None)


class _TaskFactory(partial[Any]):
    """All the tasks that it makes see their files as the first one did."""

    def __init__(self, /, *_: Any, **__: Any) -> None:
        self._files: dict[Hashable, Any] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with files_cached_in(self._files):
            return super().__call__(*args, **kwargs)


class TaskCast:
    """One environment is made at once, to check the settings before anything is stored or paid for."""

    def __init__(self, given: Any, settings: Mapping[str, Any], rules_version: int = RULES_VERSION) -> None:
        found = find("task", given)
        if rules_version == 1:
            from headway.tasks.version1.tasks import TASKS

            found = replace(found, target=TASKS.get(found.name, found.target))
        self.found = found
        if _is_instance(found.target, "step"):
            if settings:
                raise UsageError("Settings go to a task's class. Give the class, not an instance of it.")
            arguments, self.make = {}, _copier(found.target)
        elif callable(found.target):
            arguments = bind(found.target, settings, found.name.rpartition(":")[2])
            self.make = _TaskFactory(found.target, **arguments)
        else:
            raise UsageError(f"{found.name} is not a task: it needs reset(seed) and step(action).")
        chosen = {name.replace("-", "_") for name in settings}
        given_or_found = chosen | {name for name, value in arguments.items() if _is_data(value)}
        paths = {
            name: value
            for name, value in arguments.items()
            if name in given_or_found and isinstance(value, Path)
        }
        # A relative default is stored whole too, so that the run resumes from any folder.
        stored = chosen | {name for name, path in paths.items() if not path.is_absolute()}
        self.settings = {
            name: _storable(value) for name, value in arguments.items() if name in stored or _plain(value)
        }
        # The files and folders that its settings name.
        self.paths = list(map(_storable, paths.values()))
        for name in chosen:
            if isinstance(self.settings[name], str) and re.fullmatch(
                r".+\.(?:py:[\w.]+|toml)", self.settings[name]
            ):
                self.settings[name] = registry.absolute(self.settings[name])
                self.paths.append(self.settings[name])
        self.settings_named = all(_survives(arguments[name]) for name in chosen)
        self.example = example = self._make_example()
        self.info = info = read_task_info(example)
        self.version, self.deterministic = info.version, info.deterministic
        self.model_judged, self.most_episodes = info.model_judged, info.most_episodes
        # A user's own task may well keep a list of other things under that name.
        is_own = not any(map(is_built_in, type(example).__mro__))
        self.models = () if is_own and not all(map(_names_a_model, info.models)) else info.models

    def _make_example(self) -> Any:
        try:
            example = self.make()
            close = example.close if has_member(example, "close") else None
            if callable(close) and not inspect.iscoroutinefunction(close):
                close()
        except (HeadwayError, KeyboardInterrupt):
            raise
        except BaseException as error:
            raise UsageError(f"Cannot make the task {self.found.name}: {describe(error)}") from None
        if not all(callable(getattr(example, method, None)) for method in ("reset", "step")):
            raise UsageError(f"{self.found.name} is not a task: it needs reset(seed) and step(action).")
        _check_call(example.reset, "reset(self, seed)")
        _check_call(example.step, "step(self, action)")
        return example


class AgentCast:
    """The agent of every actor."""

    def __init__(self, given: Any, task: TaskCast, tools: Sequence[Any], folder: Path) -> None:
        actors = actors_of(task.example)
        if isinstance(given, Mapping):
            given = dict(given)
            if "*" in given:  # For every actor that is not named.
                given = dict.fromkeys(actors, given.pop("*")) | given
            for actor in given.keys() - set(actors):
                raise unknown_name("actor", actor, actors)
            if missing := [actor for actor in actors if actor not in given]:
                raise UsageError(f"No agent is given for the actor {missing[0]}.")
        self._everyone = None if isinstance(given, Mapping) else find("agent", given)
        self._found = {actor: self._everyone or find("agent", given[actor]) for actor in actors}
        # What its constructor is given, where it has such a parameter.
        self.arguments: dict[str, Any] = {}
        shared = open_sources(tools, folder)
        # A tool that is given for the run takes the place of the agent's own of that name.
        taken = {source.name.upper() for source in shared if source.names_known}
        self._sources = {
            actor: shared + [own for own in _own_sources(found.target) if own.name.upper() not in taken]
            for actor, found in self._found.items()
        }
        self.sources = list(dict.fromkeys(source for sources in self._sources.values() for source in sources))
        lead = self._found[actors[0]].target
        # Stored with the run, so that it resumes and replays after the wording has changed.
        self.default_prompt = getattr(lead, "default_prompt", None) if self._everyone else None
        self.lead = lead if isinstance(lead, Persona) else None
        everyone = list(self._found.values())
        for found in everyone:
            _check_agent(found, task)
        self.name = (
            self._everyone.name if self._everyone else {key: one.name for key, one in self._found.items()}
        )
        self.named = all(found.named for found in everyone)
        self.interactive = any(getattr(found.target, "interactive", False) for found in everyone)
        self.takes = {name for name in AGENT_OPTIONS for found in everyone if _takes(found.target, name)}
        needs = [_uses_model(found.target) for found in everyone] + [
            source.uses_model for source in self.sources
        ]
        self.askers = {
            actor for actor, found in self._found.items() if _uses_model(found.target) is not False
        }
        # None: it has the means to ask a model, and may or may not.
        self.uses_model = True if True in needs else None if None in needs else False

    def take_settings(self, spec: RunSpec, working_folder: Path) -> None:
        self.arguments = {name: getattr(spec, name) for name in AGENT_OPTIONS}
        for source in self.sources:
            source.settle_in(working_folder, spec.tool_terms)

    def check_tool_names(self, names: Iterable[str]) -> None:
        """Once the sources are prepared. A misspelt --approve must not leave a tool unguarded."""
        known = {name.upper() for source in self.sources for name in source.tool_names}
        for name in set(names) - {"*", *known}:
            raise unknown_name("tool", name, known)

    def toolbox(self, actor: str) -> Toolbox | None:
        return Tools(self._sources[actor]) if self._sources.get(actor) else None

    def agent(self, actor: str, environment: Any) -> Factory:
        target = (self._everyone or self._found[actor]).target
        if hasattr(target, "for_task"):
            return target.for_task(environment)  # type: ignore[no-any-return]
        if _is_instance(target, "act"):
            return _copier(target)
        if _is_policy(target):
            return lambda: target
        arguments = {name: value for name, value in self.arguments.items() if value and _takes(target, name)}
        return partial(target, **arguments) if arguments else target


def _names_a_model(name: str | None) -> bool:
    return (
        name is None
        or ".py:" in name
        or ("/" in name and name.partition("/")[0] in registry.registered("provider"))
    )


def _check_agent(found: Found, task: TaskCast) -> None:
    target = found.target
    need = getattr(target, "needs_of_task", None)
    if need and not hasattr(type(task.example), need) and not hasattr(task.example, need):
        raise UsageError(
            f"The agent {found.name} needs a task with `{need}`, and {task.found.name} has none."
        )
    has_act = hasattr(target, "act") or hasattr(target, "for_task")
    if not has_act and (inspect.isclass(target) or not callable(target)):
        raise UsageError(f"{found.name} is not an agent: it needs a method act(observation).")
    if inspect.isclass(target) and (required := _required(target) - {"system_prompt"}):
        raise UsageError(f"{found.name} cannot be made: its argument {min(required)} needs a default value.")
    if _is_instance(target, "act"):
        _copier(target)()
    act = inspect.getattr_static(target, "act", None)
    if inspect.isclass(target) and inspect.isfunction(act):
        _check_call(partial(act, None), "act(self, observation) or act(self, observation, context)")
    elif _is_policy(target):
        _check_call(target, "agent(observation) or agent(observation, context)")


def _check_call(function: Any, wanted: str) -> None:
    extras = {name: None for name in ("context", "actor") if takes(function, name)}
    try:
        inspect.signature(function).bind(None, **extras)
    except TypeError as error:
        raise UsageError(f"Write {wanted}. As it is, it cannot be called: {error}.") from None
    except ValueError:  # It does not tell its signature.
        pass


def _own_sources(agent: object) -> list[Source]:
    sources = getattr(agent, "sources", ())
    return [one for one in sources if isinstance(one, Source)] if isinstance(sources, list | tuple) else []


def _uses_model(target: Any) -> bool | None:
    stated: bool | None = getattr(target, "uses_model", None)
    act = getattr(target, "act", target if _is_policy(target) else None)
    if stated is not None or act is None:
        return stated
    return None if takes(act, "context") else False


def _is_instance(target: Any, method: str) -> bool:
    return not inspect.isclass(target) and hasattr(target, method)


def _is_policy(target: Any) -> bool:
    """A function from an observation to an action, as against one that makes an agent."""
    makes = inspect.isclass(target.func if isinstance(target, partial) else target)
    return (
        not makes
        and not hasattr(target, "act")
        and bool(named_parameters(target).keys() - set(AGENT_OPTIONS))
    )


def _takes(target: Any, option: str) -> bool:
    return callable(target) and not _is_policy(target) and option in named_parameters(target)


def _required(function: Any) -> set[str]:
    return {name for name, one in named_parameters(function).items() if one.default is one.empty}


def _copier(instance: Any) -> Factory:
    def make() -> Any:
        try:
            return copy.deepcopy(instance)
        except Exception as error:
            kind = type(instance).__name__
            raise UsageError(
                f"Each episode needs its own {kind}, and this one cannot be copied ({error}). "
                f"Give the class, or `lambda: {kind}(...)`."
            ) from None

    return make


def _is_data(value: Any) -> bool:
    """A file or a folder, but no place as wide as `.` or the home folder."""
    return (
        isinstance(value, Path)
        and value.exists()
        and not any(wide.is_relative_to(value.resolve()) for wide in (Path.cwd(), Path.home()))
    )


def _plain(value: Any) -> bool:
    return isinstance(value, str | int | float | None)


def _survives(value: Any) -> bool:
    try:
        value = without_keys(value)  # Its keys are not stored, but a resume finds them again.
        return isinstance(value, Path) or bool(as_stored(value) == value)
    except (TypeError, ValueError, RecursionError):
        return False


def _storable(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value.resolve())
    return value if _survives(value) else f"<{type(value).__name__}>"
