"""The task `harbor`: folders in the layout of Harbor and Terminal-Bench."""

from __future__ import annotations

import asyncio
import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from headway.core.cases import CaseInfo, content_key
from headway.core.context import Context, add_detail
from headway.core.errors import UsageError, unknown_name
from headway.core.options import RunOptions
from headway.core.records import Decision, Feedback, Observation
from headway.core.sandbox import CommandResult
from headway.core.text import count, excerpt
from headway.files.caching import once_a_run
from headway.sandbox import containers
from headway.sandbox.base import Launch, SandboxError, Spec
from headway.sandbox.episode import EpisodeSandbox, Executable, own_sandbox, why_it_failed
from headway.sandbox.files import read_tree
from headway.sandbox.kinds import CONTAINERS
from headway.tasks.harbor.dockerfile import follow_recipe, read_recipe
from headway.tasks.harbor.folders import Healthcheck, Phase, TaskFolder, megabytes, read_folders, variables_of

_REWARDS = "/logs/verifier"
_SECONDS = 600
_ROOT = "0"


class Harbor:
    """Tasks in the layout of Harbor and Terminal-Bench, each marked by its own tests/test.sh."""

    instructions = "Do the task with your tools, in a Linux shell. When you have finished, answer: done"
    max_steps = 100
    blocking = False
    needs_sandbox = True
    _has_own_images = True

    def __init__(self, data: Path, only: str | None = None) -> None:
        self._folders, self.notices = _read(Path(data).resolve())
        if only:
            names, wanted = [one.path.name for one in self._folders], re.split(r"\s*,\s*", only)
            for name in set(wanted) - set(names):
                raise unknown_name("task", name, names)
            self._folders, self.notices = [one for one in self._folders if one.path.name in wanted], []
        self.cases_digest = content_key([one.digest for one in self._folders])
        self.version = f"1-{self.cases_digest}"
        self.episodes = self.most_episodes = len(self._folders)

    def _check_sandbox(self, options: RunOptions) -> Iterator[str]:
        folders = self._folders[: options.episodes]
        if options.sandbox == "none":
            raise UsageError("These tasks write to /app, /tests and /logs, so they need a real sandbox.")
        if options.sandbox == "bwrap":
            for folder in (one for one in folders if one.dockerfile.is_file()):
                read_recipe(folder.dockerfile, "")
            yield "bubblewrap has no images, so this machine's programs stand in for those of each FROM."
        online = sum(one.config.environment.wants_network for one in folders)
        if online and not options.sandbox_network:
            yield (
                f"Harbor would give {count(online, 'task')} a network, and this run does not. A test that "
                "installs its own tools will fail, whatever the agent does. --sandbox-network allows it."
            )

    async def reset(self, seed: int, context: Context) -> str:
        folder = self._folder = self._folders[context.episode]
        sandbox, environment = own_sandbox(context), folder.config.environment
        columns = {name: one for name, one in folder.config.metadata.items() if isinstance(one, str | int)}
        self.case = CaseInfo(folder.path.name, folder.digest, columns | {"id": folder.path.name})
        # A limit that the user has changed comes before the task's.
        usual, spec = Spec(), sandbox.spec
        memory = spec.memory == usual.memory and megabytes(environment.memory_mb, environment.memory)
        disk = spec.disk == usual.disk and megabytes(environment.storage_mb, environment.storage)
        sandbox.spec = replace(
            spec,
            memory=memory or spec.memory,
            disk=disk or spec.disk,
            network=spec.network and environment.wants_network,
            environment=variables_of(environment.env),
        )
        await (_use_image if sandbox.kind in CONTAINERS else _use_host_programs)(folder, sandbox)
        logs = "/logs/agent /logs/artifacts /logs/verifier"
        await sandbox.launch(Launch(f"mkdir -p {logs} && chmod 777 {logs}", user=_ROOT))
        sandbox.user = folder.config.agent.user_name
        if environment.healthcheck:
            await _wait_until_healthy(sandbox, environment.healthcheck)
        return folder.instruction

    async def step(self, action: str, context: Context) -> Feedback:
        verdict = await context.record_async("tests", partial(self._verify, own_sandbox(context)))
        rewards, said = verdict["rewards"], verdict["output"]
        # With no reward of that name, Harbor has no one figure. Here each must then be 1.
        reward = rewards.get("reward", min(rewards.values()))
        stated = ", ".join(f"{name} {value:g}" for name, value in rewards.items())
        mark = {"verdict": "right" if reward >= 1 else "wrong", "answer": action[:400]}
        add_detail(context, "mark", mark | {"reason": f"The tests gave {stated}."})
        progress = min(max(reward, 0.0), 1.0)
        return Feedback(f"{stated}\n{said}".strip(), progress, solved=reward >= 1, done=True, reward=reward)

    def solver(self) -> _Solver:
        return _Solver(self._folder)

    async def _verify(self, sandbox: EpisodeSandbox) -> dict[str, Any]:
        cleared = f"rm -rf /tests {_REWARDS}; mkdir -p {_REWARDS}; chmod 777 {_REWARDS}"
        await sandbox.launch(Launch(cleared, user=_ROOT))
        result = await _run_script(self._folder, "tests/test.sh", self._folder.config.verifier, sandbox)
        output = result.output.strip()[-2000:]
        if result.limit:
            return {"rewards": {"reward": 0}, "output": f"They were stopped at the limit on {result.limit}."}
        written = await sandbox.run_async(f"cd {_REWARDS}; cat reward.json 2>/dev/null || cat reward.txt")
        if not written.ok:
            raise SandboxError(
                f"tests/test.sh wrote no reward to {_REWARDS}. It said: {why_it_failed(result)}"
            )
        return {"rewards": _rewards_in(written.output), "output": output}


