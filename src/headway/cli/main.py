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
    status = _dispatch(argv)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would otherwise try again as it exits, and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status


def _dispatch(argv: Sequence[str] | None) -> int:
    try:
        args = parse(argv)
        module, _, function = args.handler.partition(".")
        return int(getattr(import_module(f"headway.cli.{module}"), function)(args))
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        return 0
    except (HeadwayError, OSError) as error:
        from headway.cli.output import say

        say(f"headway: {error}")
        return 2 if isinstance(error, UsageError) else 1
