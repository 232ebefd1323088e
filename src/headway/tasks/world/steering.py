"""A person's part in a run while it plays. The terminal and the browser give it the same lines."""

from __future__ import annotations

import asyncio
import re
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from headway.core.text import clean, excerpt

HELP = "pause, step, go, say NAME TEXT, goal TEXT, take NAME, release"
_ACTIONS = "walk(target), interact(item, target), say(target, text) or wait()"
LONGEST_LINE = 600
_MESSAGES_KEPT = 8


class Steering:
    """Use it on the event loop. It records nothing: the task journals what it takes from here."""

    def __init__(
        self, show: Callable[[str], object], has_model: bool = True, is_paused: bool = False
    ) -> None:
        self.has_model = has_model
        self.actors: Sequence[str] = ()
        self.episode: int | None = None
        # To be drawn before any step is stored.
        self.level: dict[str, Any] | None = None
        self._show = show
        self._is_paused, self._steps = is_paused, 0
        self._events: list[list[str]] = []
        self._taken: set[str] = set()
        self._messages: deque[str] = deque(maxlen=_MESSAGES_KEPT)
        # While the person is waited for: whose action it is, or what they are asked.
        self._turn: str | None = None
        self._question: str | None = None
        self._answer: str | None = None
        self._changed = asyncio.Event()

    def state(self) -> dict[str, Any]:
        return {
            "episode": self.episode,
            "level": self.level,
            "actors": list(self.actors),
            "paused": self._is_paused,
            "taken": sorted(self._taken),
            "turn": self._turn,
            "question": self._question,
            "messages": list(self._messages),
        }

    def tell(self, text: str) -> None:
        self._messages.append(text)
        self._show(text)

    def hear(self, line: str) -> None:
        line = clean(line).strip()
        word, _, rest = line.partition(" ")
        word, name, text = (
            word.lower(),
            rest.strip().partition(" ")[0].lower().strip(":,"),
            rest.strip().partition(" ")[2],
        )
        if len(line) > LONGEST_LINE:
            self.tell(f"A line has {LONGEST_LINE} characters at most.")
        elif self._turn and re.match(r"\w+ ?\(|wait$", line, re.IGNORECASE):
            self._answer = line if "(" in line else "wait()"
        elif self._question and word in ("", "y", "yes", "n", "no"):
            self._answer = word or "yes"
        elif word in ("pause", "go", "step", "") and not rest:
            self._is_paused = not self._is_paused if not word else word != "go"
            self._steps = self._steps + 1 if word == "step" else 0
            if self._is_paused and word != "step":
                self._show(f"Paused. Type: {HELP}")
        elif word in ("say", "take") and name not in self.actors:
            self.tell(f"Name one of the characters: {', '.join(self.actors)}.")
        elif word == "say" and text.strip():
            self._events.append(["say", name, text.strip()])
        elif word == "goal" and rest.strip():
            self._events.append(["goal", rest.strip()])
        elif word in ("take", "release"):
            self._taken = self._taken | {name} if word == "take" else self._taken - {name} if name else set()
        elif self._turn:
            self.tell(f"Give an action: {_ACTIONS}. Or release.")
        else:
            self.tell(f'"{excerpt(line, 40)}" is not understood. Type: {HELP}')
        self._changed.set()

    async def before_turn(self) -> list[list[str]]:
        """What the person has said, as soon as there is any. None of it once the turn may begin."""
        await asyncio.sleep(0)  # Or agents that never wait would leave no moment for the person's lines.
        await self._until(lambda: bool(self._events or self._steps) or not self._is_paused)
        events, self._events = self._events, []
        self._steps -= bool(self._steps and not events)
        return events

    async def action_of(self, actor: str, view: str) -> str | None:
        """None if the character is not theirs, or is handed back meanwhile."""
        if actor not in self._taken:
            return None
        self._turn, self._answer = actor, None
        self.tell(f"It is your turn as {actor}. Give an action, such as wait(), or release.")
        self._show(view)
        try:
            await self._until(lambda: self._answer is not None or actor not in self._taken)
        finally:
            self._turn = None
        return self._answer

    async def confirm(self, question: str) -> bool:
        self._question, self._answer = question, None
        self._show(f"{question} [Y/n]")
        try:
            await self._until(lambda: self._answer is not None)
        finally:
            self._question = None
        return str(self._answer).startswith("y")

    def leave(self) -> None:
        """The person's input has ended, so nothing may wait for it."""
        self._is_paused, self._taken, self._answer = False, set(), "yes" if self._question else None
        self._changed.set()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()


# Set around a run in which a person may take part.
active_steering: ContextVar[Steering | None] = ContextVar("headway_steering", default=None)
