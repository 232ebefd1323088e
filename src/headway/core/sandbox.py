"""An episode's sandbox, as tasks, agents and scorers see it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

Limit = Literal["time", "memory", "processes", "disk", "output"]
# How long a test runner took, and a file's time as `ls -l` gives it.
TIMES = r"(?<= in )\d+\.\d+ ?(?:s|seconds)\b|(?<=\d )[A-Z][a-z]{2} [ \d]\d \d\d:\d\d(?= )"


@dataclass(frozen=True, slots=True)
class CommandResult:
    status: int
    # Standard output and standard error, as they were interleaved.
    output: str
    # The limit at which it was stopped.
    limit: Limit | None = None

    @property
    def ok(self) -> bool:
        return self.status == 0 and self.limit is None


class Sandbox(Protocol):
    """Plain code calls `run`, `read` and `write`; async code awaits their twins."""

    def run(self, command: str, *, input: str | bytes = b"", timeout: float = 600) -> CommandResult:
        """Run a line of bash in the working folder."""

    def read(self, path: str) -> str: ...

    def write(self, files: Mapping[str, str | bytes]) -> None:
        """By path. Folders are made as needed."""

    async def run_async(
        self, command: str, *, input: str | bytes = b"", timeout: float = 600
    ) -> CommandResult: ...

    async def read_async(self, path: str) -> str: ...

    async def write_async(self, files: Mapping[str, str | bytes]) -> None: ...


class ManagedSandbox(Sandbox, Protocol):
    """What the loop needs besides."""

    @property
    def is_for_agent(self) -> bool:
        """False where only the task runs commands in it."""

    @property
    def seconds_left(self) -> Callable[[], float]:
        """Of the time that the task gives its agent. With no limit, it is infinite."""

    async def has_new_files(self) -> bool:
        """Whether the working folder is as it has not been at any earlier call."""

    async def before_scorers(self) -> None: ...

    async def close(self) -> None: ...


def without_times(output: str) -> str:
    """They differ each time, and do not make a result another."""
    return re.sub(TIMES, "", output)
