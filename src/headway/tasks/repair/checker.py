"""Runs a project's tests, in the sandbox. This file is a program, and reads JSON as its input.

The tests come with that input, so the agent can neither change them nor find the hidden ones. Each that
passes is reported after a token that is new each time.
"""

import json
import os
import signal
import sys
import types
import unittest
from typing import Any

# On the processor, so that a busy machine fails no test.
_SECONDS_A_TEST = 1.0


def too_slow(*_: object) -> None:
    raise TimeoutError


def tests_in(name: str, source: str) -> Any:
    module = types.ModuleType(name)
    signal.setitimer(signal.ITIMER_PROF, _SECONDS_A_TEST, _SECONDS_A_TEST)
    try:
        exec(source, vars(module))
    except BaseException:  # What it imports is broken, so none of its tests pass.
        return []
    suites: Any = unittest.TestLoader().loadTestsFromModule(module)
    return [test for suite in suites for test in suite]


def main() -> None:
    given, report = json.load(sys.stdin), os.dup(1)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    signal.signal(signal.SIGPROF, too_slow)
    sys.path.insert(0, os.getcwd())
    for name, source in given["tests"].items():
        for test in tests_in(name, source):
            signal.setitimer(signal.ITIMER_PROF, _SECONDS_A_TEST, _SECONDS_A_TEST)
            result = unittest.TestResult()
            test.run(result)
            if result.wasSuccessful() and not result.skipped:
                os.write(report, f"{given['token']}\n".encode())
    os._exit(0)


if __name__ == "__main__":
    main()
