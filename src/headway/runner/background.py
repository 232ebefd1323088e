"""The plain way in. The event loop gets a thread of its own, so it also works where one is running."""

from __future__ import annotations

import asyncio
import math
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, Self, TypeVar

from headway.runner.signals import is_second_request, stop_signals_sent_to

T = TypeVar("T")
# On Windows an endless wait does not hear Ctrl-C.
_POLL_SECONDS = 0.2
# After a second Ctrl-C, how long the work has to end before it is left behind.
_SECONDS_TO_END = 2.0


class BackgroundLoop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._deadline = math.inf
        self._thread = threading.Thread(target=self._serve, name="headway-loop", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self, work: Coroutine[Any, Any, T], on_interrupt: Callable[[], object] | None = None) -> T:
        """On a stop signal, call `on_interrupt` on the loop or else cancel.

        Once the work has ended, the signal has its usual effect.
        """
        events: SimpleQueue[int | None] = SimpleQueue()
        with stop_signals_sent_to(events.put):
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
            future.add_done_callback(lambda _: events.put(None))
            received = self._wait_until_done(future, events, on_interrupt or future.cancel)
        if future.done() and not future.cancelled():
            result = future.result()
            if received is None:
                return result
        if received not in (None, signal.SIGINT):
            signal.raise_signal(received)
        raise KeyboardInterrupt

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
        while self._thread.is_alive() and monotonic() < self._deadline:
            self._thread.join(_POLL_SECONDS)

    def _wait_until_done(
        self, future: Future[T], events: SimpleQueue[int | None], interrupt: Callable[[], object]
    ) -> Any:
        """Gives the first signal that came meanwhile, if any did."""
        first, first_at = None, 0.0
        while not (future.done() and events.empty()) and monotonic() < self._deadline:
            number = _next_signal(events)
            if number is None:
                continue
            if first is None:
                first, first_at = number, monotonic()
            elif is_second_request(number, monotonic() - first_at):
                self._deadline = min(self._deadline, monotonic() + _SECONDS_TO_END)
            else:
                continue
            self._loop.call_soon_threadsafe(interrupt)
        return first

    def _serve(self) -> None:
        # asyncio takes 256 kB for every read, and glibc would hand that back to the system each time. It
        # stops doing so once it has seen a larger block freed, which saves a tenth of a step's CPU.
        bytes(4 << 20)
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            while not self._closing.is_set():
                # From a task, these two also end the loop. Whoever awaits that task must still get them.
                with suppress(KeyboardInterrupt, SystemExit):
                    runner.run(self._closing.wait())


def wait_for(work: Coroutine[Any, Any, T], on_interrupt: Callable[[], object] | None = None) -> T:
    with BackgroundLoop() as loop:
        return loop.wait(work, on_interrupt)


def _next_signal(events: SimpleQueue[int | None]) -> int | None:
    try:
        return events.get(timeout=_POLL_SECONDS)
    except Empty:
        return None
    except KeyboardInterrupt:  # From the program's own handler.
        return signal.SIGINT
