"""A TOML file that crosses tasks, models and agents. All its runs are one batch, and resume together."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from headway.agents.agent_file import LIMITS, MODEL_SETTINGS, model_beside
from headway.core.errors import UsageError
from headway.files.toml import Kinds, TomlFile
from headway.runner.batch import Batch
from headway.runner.job import Given, Job
from headway.runner.spec import RunSpec
from headway.runner.starting import new_runs
from headway.store.schema import Location, store_path

FORMAT_VERSION = 1
_OPTIONS: Kinds = {**LIMITS, "episodes": int, "seed": int, "concurrency": int, "theta": float, "repeats": int}
_PLAYERS: Kinds = {"models": (list, str), "agents": (list, str), "tools": (list, str)}
_TOP: Kinds = {"version": int, "tasks": list, "model_settings": dict, **_PLAYERS, **_OPTIONS}
_TASK: Kinds = {"name": str, "set": dict, **_PLAYERS, **_OPTIONS}
_HOMES = {
    **dict.fromkeys(_TOP, "at the top, before any [table]"),
    **dict.fromkeys(MODEL_SETTINGS, "under [model_settings]"),
}


def suite_runs(
    db: Location,
    path: Path,
    given: Given,
    agents: Sequence[Any],
    models: Sequence[str],
    flags: Mapping[str, Any],
) -> Batch:
    """Agents, models and options that are given take the place of the file's."""
    if given.settings:
        raise UsageError("--set does not go with a suite. Give each task its own `set` in the file.")
    file = TomlFile(path.expanduser().resolve(), "suite")
    top = file.table(file.top, _TOP, _HOMES)
    if top.pop("version", FORMAT_VERSION) > FORMAT_VERSION:
        raise file.error("version", f"This Headway reads suites up to version {FORMAT_VERSION}. Upgrade it.")
    if not (tasks := top.pop("tasks", None)):
        raise file.error("tasks", 'A suite needs tasks: tasks = ["wordle"], or a [[tasks]] table for each.')
    shared = file.table(top.pop("model_settings", {}), MODEL_SETTINGS, _HOMES, within="model_settings")
    _check(file, shared | {name: top[name] for name in top.keys() & _OPTIONS.keys()})
    chosen = {name: value for name, value in flags.items() if value is not None}
    jobs: list[Job] = []
    for number, entry in enumerate(tasks):
        part = file.from_entry("tasks", number)
        if not isinstance(entry, str | dict):
            raise part.error("tasks", f"A task is a name or a table, not {entry!r}.")
        own: dict[str, Any] = {"name": entry} if isinstance(entry, str) else part.table(entry, _TASK, _HOMES)
        if "name" not in own:
            raise part.error("tasks", 'This task needs a name, such as name = "wordle".')
        merged = top | own
        options = shared | {name: merged[name] for name in merged.keys() & _OPTIONS.keys()}
        _check(part, options)
        players = {
            kind: _names(part if kind in own else file, kind, merged.get(kind, [])) for kind in _PLAYERS
        }
        task = replace(
            given,
            task=_beside(file, own["name"]),
            settings={key: _setting(file, key, value) for key, value in own.get("set", {}).items()},
            tools=given.tools or players["tools"],
        )
        cast = agents or players["agents"] or ["react"]
        try:
            jobs += new_runs(
                db, task, cast, models or players["models"], options | chosen, spare_models=True
            ).jobs
        except UsageError as error:
            raise _placed(error, file, part, own, top) from None
    return Batch(store_path(db), jobs)


def _check(file: TomlFile, options: Mapping[str, Any]) -> None:
    try:
        RunSpec().with_options(options)
    except UsageError as error:
        raise file.blame(error, options, "tasks") from None


def _names(file: TomlFile, kind: str, written: Any) -> list[str]:
    names = [written] if isinstance(written, str) else written
    if not all(isinstance(name, str) for name in names):
        raise file.error(kind, f"{kind} must be a list of names in quotes.")
    parts = [re.split(r"^([\w-]+=)", name)[-2:] for name in names]  # As in TOOL=SCRIPT.
    if kind != "tools" and any(lead for *lead, _ in parts):
        raise file.error(kind, f"ACTOR=NAME does not go in a suite. Give it with --{kind.removesuffix('s')}.")
    return ["".join(lead) + _beside(file, model_beside(file, name)) for *lead, name in parts]


def _beside(file: TomlFile, name: str) -> str:
    """A file is looked for beside the suite."""
    source, colon, attribute = name.rpartition(":") if ".py:" in name else (name, "", "")
    is_file = ("." in source or "/" in source) and (file.path.parent / source).exists()
    return f"{file.path.parent / source}{colon}{attribute}" if is_file else name


def _setting(file: TomlFile, key: str, value: Any) -> Any:
    """As text, so that it is converted and checked just as a value of --set is."""
    if key == "data" and isinstance(value, str):
        return str(file.path.parent / Path(value).expanduser())
    return (
        value
        if isinstance(value, list | dict)
        else _beside(file, value)
        if isinstance(value, str)
        else str(value)
    )


def _placed(
    error: UsageError, file: TomlFile, part: TomlFile, own: dict[str, Any], top: dict[str, Any]
) -> UsageError:
    """At the line that names what the error names, or else at the task's."""
    cause = str(error)
    for where, table in ((part, own), (file, top)):
        for kind in table.keys() & {"agents", "models"}:
            for name in [table[kind]] if isinstance(table[kind], str) else table[kind]:
                if f"'{name}'" in cause or (kind == "models" and name.partition("/")[0] in cause.lower()):
                    return where.error(kind, cause, holding=name)
    key = next((key for key in own.get("set", ()) if key in cause), None)
    return part.error(key, cause) if key else part.error("tasks", cause, holding=own["name"])
