"""Give a stored run its keys again, from flags, from arguments or from the environment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from headway.agents.toolkit import as_tool, listed, stored_tool
from headway.core.config import RunConfig
from headway.core.errors import UsageError
from headway.core.keys import find_keys, guard_keys, hide_keys, put_back, references_in, without_keys
from headway.models.keys import all_variables, find_variable
from headway.runner.config import RunInputs

# A short password may equal any variable by chance, as `postgres` equals USER.
_SHORTEST_TRACED = 12


def with_key_sources(config: RunConfig) -> RunConfig:
    """Note the variables that hold the run's keys now, so that a resume looks there."""
    _, keys = hide_keys(config.to_stored())
    if not keys:
        return config
    variables, sources = sorted(all_variables().items()), dict(config.key_sources)
    for reference, key in keys.items():
        for name, value in variables:
            telling = len(value) >= _SHORTEST_TRACED or find_keys(name, value)
            if key in value and telling and _key_in(value) == key:
                sources[reference] = name
                break
    return replace(config, key_sources=sources)


def with_keys(config: RunConfig, given: RunInputs) -> RunConfig:
    """With every key that can be found. The others stay references."""
    again = given.keys
    settings = {name.replace("-", "_"): value for name, value in again.get("set", {}).items()}
    task_settings = _given_again(config.task_settings, settings, "--set")
    if given.settings is not None:
        task_settings = _keys_from(given.settings, task_settings)
    extra = _given_again(config.model_settings.extra, again.get("extra") or {}, "--extra")
    config = replace(
        config,
        task_settings=task_settings,
        tools=_tools_again(config.tools, again.get("tool") or given.tools or (), strict="tool" in again),
        model_settings=replace(config.model_settings, extra=extra),
    )
    stored, found = config.to_stored(), {}
    for reference in references_in(stored):
        source = config.key_sources.get(reference)
        value = find_variable(source) if source else None
        if key := _key_in(value) if value else find_variable(reference):
            found[reference] = key
    return with_key_sources(RunConfig.from_stored(put_back(stored, found)) if found else config)


def with_agents_keys(config: RunConfig, options: Mapping[str, Any]) -> RunConfig:
    """An agent's file is read again, and still has the keys that came from it."""
    extra = _keys_from(options.get("extra", {}), config.model_settings.extra)
    return replace(config, model_settings=replace(config.model_settings, extra=extra))


def missing_keys(
    config: RunConfig, parts: Sequence[str] = ("--set", "--tool", "--extra", "--base-url", "--agent")
) -> str:
    """What to do about each key of these flags that was not found. Empty if all were."""
    places: dict[str, Any] = {
        **{f"--set {name}=...": value for name, value in config.task_settings.items()},
        **{f"--extra {name}=...": value for name, value in config.model_settings.extra.items()},
        "--tool ...": config.tools,
        "--agent ...": config.agent,
        "--base-url ...": config.model_settings.base_url,
    }
    steps = [
        f"Give {flag} again, or set {' and '.join(config.key_sources.get(one, one) for one in references)}."
        for flag, value in places.items()
        if flag.split()[0] in parts and (references := references_in(value))
    ]
    return " ".join(["This run was given a key, and keys are not stored.", *steps]) if steps else ""


def _key_in(value: str) -> str:
    """A variable may hold the key alone, or the whole address or header."""
    spans = find_keys("", value) if "://" in value or " " in value else []
    return value[spans[0][0] : spans[0][1]] if spans else value


def _keys_from(given: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    return {name: given.get(name, value) if references_in(value) else value for name, value in stored.items()}


def _given_again(stored: Mapping[str, Any], given: Mapping[str, Any], flag: str) -> dict[str, Any]:
    result = dict(stored)
    for name, value in given.items():
        if name in stored and (references_in(stored[name]) or guard_keys({name: stored[name]})):
            result[name] = value
        elif name not in stored and guard_keys({name: value}):
            continue  # It is for another run of the same command.
        elif name not in stored or not _is_same(stored[name], value):
            raise UsageError(
                f"A stored run cannot change {flag} {name}: here it only gives a key again. Start a new run."
            )
    return result


def _is_same(stored: Any, written: Any) -> bool:
    text = str(written)
    return str(stored).lower() == text.lower() or stored == str(Path(text).absolute())


def _tools_again(stored: list[dict[str, Any]], given: Sequence[Any], strict: bool) -> list[dict[str, Any]]:
    """Each given tool takes the place of the stored one that differs from it only in its keys."""

    def identity(tool: Mapping[str, Any]) -> object:
        return tool["name"], without_keys(tool["source"])

    tools, waiting = list(stored), list(range(len(stored)))
    for one in listed(given) if strict or references_in(stored) else ():
        tool = stored_tool(as_tool(one, Path.cwd()))
        place = next((at for at in waiting if tool and identity(stored[at]) == identity(tool)), None)
        if tool and place is not None:
            waiting.remove(place)
            tools[place] = {**stored[place], "source": tool["source"]} if strict else tool
        elif strict:
            raise UsageError(
                f"The run has no tool {without_keys(one)}. Here --tool only gives a key again, "
                "so write it as when the run began."
            )
    return tools
