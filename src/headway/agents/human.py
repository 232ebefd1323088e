"""A person at the keyboard."""

import sys

from headway.core.context import Context
from headway.core.errors import Paused
from headway.core.records import Decision, Observation
from headway.core.text import printable

# The journal's name for an action that was decided outside the episode.
INPUT = "input"


class Human:
    """You, at the keyboard."""

    uses_model = False
    interactive = True

    def __init__(self) -> None:
        self._briefed = False

    async def act(self, observation: Observation, context: Context) -> Decision:
        def ask() -> dict[str, str]:
            if not self._briefed and context.instructions:
                _say(f"{context.instructions}\n")
            self._briefed = True
            _say(f"{observation.text}\n")
            while not (line := _read_line(f"{observation.step}> ")):
                pass
            return {"action": line}

        return Decision(**await context.record_async(INPUT, ask))


def _say(text: str) -> None:
    print(printable(text), end="", file=sys.stderr, flush=True)


def _read_line(prompt: str) -> str:
    _say(prompt)
    # Unbuffered, because a thread that waits inside a buffered read makes Python abort on exit.
    raw = getattr(getattr(sys.stdin, "buffer", None), "raw", None)
    line = raw.readline().decode(errors="replace") if raw else input() + "\n"
    if not line:
        _say("\n")
        raise Paused("The input ended.")
    line = line.lstrip("\ufeff").strip()
    if not sys.stdin.isatty():
        _say(f"{line}\n")
    return line
