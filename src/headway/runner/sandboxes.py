"""Decide whether a run has a sandbox, and give each of its episodes one."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headway.core.config import RunConfig
from headway.core.errors import UsageError
from headway.core.options import RUN_OPTIONS, RunOptions
from headway.runner.load import LoadedAgents, LoadedTask

if TYPE_CHECKING:
    from headway.sandbox.episode import EpisodeSandbox


def with_sandbox(chosen: Mapping[str, Any], task: LoadedTask) -> dict[str, Any]:
    """The options, with the kind that is named or else the first that is installed, if the run needs one."""
    asked = any(
        name.startswith("sandbox") and value != RUN_OPTIONS[name].default for name, value in chosen.items()
    )
    if not (asked or task.info.needs_sandbox):
        return dict(chosen)
    from headway.sandbox.kinds import CONTAINERS, choose_kind

    kind = choose_kind(chosen.get("sandbox"), task.found.name)
    if chosen.get("sandbox_image") and kind not in CONTAINERS:
        raise UsageError("--sandbox-image is for a container. Add --sandbox podman or --sandbox docker.")
    given = chosen.get("sandbox_mount", ())
    mounts = [
        os.path.abspath(Path(one).expanduser()) for one in ([given] if isinstance(given, str) else given)
    ]
    for path in mounts:
        if not os.path.exists(path):
            raise UsageError(f"--sandbox-mount {path}: there is no such file or folder.")
        if path == "/" or ":" in path:
            raise UsageError(f"--sandbox-mount cannot take {path}. Name a folder below /, with no colon.")
    return {**chosen, "sandbox": kind, "sandbox_mount": tuple(mounts)}


def playable_cases(task: LoadedTask, options: RunOptions) -> tuple[int, list[int] | None, dict[str, str]]:
    """Return the number of episodes, the order of the instances, and why each other case is left out."""
    choose = task.info.choose_cases
    if choose is None:
        return options.episodes, None, {}
    playable, left_out = choose(options)
    # The others come last, so that a resume with more episodes still finds an instance for each.
    others = sorted(set(range(task.info.most_episodes)) - set(playable))
    return min(options.episodes, len(playable)), playable + others if others else None, left_out


def new_sandbox(config: RunConfig, agents: LoadedAgents | None = None) -> EpisodeSandbox | None:
    if config.sandbox is None:
        return None
    from headway.sandbox.episode import EpisodeSandbox
    from headway.sandbox.kinds import check_installed, spec_of

    check_installed(config.sandbox)
    spec = spec_of(config)
    if agents and config.sandbox == "bwrap" and config.agent_in_sandbox:
        from headway.sandbox.bwrap import installation_of

        own = [path for one in agents.programs if one.path for path in installation_of(one.path)]
        spec = replace(spec, mounts=(*spec.mounts, *own))
    return EpisodeSandbox(config.sandbox, spec, config.agent_in_sandbox)


async def prepare_sandbox(config: RunConfig, task: LoadedTask) -> None:
    if config.sandbox:
        from headway.sandbox.kinds import prepare, spec_of

        await prepare(config.sandbox, spec_of(config), task.info.has_own_images)
