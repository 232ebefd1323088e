"""The signals that ask a run to stop: Ctrl-C, a scheduler's SIGTERM and a lost terminal's SIGHUP."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_SECONDS_OF_ONE_REQUEST = 1.0


def interrupt_on_stop_signals() -> None:
    """From now on, each raises KeyboardInterrupt."""
    for number in _unclaimed():
        signal.signal(number, signal.default_int_handler)


@contextmanager
def stop_signals_sent_to(receive: Callable[[int], object]) -> Iterator[None]:
    earlier = {number: signal.signal(number, lambda sent, _: receive(sent)) for number in _unclaimed()}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def is_second_request(number: int, seconds_since_first: float) -> bool:
    """Shells, `timeout` and systemd each send several signals for one request to stop."""
    return number == signal.SIGINT or (
        number == signal.SIGTERM and seconds_since_first > _SECONDS_OF_ONE_REQUEST
    )


def _unclaimed() -> list[signal.Signals]:
    """Not those that the program handles itself, or that `nohup` ignores."""
    if threading.current_thread() is not threading.main_thread():
        return []
    usual = (signal.SIG_DFL, signal.default_int_handler)
    return [number for number in STOP_SIGNALS if signal.getsignal(number) in usual]
