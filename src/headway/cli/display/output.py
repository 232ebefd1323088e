"""Where the command's words go: results to standard output, everything else to standard error."""

from __future__ import annotations

import re
import sys
from contextlib import AbstractContextManager, redirect_stdout
from typing import TYPE_CHECKING, Any, TextIO

from headway.core.text import masked_json, printable

if TYPE_CHECKING:
    from rich.console import Console

# JSON escapes the low control characters. These others would still reach a terminal or split a line.
_UNESCAPED = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def say(text: str, to: TextIO | None = None) -> None:
    print(printable(text), file=to or sys.stderr, flush=True)


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(json_line(value).encode())


def json_line(value: Any) -> str:
    line = masked_json(value)
    if not line.isascii() or "\x7f" in line:
        line = _UNESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", line)
    return f"{line}\n"


def console(stderr: bool = False) -> Console:
    """A console that takes no text for markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def user_output_to_stderr() -> AbstractContextManager[object]:
    """What a user's own code prints must not land among the results."""
    return redirect_stdout(sys.stderr)
