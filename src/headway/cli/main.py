"""The `headway` command: parse, dispatch, and turn failures into one line and an exit status."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module

from headway.cli.arguments import parse
from headway.core.errors import HeadwayError, UsageError


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    if threading.current_thread() is threading.main_thread():
        # A scheduler's request to stop is as good a reason to finish the paid calls as Ctrl-C is.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        args = parse(argv)
        module, _, function = args.handler.partition(".")
        status: int = getattr(import_module(f"headway.cli.{module}"), function)(args)
        sys.stdout.flush()
        return status
    except HeadwayError as error:
        from headway.core.text import printable

        print(f"headway: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        # Python would otherwise try the output again, and complain, as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # The reader, such as `head`, has had enough.
            return 0
        print(f"headway: {error}", file=sys.stderr)
        return 1
