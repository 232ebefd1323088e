"""Runs one answer against its tests, in the sandbox. This file is a program, and reads JSON as its input.

Its verdict follows a token that is new each time. So neither an early exit nor anything printed is a pass.
"""

import json
import os
import signal
import sys
import traceback
from typing import Any


def verdict(given: Any) -> str:
    try:
        namespace = {"__name__": "answer"}
        exec(given["prompt"], namespace)
        exec(first_that_compiles(given["programs"]), namespace)
        exec(compile(given["test"], "test", "exec"), namespace)
        check: Any = namespace["check"]
        check(honest(namespace[given["entry_point"]]))
    except AssertionError as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "test"
        ]
        line = (
            given["test"].splitlines()[(lines[-1] or 1) - 1].strip() if lines else "an assert in the answer"
        )
        return f"This failed: {line}"
    except BaseException as error:
        return f"It raised {type(error).__name__}: {error}"
    return "passed"


def honest(function: Any) -> Any:
    """An object that equals everything would pass every test."""

    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        for one in [result, *(result if isinstance(result, list | tuple) else ())]:
            if (one == object()) is True:
                raise ValueError("the result equals anything")
        return result

    return call


def first_that_compiles(programs: Any) -> Any:
    for program in programs[:-1]:
        try:
            return compile(program, "answer", "exec")
        except SyntaxError:
            continue
    return compile(programs[-1], "answer", "exec")


def main() -> None:
    given = json.load(sys.stdin)
    token, report, write, end = given.pop("token"), os.dup(1), os.write, os._exit
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    # Time on the processor, so that a busy machine fails no right answer.
    signal.setitimer(signal.ITIMER_PROF, given["seconds"])
    write(report, (token + verdict(given)[:300]).encode(errors="replace"))
    end(0)


if __name__ == "__main__":
    main()
