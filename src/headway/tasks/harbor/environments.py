"""Make a sandbox into a task's environment, and run the task's scripts in it."""

from __future__ import annotations

import asyncio
import math
import shlex
from dataclasses import replace

from headway.core.sandbox import CommandResult
from headway.core.text import excerpt
from headway.sandbox import containers
from headway.sandbox.base import Launch, SandboxError, Spec
from headway.sandbox.episode import EpisodeSandbox, Executable, why_it_failed
from headway.sandbox.files import read_tree
from headway.sandbox.kinds import CONTAINERS
from headway.tasks.harbor.dockerfile import base_images, follow_recipe, read_recipe
from headway.tasks.harbor.folders import (
    NO_NETWORK,
    Definition,
    Healthcheck,
    LeftOut,
    TaskFolder,
    megabytes,
    variables_of,
)

ROOT = "0"
_LOGS = "/logs/agent /logs/artifacts /logs/verifier"
_STARTED = "headway-entrypoint-has-started"
# An entrypoint that is itself a server never runs the command that it is given.
_SECONDS_TO_START = 5


async def set_up(definition: Definition, sandbox: EpisodeSandbox) -> None:
    """The sandbox has the run's options, and has not started. Raises LeftOut if it cannot be done."""
    environment, usual, spec = definition.config, Spec(), sandbox.spec
    # A limit that the user has changed comes before the task's.
    memory = spec.memory == usual.memory and megabytes(environment.memory_mb, environment.memory)
    disk = spec.disk == usual.disk and megabytes(environment.storage_mb, environment.storage)
    sandbox.spec = replace(
        spec,
        memory=memory or spec.memory,
        disk=disk or spec.disk,
        network=spec.network and definition.network != NO_NETWORK,
        image=None if definition.has_tests else spec.image,
        environment=variables_of(environment.env),
    )
    try:
        use = _use_image if sandbox.kind in CONTAINERS else _use_host_programs
        entrypoint, images_folder = await use(definition, sandbox)
        await sandbox.launch(Launch(f"mkdir -p {_LOGS} && chmod 777 {_LOGS}", user=ROOT))
        if entrypoint:
            await _start_entrypoint(entrypoint, images_folder, sandbox)
        if definition.has_loose_files:
            await sandbox.write_async(read_tree(definition.context, ".", definition.context.parent), ROOT)
        if environment.healthcheck:
            await _wait_until_healthy(sandbox, environment.healthcheck)
    except SandboxError as error:
        raise LeftOut(f"its environment cannot be made: {error}") from None


async def copy_scripts(folder: TaskFolder, script: str, sandbox: EpisodeSandbox) -> None:
    """Copy a script, with the rest of its folder, to the same name under /."""
    part = script.partition("/")[0]
    files = read_tree(folder.path / part, f"/{part}", folder.path)
    # Git on Windows gives it line ends that bash cannot read.
    files[f"/{script}"] = Executable(
        (folder.path / script).read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    )
    await sandbox.write_async(files, ROOT)


async def run_solution(folder: TaskFolder, sandbox: EpisodeSandbox) -> CommandResult:
    config = folder.config
    await copy_scripts(folder, "solution/solve.sh", sandbox)
    variables = {"DEBIAN_FRONTEND": "noninteractive"} | variables_of(config.solution.env)
    launch = Launch("/solution/solve.sh", variables, config.agent.user_name)
    return await sandbox.launch(launch, timeout=config.agent.timeout_sec or 600)


async def _use_image(definition: Definition, sandbox: EpisodeSandbox) -> tuple[list[str], str]:
    """Return the image's entrypoint and its working folder."""
    environment, program = definition.config, sandbox.kind
    if image := sandbox.spec.image or environment.docker_image:
        await containers.pull_image(program, image)
    elif definition.dockerfile.is_file():
        image = f"headway-task:{definition.digest}"
        if not await containers.has_image(program, image):
            for base in base_images(definition.dockerfile):
                await containers.pull_image(program, base)
            await containers.build_image(program, definition.context, image, environment.build_timeout_sec)
    else:
        raise LeftOut("it has neither environment/Dockerfile nor a docker_image.")
    folder = await containers.working_folder(program, image)
    sandbox.spec = replace(sandbox.spec, image=image, folder=environment.workdir or folder)
    return await containers.entrypoint(program, image), folder


async def _use_host_programs(definition: Definition, sandbox: EpisodeSandbox) -> tuple[list[str], str]:
    """Return the Dockerfile's entrypoint and its working folder."""
    from headway.sandbox.bwrap import search_path

    environment = definition.config
    if not definition.dockerfile.is_file():
        sandbox.spec = replace(sandbox.spec, folder=environment.workdir or "/app")
        return [], sandbox.spec.folder
    recipe = read_recipe(definition.dockerfile, search_path())
    variables = recipe.environment | dict(sandbox.spec.environment)
    sandbox.spec = replace(sandbox.spec, folder=environment.workdir or recipe.folder, environment=variables)
    await follow_recipe(recipe, sandbox, environment.build_timeout_sec)
    return recipe.entrypoint, recipe.folder


async def _start_entrypoint(entrypoint: list[str], folder: str, sandbox: EpisodeSandbox) -> None:
    """As under Harbor, it is given a command that sleeps for ever, and runs beside the agent."""
    output, has_started = bytearray(), asyncio.Event()

    def keep(data: bytes) -> None:
        output.extend(data)
        if f"{_STARTED}\n".encode() in output:
            has_started.set()
        del output[:-2000]

    words = [*entrypoint, "sh", "-c", f"echo {_STARTED}; exec sleep infinity"]
    launch = Launch(f"cd {shlex.quote(folder)}; {shlex.join(words)}", is_service=True)
    child = await sandbox.start_child(launch, keep)
    child.send(b"", is_last=True)
    started, ended = asyncio.create_task(has_started.wait()), asyncio.create_task(child.wait())
    try:
        await asyncio.wait([started, ended], timeout=_SECONDS_TO_START, return_when=asyncio.FIRST_COMPLETED)
        if ended.done():
            said = excerpt(output.decode(errors="replace").strip()[-300:], 300)
            raise LeftOut(f"its ENTRYPOINT ended with status {ended.result().status}. {said}".strip())
    finally:
        started.cancel()
        ended.cancel()


async def _wait_until_healthy(sandbox: EpisodeSandbox, check: Healthcheck) -> None:
    for _ in range(max(check.retries, 1) + math.ceil(check.start_period_sec / max(check.interval_sec, 0.1))):
        if (result := await sandbox.run_async(check.command, timeout=check.timeout_sec)).ok:
            return
        await asyncio.sleep(check.interval_sec)
    raise LeftOut(f"its healthcheck failed: {why_it_failed(result)}")
