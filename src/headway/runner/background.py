"""The plain way in. The event loop gets a thread of its own, so it also works where one is running."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from typing import Any, Self, TypeVar

T = TypeVar("T")
# On Windows an endless wait does not hear Ctrl-C.
_POLL_SECONDS = 0.2


class BackgroundLoop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="headway-loop", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self, work: Coroutine[Any, Any, T], on_interrupt: Callable[[], object] | None = None) -> T:
        """On Ctrl-C, call `on_interrupt` on the loop or else cancel; then raise once the work has ended."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        ended = threading.Event()
        future.add_done_callback(lambda _: ended.set())
        interrupted = False
        while not future.done():
            try:
                ended.wait(_POLL_SECONDS)
            except KeyboardInterrupt:
                interrupted = True
                self._loop.call_soon_threadsafe(on_interrupt or future.cancel)
        try:
            result = future.result()
        except CancelledError:
            raise KeyboardInterrupt from None
        if interrupted:
            raise KeyboardInterrupt
        return result

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()

    def _serve(self) -> None:
        # asyncio takes 256 kB for every read, and glibc would hand that back to the system each time. It
        # stops doing so once it has seen a larger block freed, which saves a tenth of a step's CPU.
        bytes(4 << 20)
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())


def wait_for(work: Coroutine[Any, Any, T], on_interrupt: Callable[[], object] | None = None) -> T:
    with BackgroundLoop() as loop:
        return loop.wait(work, on_interrupt)
