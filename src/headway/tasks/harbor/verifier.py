"""Run a task's tests, in the agent's sandbox or in one of their own, and read their reward."""

from __future__ import annotations

import json
import math
import posixpath
from contextlib import AsyncExitStack
from typing import TypedDict

from headway.core.text import excerpt
from headway.sandbox.base import Launch, SandboxError, Spec
from headway.sandbox.episode import EpisodeSandbox
from headway.sandbox.transfer import transfer
from headway.tasks.harbor.dockerfile import USE_A_CONTAINER
from headway.tasks.harbor.environments import ROOT, copy_scripts, run_solution, set_up
from headway.tasks.harbor.fit import sign_of_lack, unknown_image
from headway.tasks.harbor.folders import Artifact, LeftOut, TaskFolder, variables_of

_REWARDS = "/logs/verifier"
_OUTPUT = f"{_REWARDS}/test-stdout.txt"
_SECONDS = 600


class Verdict(TypedDict):
    rewards: dict[str, float]
    output: str


def reward_of(verdict: Verdict) -> float:
    """With no reward of that name, Harbor has no one figure. Here each must then be 1."""
    return verdict["rewards"].get("reward", min(verdict["rewards"].values()))


async def verify(folder: TaskFolder, sandbox: EpisodeSandbox, spec: Spec) -> Verdict:
    """Mark what the agent left. `spec` is the run's own, for any further sandbox."""
    verdict = await _run_tests(folder, sandbox, spec)
    if reward_of(verdict) < 1:
        await _rule_out_the_sandbox(folder, sandbox.kind, spec, verdict["output"])
    return Verdict(rewards=verdict["rewards"], output=verdict["output"][-2000:])


async def _rule_out_the_sandbox(folder: TaskFolder, kind: str, spec: Spec, output: str) -> None:
    """Where a failure may be the sandbox's, try the task's own solution. If that fails too, it is."""
    image = unknown_image(folder) if kind == "bwrap" else None
    sign = sign_of_lack(folder, kind, spec.network, output)
    if not (image or sign):
        return
    fix = USE_A_CONTAINER if kind == "bwrap" else "--sandbox-network allows a network."
    if not folder.solution.is_file():
        raise LeftOut(
            f"its tests said {sign!r}, and it has no solution to show that they can pass here. {fix}"
        )
    sandbox = EpisodeSandbox(kind, spec)
    try:
        await set_up(folder.environment, sandbox)
        solved = await run_solution(folder, sandbox)
        verdict = await _run_tests(folder, sandbox, spec)
    finally:
        await sandbox.close()
    sign = sign_of_lack(folder, kind, spec.network, f"{solved.output}\n{verdict['output']}")
    if sign and reward_of(verdict) < 1:
        raise LeftOut(f"its own solution fails here: {sign!r}. {fix}")
    if image and reward_of(verdict) <= 0:
        raise LeftOut(f"its own solution fails with this machine's programs in place of {image}. {fix}")


async def _run_tests(folder: TaskFolder, agents: EpisodeSandbox, spec: Spec) -> Verdict:
    phase, sandbox = folder.config.verifier, agents
    for hook in phase.collect:
        user = None if hook.user is None else str(hook.user)
        await agents.launch(Launch(hook.command, user=user), timeout=hook.timeout_sec)
    async with AsyncExitStack() as stack:
        if folder.verifier:
            sandbox = EpisodeSandbox(agents.kind, spec)
            stack.push_async_callback(sandbox.close)
            await set_up(folder.verifier, sandbox)
            for path, artifact in _artifacts(folder).items():
                await transfer(path, artifact.exclude, agents, sandbox)
        if not (folder.verifier and folder.verifier.has_tests):
            await copy_scripts(folder, "tests/test.sh", sandbox)
        clear = f"rm -rf {_REWARDS}; mkdir -p {_REWARDS}; chmod 777 {_REWARDS}; chmod +x /tests/test.sh"
        await sandbox.launch(Launch(clear, user=ROOT))
        launch = Launch(f"/tests/test.sh > {_OUTPUT} 2>&1", variables_of(phase.env), phase.user_name)
        result = await sandbox.launch(launch, timeout=phase.timeout_sec or _SECONDS)
        if result.limit:
            raise SandboxError(
                f"The tests of {folder.path.name} were stopped at the limit on {result.limit}, so there is "
                "no valid reward."
            )
        read = Launch(f"cd {_REWARDS}; cat reward.json 2>/dev/null || cat reward.txt", user=ROOT)
        written = await sandbox.launch(read)
        output = (
            await sandbox.launch(Launch(f"tail -c 100000 {_OUTPUT} 2>/dev/null || cat {_OUTPUT}", user=ROOT))
        ).output
    if not written.ok:
        said = excerpt(output.strip()[-400:], 400) or f"exit status {result.status}."
        raise SandboxError(
            f"The tests of {folder.path.name} wrote no reward to {_REWARDS}. They said: {said}"
        )
    return Verdict(rewards=_rewards_in(written.output), output=output.strip())


def _artifacts(folder: TaskFolder) -> dict[str, Artifact]:
    entries = ["/logs/artifacts", *folder.config.artifacts]
    artifacts = [Artifact(source=entry) if isinstance(entry, str) else entry for entry in entries]
    return {posixpath.normpath(posixpath.join("/", artifact.source)): artifact for artifact in artifacts}


def _rewards_in(text: str) -> dict[str, float]:
    try:
        given = json.loads(text) if text.lstrip().startswith("{") else {"reward": text}
        rewards = {name: float(value) for name, value in given.items()}
    except (ValueError, TypeError, OverflowError, RecursionError):
        rewards = {}
    if not rewards or not all(map(math.isfinite, rewards.values())):
        raise SandboxError(f"tests/test.sh wrote a reward that is no number: {excerpt(text, 80)!r}")
    return rewards