class _Solver:
    """Runs solution/solve.sh."""

    def __init__(self, folder: TaskFolder) -> None:
        self._folder = folder

    async def act(self, observation: Observation, context: Context) -> Decision:
        folder, config = self._folder, self._folder.config
        if not (folder.path / "solution" / "solve.sh").is_file():
            raise UsageError(f"{folder.path} has no solution/solve.sh.")
        sandbox = context.sandbox
        assert isinstance(sandbox, EpisodeSandbox)
        phase = config.agent.model_copy(
            update={"env": {"DEBIAN_FRONTEND": "noninteractive"} | config.solution.env}
        )
        result = await _run_script(folder, "solution/solve.sh", phase, sandbox)
        add_detail(context, "stderr", result.output.strip()[-2000:])
        return Decision("done", "I ran solution/solve.sh.")


@once_a_run
def _read(data: Path) -> tuple[list[TaskFolder], list[str]]:
    return read_folders(data)


async def _use_image(folder: TaskFolder, sandbox: EpisodeSandbox) -> None:
    environment, program = folder.config.environment, sandbox.kind
    if image := sandbox.spec.image or environment.docker_image:
        await containers.pull_image(program, image)
    elif folder.dockerfile.is_file():
        image = f"headway-task:{folder.environment_digest}"
        await containers.build_image(program, folder.dockerfile.parent, image, environment.build_timeout_sec)
    else:
        raise UsageError(f"{folder.path} has neither environment/Dockerfile nor a docker_image.")
    workdir = environment.workdir or await containers.working_folder(program, image)
    sandbox.spec = replace(sandbox.spec, image=image, folder=workdir)


async def _use_host_programs(folder: TaskFolder, sandbox: EpisodeSandbox) -> None:
    from headway.sandbox.bwrap import search_path

    environment = folder.config.environment
    if not folder.dockerfile.is_file():
        sandbox.spec = replace(sandbox.spec, folder=environment.workdir or "/app")
        return
    recipe = read_recipe(folder.dockerfile, search_path())
    variables = recipe.environment | dict(sandbox.spec.environment)
    sandbox.spec = replace(sandbox.spec, folder=environment.workdir or recipe.folder, environment=variables)
    await follow_recipe(recipe, sandbox, environment.build_timeout_sec)


async def _wait_until_healthy(sandbox: EpisodeSandbox, check: Healthcheck) -> None:
    for _ in range(max(check.retries, 1) + math.ceil(check.start_period_sec / max(check.interval_sec, 0.1))):
        if (result := await sandbox.run_async(check.command, timeout=check.timeout_sec)).ok:
            return
        await asyncio.sleep(check.interval_sec)
    raise SandboxError(f"The task's healthcheck failed: {why_it_failed(result)}")


async def _run_script(
    folder: TaskFolder, script: str, phase: Phase, sandbox: EpisodeSandbox
) -> CommandResult:
    """With the rest of its folder, which is copied to the same name under /."""
    part = script.partition("/")[0]
    files = read_tree(folder.path / part, f"/{part}", folder.path)
    # Git on Windows gives it line ends that bash cannot read.
    files[f"/{script}"] = Executable(
        (folder.path / script).read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    )
    await sandbox.write_async(files, _ROOT)
    launch = Launch(f"/{script}", variables_of(phase.env), phase.user_name)
    return await sandbox.launch(launch, timeout=phase.timeout_sec or _SECONDS)


def _rewards_in(text: str) -> dict[str, float]:
    try:
        given = json.loads(text) if text.lstrip().startswith("{") else {"reward": text}
        rewards = {name: float(value) for name, value in given.items()}
    except (ValueError, TypeError, OverflowError, RecursionError):
        rewards = {}
    if not rewards or not all(map(math.isfinite, rewards.values())):
        raise SandboxError(f"tests/test.sh wrote a reward that is no number: {excerpt(text, 80)!r}")
    return rewards
