"""Let a program in a sandbox with no network reach one port of this machine: the endpoint's."""

from __future__ import annotations

import asyncio
import inspect
from contextlib import suppress

from headway.core.text import excerpt
from headway.sandbox import relay_program
from headway.sandbox.base import Launch, SandboxError
from headway.sandbox.episode import EpisodeSandbox
from headway.sandbox.pipes import Child
from headway.sandbox.relay_program import HEADER

_CHUNK = 1 << 16
_MOST_CONNECTIONS = 256


class Relay:
    def __init__(self, sandbox: EpisodeSandbox, port: int) -> None:
        self._sandbox = sandbox
        self._port = port
        self._child: Child | None = None
        self._unread = bytearray()
        self._is_open = asyncio.Event()
        self._connections: dict[int, asyncio.Queue[bytes]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        """Again, if a limit has ended it."""
        sandbox = self._sandbox
        shares_network = sandbox.kind == "none" or (sandbox.kind == "bwrap" and sandbox.spec.network)
        if shares_network or (self._child and not self._child.has_ended):
            return
        self.close()
        source, errors = inspect.getsource(relay_program), bytearray()
        # In a variable, so that an agent's `ps` is short.
        command = f"""exec python3 -I -S -c 'import os; exec(os.environ["RELAY"])' {self._port}"""
        launch = Launch(command, {"RELAY": source}, is_service=True)
        child = self._child = await sandbox.start_child(launch, self._receive, errors.extend)
        waits = [asyncio.ensure_future(self._is_open.wait()), asyncio.ensure_future(child.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        if not self._is_open.is_set():
            raise SandboxError(
                "An exec: agent in a sandbox reaches the endpoint through python3, which must be in the "
                f"image: {excerpt(errors.decode(errors='replace').strip()[-200:])}"
            )

    def close(self) -> None:
        if self._child:
            self._child.kill()
        for task in self._tasks:
            task.cancel()
        self._connections.clear()
        self._unread.clear()
        self._is_open.clear()

    def _receive(self, data: bytes) -> None:
        self._unread += data
        while len(self._unread) >= HEADER.size:
            number, length = HEADER.unpack_from(self._unread)
            if length > _CHUNK or len(self._connections) > _MOST_CONNECTIONS:
                self.close()
                return
            if len(self._unread) < (end := HEADER.size + length):
                return
            frame = bytes(self._unread[HEADER.size : end])
            del self._unread[:end]
            if number == 0:
                self._is_open.set()
            elif number in self._connections:
                self._connections[number].put_nowait(frame)
            elif frame:
                self._connect(number).put_nowait(frame)

    def _connect(self, number: int) -> asyncio.Queue[bytes]:
        frames = self._connections[number] = asyncio.Queue()
        task = asyncio.create_task(self._carry(number, frames))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return frames

    async def _carry(self, number: int, frames: asyncio.Queue[bytes]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        back = asyncio.create_task(self._carry_back(number, reader))
        try:
            while frame := await frames.get():
                writer.write(frame)
        finally:
            self._connections.pop(number, None)
            back.cancel()
            writer.close()

    async def _carry_back(self, number: int, reader: asyncio.StreamReader) -> None:
        assert self._child is not None
        with suppress(ConnectionError):
            while data := await reader.read(_CHUNK):
                self._child.send(HEADER.pack(number, len(data)) + data)
        self._child.send(HEADER.pack(number, 0))
