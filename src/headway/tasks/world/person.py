"""What a person does in an episode, through the journal. Where they do nothing, nothing is recorded."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from headway.core.context import Context, journal_of, on_branch
from headway.core.journal import PERSON_BRANCH
from headway.tasks.world.steering import Steering, active_steering


class Person:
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
