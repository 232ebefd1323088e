"""Put a question to the person at the terminal."""

from __future__ import annotations

import os
import re
import sys
import threading
from functools import partial

from headway.core.context import current_context
from headway.core.control import current_control
from headway.core.text import printable
from headway.core.threads import in_thread

# Episodes and parallel calls share one keyboard.
_keyboard = threading.Lock()
_HAD_TERMINAL = os.isatty(0)
_ARROW_KEY = re.compile(r"\x1b[\[O][0-9;]*[A-Z~]")


async def hear(prompt: str | None) -> str | None:
    """One line, or None if the input has ended. With no prompt, nothing is shown or echoed.

    A run that is stopping does not wait for it.
    """
    control = current_control()
    line = await control.unless_stopped(in_thread(partial(read_line, prompt)))
    if line is None and _HAD_TERMINAL and not os.isatty(0):  # Nobody refused, or chose to leave.
        control.stop("The terminal was lost.")
        control.check()
    return line


async def approved_at_terminal(name: str, shown: str) -> bool:
    # Newlines are spelled out, so that the input cannot draw a question of its own.
    line = shown.replace("\n", "\\n")
    context = current_context.get()
    where = f"Episode {context.episode}: " if context and context.episode else ""
    answer = await hear(f"{where}Allow {name} with this input?\n  {line}\n[y/N] ")
    return (answer or "").lower() in ("y", "yes")


def read_line(prompt: str | None) -> str | None:
    with _keyboard:
        _show(prompt or "")
        # Unbuffered, because a thread that waits inside a buffered read makes Python abort on exit.
        raw = getattr(getattr(sys.stdin, "buffer", None), "raw", None)
        try:
            line = raw.readline().decode(errors="replace") if raw else input() + "\n"
        except (EOFError, OSError, RuntimeError):
            line = ""
        typed = _ARROW_KEY.sub("", line).lstrip("\ufeff").strip()
        if prompt is not None and not (line and sys.stdin.isatty()):
            _show(f"{typed}\n")
        return typed if line else None


def _show(text: str) -> None:
    print(printable(text), end="", file=sys.stderr, flush=True)
