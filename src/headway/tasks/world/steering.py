"""A person's part in a run of the world. The terminal and the browser give it the same lines."""

from __future__ import annotations

import asyncio
import re
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any

from headway.core.context import Context, journal_of, on_branch
from headway.core.journal import PERSON_BRANCH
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


class Person:
    """What a person does in an episode, through the journal. Where they do nothing, nothing is recorded."""

    def __init__(self, context: Context, actors: tuple[str, ...], drawing: dict[str, Any]) -> None:
        self.context, self._journal = on_branch(context, PERSON_BRANCH), journal_of(context)
        if steering := active_steering.get():
            steering.actors, steering.episode, steering.level = actors, context.episode, drawing

    async def events(self) -> list[list[str]]:
        """Each is `say`, a character and a text, or `goal` and a text."""
        return await self._recorded("events", _usable_events) or []

    async def action(self, actor: str, view: str) -> str | None:
        action: str | None = await self._recorded("action", lambda steering: steering.action_of(actor, view))
        return action

    def tell(self, text: str) -> None:
        if steering := active_steering.get():
            steering.tell(text)

    async def _recorded(self, kind: str, wait: Callable[[Steering], Awaitable[Any]]) -> Any:
        journal, given = self._journal, None
        coming = sorted(journal.recorded_calls(PERSON_BRANCH), key=lambda entry: entry.number)
        if coming or journal.step <= len(journal.recorded_steps):
            if not coming or (coming[0].step, coming[0].kind) != (journal.step, kind):
                return None
        elif not (
            (steering := active_steering.get())
            and (given := await journal.control.unless_stopped(wait(steering)))
        ):
            return None

        async def answer() -> Any:
            return given

        return await self.context.record_async(kind, answer)


async def _usable_events(steering: Steering) -> list[list[str]]:
    """A goal says whether there is a model to read it, which a replay could not know."""
    return [[*event, "model" if steering.has_model else ""] for event in await steering.before_turn()]
