"""Let plain functions and the event loop call each other without either blocking the other."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class CallQueue:
    """Functions that the loop posts for one thread to run."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = SimpleQueue()

    def call(self, function: Callable[[], T]) -> asyncio.Future[T]:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.put((partial(contextvars.copy_context().run, function), future))
        return future

    def serve(self) -> None:
        while job := self._jobs.get():
            function, future = job
            with suppress(RuntimeError):  # The loop has closed, so nobody waits.
                future.get_loop().call_soon_threadsafe(_settle, future, *_outcome_of(function))
            del function, future  # An error's traceback holds this frame, which must not hold the error.

    def close(self) -> None:
        self._jobs.put(None)

    def wait(self, work: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop) -> T:
        """Run `work` on the loop, and meanwhile run on this thread whatever it posts here."""
        future = asyncio.run_coroutine_threadsafe(work, loop)
        future.add_done_callback(lambda _: self.close())
        self.serve()
        return future.result()


class Worker(CallQueue):
    """A queue with a thread of its own, started on first use. It never holds up the process's exit."""

    _started = False

    def call(self, function: Callable[[], T]) -> asyncio.Future[T]:
        if not self._started:
            self._started = True
            threading.Thread(target=self.serve, name="headway-worker", daemon=True).start()
        return super().call(function)


async def in_thread(function: Callable[[], T]) -> T:
    worker = Worker()
    try:
        return await worker.call(function)
    finally:
        worker.close()


def _outcome_of(function: Callable[[], T]) -> tuple[T | None, BaseException | None]:
    try:
        return function(), None
    except (StopIteration, GeneratorExit) as stop:  # A future cannot carry these.
        name = type(stop).__name__
        return None, RuntimeError(f"the function raised {name}").with_traceback(stop.__traceback__)
    except BaseException as error:
        return None, error


def _settle(future: asyncio.Future[Any], result: object, error: BaseException | None) -> None:
    if future.done():
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)
