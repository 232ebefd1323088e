"""How words pass between the companion and the user."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from headway.tools.person import hear

Show = Callable[[str], object]


class Channel(Protocol):
    """Its methods are called on the event loop."""

    @property
    def interrupted(self) -> bool:
        """Whether the user has spoken over the present reply."""

    def open(self) -> None:
        """It may block, and is called on a thread."""

    def begin(self) -> None: ...

    def say(self, piece: str) -> None: ...

    async def finish(self) -> str | None:
        """Once the reply has been delivered. If it was interrupted, the part that was."""

    async def listen(self, on_speech: Callable[[], object]) -> str | None:
        """None once there is nothing more to hear. It calls `on_speech` if it hears the user begin."""

    def close(self) -> None: ...


class Terminal:
    interrupted = False

    def __init__(self, show: Show, typing_is_echoed: bool = False) -> None:
        self._show = show
        self._echoed = typing_is_echoed

    def open(self) -> None:
        pass

    def begin(self) -> None:
        self._show("Companion: ")

    def say(self, piece: str) -> None:
        self._show(piece)

    async def finish(self) -> str | None:
        self._show("\n")
        return None

    def invite(self) -> None:
        self._show("You: ")

    async def listen(self, on_speech: Callable[[], object]) -> str | None:
        self.invite()
        line = await hear(None)
        self.heard(None if self._echoed and line is not None else line or "")
        return line

    def heard(self, words: str | None) -> None:
        if words is not None:
            self._show(f"{words}\n")

    def close(self) -> None:
        pass
