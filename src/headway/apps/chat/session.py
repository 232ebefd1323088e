"""One live chat: what happens in each turn, and in what order it is saved."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from headway.apps.chat.channel import Channel
from headway.apps.chat.conversation import LEFT
from headway.apps.chat.facts import shown
from headway.apps.chat.farewell import is_goodbye, is_only_goodbye
from headway.apps.chat.history import COMPANION, USER, Change, History, Turn
from headway.apps.chat.learning import Standing, learn_pending
from headway.apps.chat.profile import Profile
from headway.apps.chat.prompting import LONGEST_TURN, RECALLED, dated, recent, reply_prompt
from headway.apps.chat.recall import Recall
from headway.apps.chat.reply_filter import ReplyFilter, asks_for_json
from headway.apps.chat.settings import Settings
from headway.apps.chat.transcripts import write_transcript
from headway.core.context import Context, current_context
from headway.core.control import current_control
from headway.core.errors import HeadwayError, ModelError
from headway.core.messages import ENOUGH, STARTING_OVER, Message
from headway.core.text import clean
from headway.core.threads import in_thread

_FAREWELL = "Goodbye{name}!"
_NO_ANSWER = "I could not answer just now. Please try again in a moment."


@dataclass(frozen=True, slots=True)
class Remarks:
    """Where words about the chat go, as against the chat itself."""

    notice: Callable[[str], object]
    debug: Callable[[str], object] | None = None


class Session:
    # The settings that facts are extracted with, where they are not the run's.
    reader: Mapping[str, Any] | None = None

    def __init__(
        self,
        history: History,
        settings: Settings,
        recall: Recall,
        channel: Channel,
        remarks: Remarks,
    ) -> None:
        self._history = history
        self._standing = Standing()
        self._settings = settings
        self._recall = recall
        self._channel = channel
        self._remarks = remarks
        self._turns: list[Turn] = []
        self._indexed = 0
        self._last_problem: str | None = None

    async def greet(self) -> dict[str, object]:
        self._chat = await in_thread(self._history.begin_chat)
        learnt = await self._learn()
        return {"text": await self._recite(self._settings.greeting), "facts": learnt}

    async def listen(self) -> str:
        while (words := await self._channel.listen()) is not None:
            if len(words) > LONGEST_TURN:
                self._remarks.notice(
                    f"That is past the limit of {LONGEST_TURN:,} characters. Say it in parts."
                )
            elif words:
                return words
        return LEFT

    async def answer(self, words: str) -> dict[str, object]:
        """The words are on disk before any answer is given, so no answered turn can be lost."""
        earlier = recent(self._turns)
        turn = await self._keep(USER, words, pending=not is_only_goodbye(words))
        if is_goodbye(words):
            return {"text": await self._recite(_FAREWELL), "facts": await self._learn()}
        recalled = await self._recalled(turn, {turn.id, *(one.id for one in earlier)})
        prompt = reply_prompt(self._settings.persona, await self._facts(), earlier, recalled, turn)
        # The request for JSON may be a turn back: "Again, with the age."
        keep_json = any(asks_for_json(one.text) for one in self._turns[-3:] if one.speaker == USER)
        reply = await self._reply(prompt, keep_json)
        if not self._remarks.debug and "error" not in reply:
            self._channel.invite()
        learnt = [] if "error" in reply else await self._learn()
        return {**reply, "recalled": list(map(dated, recalled)), "facts": learnt}

    async def _reply(self, prompt: list[Message], keep_json: bool) -> dict[str, object]:
        channel, reply_filter = self._channel, ReplyFilter(keep_json)

        def hear(piece: str) -> object:
            nonlocal reply_filter
            if piece is STARTING_OVER:
                channel.say(" … " if reply_filter.shown else "")
                reply_filter = ReplyFilter(keep_json)
            else:
                channel.say(reply_filter.add(piece))
            return ENOUGH if channel.interrupted or current_control().reason else None

        channel.begin()
        try:
            await _context().branch().ask_async(prompt, on_text=hear)
        except ModelError as error:
            channel.say((" " if reply_filter.shown else "") + _NO_ANSWER)
            await channel.finish()
            self._remarks.notice(f"The model did not answer. What you said is kept. {error}")
            return {"text": _NO_ANSWER, "error": str(error)}
        channel.say(reply_filter.finish() + ("" if reply_filter.shown or channel.interrupted else "I see."))
        delivered = await channel.finish()
        text = (reply_filter.shown or "I see.") if delivered is None else f"{delivered} …".strip()
        await self._keep(COMPANION, text)
        return {"text": text, "interrupted": delivered is not None}

    async def _recite(self, line: str) -> str:
        name = shown((await self._facts()).get("name"))
        text = line.replace("{name}", f", {name}" if name else "")
        self._channel.begin()
        self._channel.say(text)
        await self._channel.finish()
        await self._keep(COMPANION, text)
        return text

    async def _keep(self, speaker: str, text: str, pending: bool = False) -> Turn:
        turn = await in_thread(partial(self._history.add_turn, self._chat, speaker, clean(text), pending))
        self._turns.append(turn)
        await in_thread(partial(write_transcript, self._history, self._chat))
        return turn

    async def _recalled(self, turn: Turn, skip: set[int]) -> list[Turn]:
        try:
            await self._recall.add(self._turns, len(self._turns) - self._indexed)
            self._indexed = len(self._turns)
            found = await self._recall.search(turn.text, turn.time, RECALLED, skip)
        except HeadwayError as error:
            self._remarks.notice(f"Earlier chats could not be searched. {error}")
            return []
        recalled = [one.turn for one in found if one.relevant]
        self._debug("recalled", list(map(dated, recalled)))
        return recalled

    async def _facts(self) -> dict[str, Any]:
        facts, problem = await in_thread(Profile(self._history).last_good)
        if problem and problem != self._last_problem:
            self._remarks.notice(f"{problem} New facts are kept, and go into it once it is mended.")
        self._last_problem = problem
        return facts

    async def _learn(self) -> list[str]:
        lesson = await learn_pending(self._history, _context(), self.reader, self._standing)
        for problem in lesson.problems:
            self._remarks.notice(problem)
        described = list(map(describe_change, lesson.changes))
        self._debug("fact", described)
        return described

    def _debug(self, label: str, lines: list[str]) -> None:
        for line in lines if self._remarks.debug else ():
            self._remarks.debug(f"[{label}] {line}")  # type: ignore[misc]


def describe_change(change: Change) -> str:
    was = f" (was {shown(change.old)})" if change.old is not None else ""
    return f"{change.key}: {'removed' if change.new is None else shown(change.new)}{was}"


def _context() -> Context:
    context = current_context.get()
    assert context is not None
    return context
