"""A command in a sandbox, with its standard streams."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from contextlib import ExitStack

from headway.sandbox.base import Backend, Exit, Launch, Running

_CHUNK = 1 << 16
# More than a pipe holds.
_CHUNKS_LEFT_AT_EXIT = 32


class Reader:
    """Hands on what comes through a pipe, until every process that could write to it has ended."""

    def __init__(self, pipe: int, on_data: Callable[[bytes], object], open_readers: set[Reader]) -> None:
        self._pipe, self._open_readers = pipe, open_readers
        self._on_data: Callable[[bytes], object] | None = on_data
        os.set_blocking(pipe, False)
        asyncio.get_running_loop().add_reader(pipe, self._read)
        open_readers.add(self)

    def finish(self) -> None:
        """Take what is there. What a background process writes later is read and dropped."""
        for _ in range(_CHUNKS_LEFT_AT_EXIT):
            if self not in self._open_readers or not self._read():
                break
        self._on_data = None

    def close(self) -> None:
        if self in self._open_readers:
            self._open_readers.remove(self)
            asyncio.get_running_loop().remove_reader(self._pipe)
            os.close(self._pipe)

    def _read(self) -> bool:
        try:
            data = os.read(self._pipe, _CHUNK)
        except BlockingIOError:
            return False
        if data and self._on_data:
            self._on_data(data)
        elif not data or len(data) == _CHUNK:  # A background process may not flood it for ever.
            self.close()
        return bool(data)


class Child:
    @classmethod
    async def start(
        cls,
        backend: Backend,
        launch: Launch,
        open_readers: set[Reader],
        on_output: Callable[[bytes], object],
        on_errors: Callable[[bytes], object] | None = None,
    ) -> Child:
        """With no `on_errors`, both streams go to `on_output`."""
        with ExitStack() as theirs, ExitStack() as ours:
            given, writing = _pipe()
            theirs.callback(os.close, given)
            ours.callback(os.close, writing)
            readers, ends = [], []
            for on_data in filter(None, (on_output, on_errors)):
                reading, end = _pipe()
                theirs.callback(os.close, end)
                readers.append(Reader(reading, on_data, open_readers))
                ends.append(end)
            running = await backend.spawn(launch, (given, ends[0], ends[-1]))
            ours.pop_all()
        return cls(running, writing, readers)

    def __init__(self, running: Running, writing: int, readers: list[Reader]) -> None:
        self._running, self._readers = running, readers
        self._input: int | None = writing
        self._unsent = bytearray()
        self._is_last = False
        os.set_blocking(writing, False)
        running.exit.add_done_callback(lambda _: self._close_input())

    @property
    def has_ended(self) -> bool:
        return self._running.exit.done()

    def send(self, data: bytes, is_last: bool = False) -> None:
        self._unsent += data
        self._is_last = is_last
        self._write()

    def kill(self) -> None:
        if not self.has_ended:
            self._running.kill()

    async def wait(self) -> Exit:
        ended = await asyncio.shield(self._running.exit)
        for reader in self._readers:
            reader.finish()
        return ended

    def _write(self) -> None:
        if self._input is None:
            return
        try:
            if self._unsent:
                del self._unsent[: os.write(self._input, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # It need not read its input.
            self._unsent.clear()
        if self._unsent:
            asyncio.get_running_loop().add_writer(self._input, self._write)
        elif self._is_last:
            self._close_input()
        else:
            asyncio.get_running_loop().remove_writer(self._input)

    def _close_input(self) -> None:
        if self._input is not None:
            asyncio.get_running_loop().remove_writer(self._input)
            os.close(self._input)
            self._input = None


def _pipe() -> tuple[int, int]:
    reading, writing = os.pipe()
    os.fchmod(reading, 0o666)  # So that another user can open it as /dev/stdout.
    return reading, writing
