"""The folders of Harbor's jobs: find the trajectories, join their parts, and add each trial's result."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from headway.compat.atif_read import is_trajectory, steps_of, table, trajectory_fields
from headway.core.errors import UsageError
from headway.files.json_rows import json_values
from headway.files.rows import read_data_text
from headway.wire.decoding import Json, objects_in

_TRAJECTORY, _RESULT = "trajectory.json", "result.json"


def trajectory_files(folder: Path) -> Iterator[Path]:
    """At any depth. A trial that left no trajectory gives its result, so that its failure still counts."""
    if _trial_in(folder):
        # Its other folders hold a simulated user's trajectory, and whatever the agent wrote.
        found = [*folder.glob(f"agent/{_TRAJECTORY}"), *sorted(folder.glob(f"steps/*/agent/{_TRAJECTORY}"))]
        yield from found or [folder / _RESULT]
        return
    if (folder / _TRAJECTORY).is_file():
        yield folder / _TRAJECTORY
    for inner in sorted(folder.iterdir()):
        if inner.is_dir() and not inner.is_symlink() and not inner.name.startswith("."):
            yield from trajectory_files(inner)


def is_harbors(file: Path) -> bool:
    """A trajectory, a part of one, or any file in the folder of a job, a trial or an agent."""
    folder = file.parent.resolve()
    if folder.name == "agent" or (folder / _RESULT).is_file() or (folder / "config.json").is_file():
        return True
    return file.name == _TRAJECTORY or file.name.startswith(("trajectory.cont-", "trajectory.summarization-"))


def from_atif(path: Path, value: Any) -> Any:
    """A trajectory from this file as the fields of an episode's line. Any other value stays as it is."""
    if _is_trial(value):
        return {"messages": [{"role": "system", "content": ""}], **_result_fields(value, None)}
    if not is_trajectory(value):
        return value
    fields = trajectory_fields(_with_continuations(path, value))
    folder = path.resolve().parent
    if folder.name != "agent":
        return fields
    if trial := _trial_in(folder.parent):
        return fields | _result_fields(trial, None)
    if folder.parent.parent.name == "steps" and (trial := _trial_in(folder.parents[2])):
        return fields | _result_fields(trial, folder.parent.name)
    return fields


def _with_continuations(path: Path, trajectory: Json) -> Json:
    steps, part, seen = list(steps_of(trajectory)), trajectory, {path.name}
    while name := part.get("continued_trajectory_ref"):
        # Only a neighbour, so that a trajectory cannot have any file on the machine read.
        beside = {one.name: one for one in path.parent.iterdir() if one.name not in seen}
        file = beside.get(str(name).removeprefix("./"))
        if file is None or not is_trajectory(part := _json_in(file)):
            raise UsageError(
                f"It is continued in {name!r:.80}, which is no further trajectory in its folder. "
                "Put that file there, or remove continued_trajectory_ref."
            )
        seen.add(file.name)
        steps += [step for step in steps_of(part) if not step.get("is_copied_context")]
    return trajectory | {"steps": steps}


def _result_fields(trial: Json, step_name: str | None) -> Json:
    """A trial of several steps has a trajectory and a result for each."""
    case, result = trial["task_name"], trial
    if step_name is not None:
        case, results = f"{case}/{step_name}", objects_in(trial.get("step_results"))
        result = next((found for found in results if found.get("step_name") == step_name), {})
    rewards, failure = table(table(result, "verifier_result"), "rewards"), table(result, "exception_info")
    fields = {"case": case, "trial": trial["trial_name"], "scores": rewards}
    reward = next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")
    if isinstance(reward, int | float):
        fields["success"] = reward >= 1
    elif failure and not rewards:
        fields["outcome"] = "error"
        fields["error"] = f"{failure.get('exception_type')}: {failure.get('exception_message')}"
    return fields


def _trial_in(folder: Path) -> Json | None:
    result = _json_in(folder / _RESULT) if (folder / _RESULT).is_file() else None
    return result if _is_trial(result) else None


def _is_trial(value: Any) -> bool:
    is_result = isinstance(value, dict) and {"task_name", "trial_name"} <= value.keys()
    return is_result and "messages" not in value


def _json_in(path: Path) -> Any:
    values = json_values(path, read_data_text(path, "file"))
    return values[0][1] if values else None
