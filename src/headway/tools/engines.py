"""Keep an engine in a process of its own, and speak to it in lines of JSON.

Game engines seed the global random numbers, share parsers between threads, print, and can crash in C, and
algebra may never end. A process keeps all that from other episodes. It is used again, since starting one
takes seconds.
"""

from __future__ import annotations

import atexit
import json
import os
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from headway.core.errors import HeadwayError, UsageError, missing_extra

_idle: dict[str, list[subprocess.Popen[str]]] = defaultdict(list)


def engine_version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        raise missing_extra(package, f"The task {package}") from None


class Engine:
    """`name` is `module:Class`. Its methods take and give JSON values."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._process: subprocess.Popen[str] | None = None
        self._busy = False

    def call(self, method: str, *args: Any) -> Any:
        process = self._process = self._process or self._take()
        assert process.stdin is not None
        assert process.stdout is not None
        self._busy, line = True, ""
        with suppress(OSError):
            print(json.dumps([method, args]), file=process.stdin, flush=True)
            line = process.stdout.readline()
        if not line:
            raise HeadwayError(f"The engine's process ended with status {process.wait()}.")
        self._busy = False
        failure, result = json.loads(line)
        if failure:
            raise (UsageError if failure == UsageError.__name__ else HeadwayError)(result)
        return result

    def close(self) -> None:
        process, self._process = self._process, None
        if process and self._busy:
            _end(process)
        elif process:
            _idle[self._name].append(process)

    def _take(self) -> subprocess.Popen[str]:
        with suppress(IndexError):
            while (process := _idle[self._name].pop()).poll() is not None:
                _end(process)
            return process
        # No key reaches it, so a game that would call a hosted model of its own cannot spend money.
        kept = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, self._name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=kept | {"PYTHONHASHSEED": "0"},
            # Ctrl-C lets the steps in flight finish.
            start_new_session=True,
        )


def _end(process: subprocess.Popen[str]) -> None:
    process.kill()
    with suppress(OSError, ValueError):
        process.communicate()


@atexit.register
def _end_all() -> None:
    for processes in _idle.values():
        while processes:
            _end(processes.pop())


def _serve(name: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module, _, attribute = name.partition(":")
    engine = None
    for line in sys.stdin:
        method, args = json.loads(line)
        try:
            engine = engine or getattr(import_module(module), attribute)()
            answer = [None, getattr(engine, method)(*args)]
        except Exception as error:
            kind = type(error).__name__
            answer = [
                kind,
                str(error) if isinstance(error, UsageError) else f"The engine raised {kind}: {error}",
            ]
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
