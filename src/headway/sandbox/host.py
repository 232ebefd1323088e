"""`--sandbox none`: a temporary folder, and commands that run as the user. Nothing is isolated."""

from __future__ import annotations

import asyncio
import os
import shutil
import tempfile
from pathlib import Path

from headway.core.threads import in_thread
from headway.sandbox.base import ENVIRONMENT, Exit, Launch, Spec, Streams
from headway.sandbox.owners import PREFIX, is_left_over, new_name
from headway.tools.processes import Supervised, environment_without_keys


class _Command:
    def __init__(self, command: Supervised) -> None:
        self.kill = command.kill
        self.exit = asyncio.create_task(self._wait(command.process))

    async def _wait(self, process: asyncio.subprocess.Process) -> Exit:
        try:
            return Exit(await process.wait())
        finally:
            self.kill()


class Host:
    def __init__(self, spec: Spec) -> None:
        self.folder = os.path.join(tempfile.gettempdir(), new_name())
        self._environment = environment_without_keys() | ENVIRONMENT | dict(spec.environment)
        self._commands: list[_Command] = []

    async def start(self) -> None:
        os.mkdir(self.folder, 0o700)

    async def spawn(self, launch: Launch, streams: Streams) -> _Command:
        os.makedirs(self.folder, 0o700, exist_ok=True)
        started = await Supervised.start(
            ["bash", "-c", launch.command],
            cwd=self.folder,
            env=self._environment | dict(launch.environment),
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
        )
        command = _Command(started)
        self._commands = [*(one for one in self._commands if not one.exit.done()), command]
        return command

    async def close(self) -> None:
        for command in self._commands:
            command.kill()
        await asyncio.gather(*(command.exit for command in self._commands), return_exceptions=True)
        await in_thread(lambda: shutil.rmtree(self.folder, ignore_errors=True))


def remove_leftovers() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        if is_left_over(folder.name):
            shutil.rmtree(folder, ignore_errors=True)
