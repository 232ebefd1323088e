"""What every kind of sandbox is given, and the small protocol that it implements."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from headway.core.errors import HeadwayError
from headway.core.sandbox import Limit

WORKING_FOLDER = "/work"
# Python's two make a command give the same files and output when it is run again.
ENVIRONMENT = {
    "HEADWAY_SANDBOX": "1",
    "LANG": "C.UTF-8",
    "PAGER": "cat",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
}
# A command's standard input, output and error.
Streams = tuple[int, int, int]


class SandboxError(HeadwayError):
    """The sandbox failed, rather than a command in it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Spec:
    # In MB.
    memory: int = 2048
    disk: int = 1024
    processes: int = 256
    network: bool = False
    image: str | None = None
    folder: str = WORKING_FOLDER
    # Of the host, read-only and at the same paths.
    mounts: Sequence[Path] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Launch:
    """A line of bash to run."""

    command: str
    environment: Mapping[str, str] = field(default_factory=dict)
    # In a container, if not the image's own.
    user: str | None = None
    # An agent, whose own commands may fill the disk without ending it.
    is_service: bool = False


@dataclass(frozen=True, slots=True)
class Exit:
    status: int
    limit: Limit | None = None


class Running(Protocol):
    @property
    def exit(self) -> asyncio.Future[Exit]: ...

    def kill(self) -> None:
        """With all that it started."""


class Backend(Protocol):
    """One sandbox. It lives from `start` to `close`, and so do its files and background processes."""

    @property
    def folder(self) -> str: ...

    async def start(self) -> None: ...

    async def spawn(self, launch: Launch, streams: Streams) -> Running: ...

    async def close(self) -> None:
        """Also after a `start` that failed."""
