"""A simulated user: a model with a goal and private facts, or a fixed script of turns."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from headway.core.context import Context, on_branch
from headway.core.errors import NoVerdict, UsageError
from headway.core.journal import USER_BRANCH
from headway.core.messages import Message
from headway.core.text import clean, to_json
from headway.files.table import typed
from headway.wire.reasoning import split_reasoning

Ending = Literal["satisfied", "gave_up", "end_of_script"]
_MARK = re.compile(r"\[\s*(?:(done)|give[ _-]?up)\s*\]", re.IGNORECASE)
_GREETING = "Hello. How can I help you?"
_TRIES = 3


@dataclass(frozen=True, slots=True)
class UserPart:
    """What a case gives the user."""

    goal: str = ""
    facts: str = ""
    script: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Turn:
    text: str
    ending: Ending | None = None


def user_part_in(values: dict[str, Any]) -> UserPart | None:
    goal, facts = (_as_text(values.get(column)) for column in ("user_goal", "user_facts"))
    script = values.get("user_script") or []
    if isinstance(script, str):
        with suppress(ValueError, RecursionError):
            script = json.loads(script) if script.startswith("[") else script
    turns = re.split(r"\n|\|", script) if isinstance(script, str) else script
    if not isinstance(turns, list) or not all(isinstance(turn, str) for turn in turns):
        raise UsageError("The user_script is a list of the user's messages, or a cell with one on each line.")
    if facts and not goal:
        raise UsageError("It has user_facts, but no user_goal.")
    part = UserPart(goal, facts, tuple(clean(turn.strip()) for turn in turns if turn.strip()))
    return part if part.goal or part.script else None


def _as_text(cell: Any) -> str:
    return clean(str(cell)) if isinstance(cell, str) else to_json(typed(cell)) if cell else ""


class ScriptedUser:
    def __init__(self, script: tuple[str, ...]) -> None:
        self._turns = iter(script)

    async def opening(self, question: str) -> str:
        return question or next(self._turns)

    async def reply_to(self, message: str) -> Turn:
        text = next(self._turns, None)
        return Turn("", "end_of_script") if text is None else Turn(text)


class ModelUser:
    """It hears the agent's messages, and never its tool calls. To its model, the agent is the user."""

    def __init__(self, part: UserPart, context: Context, model: str | None) -> None:
        template = Path(__file__).with_name("user.txt").read_text(encoding="utf-8").strip()
        self._messages = [
            Message("system", template.format(goal=part.goal, facts=part.facts or "Nothing more."))
        ]
        self._context = on_branch(context, USER_BRANCH)
        self._model = model

    async def opening(self, question: str) -> str:
        if not question:
            return (await self._ask(_GREETING, may_end=False)).text
        self._messages += [Message("user", _GREETING), Message("assistant", question)]
        return question

    async def reply_to(self, message: str) -> Turn:
        return await self._ask(message, may_end=True)

    async def _ask(self, message: str, may_end: bool) -> Turn:
        self._messages.append(Message("user", message))
        for _ in range(_TRIES):
            reply = await self._context.ask_async(self._messages, model=self._model)
            said = split_reasoning(reply.text)[0]
            mark, text = _MARK.search(said), _MARK.sub("", said).strip()
            if mark and may_end:
                return Turn(text, "satisfied" if mark[1] else "gave_up")
            if text:
                self._messages.append(Message("assistant", text))
                return Turn(text)
        raise NoVerdict(f"The simulated user said nothing in {_TRIES} tries, so this is not scored.", _TRIES)
