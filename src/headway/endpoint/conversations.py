"""Turn a program's model calls into steps. A step is whole once a later request brings its tools' results."""

from __future__ import annotations

import asyncio
import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from headway.core.cases import content_key
from headway.core.guard import Attempt, Guard, actions_in, attempts_in
from headway.core.loop import EpisodeLoop
from headway.core.messages import Message, Reply, ToolCall
from headway.core.records import Call, responses
from headway.core.session import ModelStep
from headway.core.text import to_json
from headway.core.tool_defaults import defaults_for
from headway.endpoint.scratchpads import Scratchpads, prompt_of, shared_start
from headway.wire.incoming import (
    Turn,
    as_action,
    heard_attachments,
    made_call,
    results_for,
)
from headway.wire.proxied import as_proxied
from headway.wire.requests import Incoming, has_link

_CONVERSATIONS_KEPT = 256
# A call whose results never come holds back no more steps than this.
_MOST_WAITING = 1000
_CODE_BLOCK = re.compile(r"^```.*\n((?s:.*?))\n```", re.MULTILINE)


@dataclass(slots=True, eq=False)
class PendingStep:
    step: ModelStep
    # None until the model's reply is accepted, and for a tool call that no model asked for.
    reply: Message | None = None
    replied_at: float = 0.0
    is_whole: bool = False
    # By their place in the reply: the calls that Headway ran itself, over MCP.
    served: dict[int, Call] = field(default_factory=dict)

    @property
    def is_text(self) -> bool:
        return self.reply is not None and not self.reply.tool_calls


@dataclass(slots=True, eq=False)
class Conversation:
    # None until its first call is answered.
    number: int | None = None
    guard: Guard = field(default_factory=Guard)
    asked: tuple[Message, ...] = ()
    latest: PendingStep | None = None
    is_continued: bool = False
    is_busy: bool = False
    # What the guard had against its latest reply.
    objection: str | None = None
    # The text of its first request, until a later request has answered the reply to that.
    prompt: str | None = None


class Conversations:
    """Steps are numbered as their replies come, and stored in that order."""

    def __init__(self, loop: EpisodeLoop, clock: Callable[[], float], masked: Callable[[str], str]) -> None:
        self._loop = loop
        self._clock = clock
        self._masked = masked
        self._open: deque[Conversation] = deque(maxlen=_CONVERSATIONS_KEPT)
        self._scratchpads = Scratchpads()
        self._own_calls = loop.new_guard()
        self._storing = asyncio.Lock()
        self.pending: dict[int, PendingStep] = {}
        # The parameters of each tool that the program has offered to its model.
        self._schemas: dict[str, Any] = {}

    def place(self, incoming: Incoming) -> Conversation:
        """The conversation that this request goes on with, or a new one. It is busy until it is released."""
        self._schemas |= as_proxied(incoming.request).schemas
        self._loop.see_tools(self._schemas)
        conversation = self._continued_by(incoming) if incoming.place >= 0 else None
        if conversation is None:
            self._open.append(conversation := self._begin(incoming))
        elif not conversation.is_continued:  # A request that failed may come again.
            conversation.is_continued, conversation.prompt = True, None
            self._open.remove(conversation)
            self._open.append(conversation)
            assert conversation.latest is not None
            step = self._complete(conversation.latest, incoming.following)
            if step.action is not None and conversation.latest.reply:
                attempts = _attempts(conversation.latest.reply, step, incoming)
                step.is_repeat = self._record(conversation.guard, attempts, step)
        conversation.is_busy = True
        return conversation

    def objection(self, conversation: Conversation, reply: Reply) -> str | None:
        return conversation.guard.objection(list(map(self._masked, _actions(reply.message))))

    def begin_step(self, number: int) -> PendingStep:
        return self.pending.setdefault(number, PendingStep(ModelStep(number)))

    def accept(
        self, conversation: Conversation, pending: PendingStep, asked: tuple[Message, ...], reply: Reply
    ) -> None:
        message, step = reply.message, pending.step
        step.action = as_action(message) or None
        step.thought = (
            "\n\n".join(filter(None, [reply.reasoning, message.text if message.tool_calls else ""])) or None
        )
        step.details.conversation = conversation.number
        pending.reply, pending.replied_at = message, self._clock()
        conversation.asked, conversation.latest, conversation.is_continued = asked, pending, False

    def add_own_call(self, number: int, call: Call) -> None:
        """One that the program made over MCP with no model asking for it."""
        pending = self.begin_step(number)
        pending.served[0], pending.is_whole = call, True
        pending.step.action = as_action(
            Message("assistant", "", (ToolCall("", call.name, to_json(call.arguments)),))
        )
        pending.step.calls, pending.step.observation = (replace(call, step=number),), responses([call.result])
        pending.step.attachments = call.attachments
        pending.step.details.conversation = 0
        attempts = attempts_in(pending.step.action, [call], "", call.attachments)
        pending.step.is_repeat = self._record(self._own_calls, attempts, pending.step)

    def forget_answers(self) -> None:
        """At a new turn. The loop's own guard has seen the answers, and what the task said to them."""
        self._own_calls.note_news()
        for conversation in self._open:
            conversation.is_continued, conversation.prompt = True, None
            conversation.guard.note_news()

    def asking_for(self, name: str, arguments: dict[str, Any]) -> tuple[PendingStep, int] | None:
        """The reply that has this call, and where. A client may put its server's name before a tool's."""
        for pending in self.pending.values():
            for place, call in enumerate(
                pending.reply.tool_calls if pending.reply and not pending.is_whole else ()
            ):
                if (
                    place not in pending.served
                    and call.name.endswith(name)
                    and call.parsed.items() <= arguments.items()
                ):
                    return pending, place
        return None

    async def store(self, before: int | None = None) -> None:
        """The steps that are whole, in order. Those numbered `before` this are stored as they are."""
        async with self._storing:
            while pending := self.pending.get(self._loop.tally.steps + 1):
                number = pending.step.number
                is_due = (before is not None and number < before) or len(self.pending) > _MOST_WAITING
                # A reply without tool calls waits only while it may yet be the agent's answer.
                if not (pending.is_whole or is_due or (pending.is_text and number + 1 in self.pending)):
                    break
                step = pending.step if pending.is_whole else self._complete(pending, ())
                await self._loop.tell_task(
                    call for place, call in enumerate(step.calls) if place not in pending.served
                )
                del self.pending[number]
                self._loop.add_model_step(step)

    def _record(self, guard: Guard, attempts: Sequence[Attempt], step: ModelStep) -> bool:
        masked = [Attempt(self._masked(action), self._masked(result)) for action, result in attempts]
        return guard.record(masked, step.number)

    def _begin(self, incoming: Incoming) -> Conversation:
        """Start a conversation. If its prompt answers an earlier reply, it takes over that one's guard."""
        prompt = self._masked(prompt_of(incoming.request.messages))
        conversation = Conversation(guard=self._loop.new_guard(), prompt=prompt)
        waiting = (other for other in reversed(self._open) if other.prompt is not None and not other.is_busy)
        earlier = max(waiting, key=lambda other: shared_start(other.prompt or "", prompt), default=None)
        if earlier and earlier.latest and (reply := earlier.latest.reply):
            answer = self._scratchpads.answer_in(prompt, earlier.prompt or "", reply)
            if answer is not None:
                conversation.guard, conversation.objection = earlier.guard, earlier.objection
                # The earlier conversation may yet go on by itself.
                earlier.guard, step = self._loop.new_guard(), earlier.latest.step
                if self._record(
                    conversation.guard, [Attempt(action, answer) for action in _actions(reply)], step
                ):
                    step.is_repeat = step.details.repeat_in_prompt = True
        if earlier:
            earlier.prompt = None
        self._scratchpads.note_prompt(prompt)
        return conversation

    def _continued_by(self, incoming: Incoming) -> Conversation | None:
        """By its prefix, or else by the reply that it sends back, as after a handoff or a summary."""
        messages, best, most = incoming.request.messages, None, (False, False, False, 0)
        before, echo = messages[: incoming.place], messages[incoming.place]
        for one in reversed(self._open):
            if one.is_busy or one.latest is None or one.latest.reply is None:
                continue
            is_echo, is_prefix = _is_echo(echo, one.latest.reply), one.asked == before
            # Some servers give every call the same id.
            is_exact = is_echo and as_action(echo) == as_action(one.latest.reply)
            if is_exact and is_prefix:
                return one
            if is_echo or is_prefix:
                shared = len({message.text for message in one.asked} & {message.text for message in before})
                if (rank := (is_echo, is_prefix, is_exact, shared)) > most:
                    best, most = one, rank
        return best

    def _made_call(self, asked: ToolCall, result: Turn | None, step: int) -> Call:
        call = made_call(asked, result, step, self._loop.result_rule)
        defaults = defaults_for(self._loop.case, call.arguments, self._schemas.get(call.name))
        return replace(call, defaults=defaults)

    def _complete(self, pending: PendingStep, following: Sequence[Turn]) -> ModelStep:
        step, asked = pending.step, pending.reply.tool_calls if pending.reply else ()
        results, calls = results_for(asked, following), []
        for place, (call, result) in enumerate(zip(asked, results, strict=True)):
            made = pending.served.get(place) or self._made_call(call, result, step.number)
            if result and place not in pending.served:
                # The program ran it some time between the reply and this request.
                made = replace(made, started=pending.replied_at, seconds=self._clock() - pending.replied_at)
            calls.append(replace(made, step=step.number))
        heard = [turn.message.text for turn in following if not any(turn is result for result in results)]
        shown = [call.result for place, call in enumerate(calls) if results[place] or place in pending.served]
        step.calls, step.observation = tuple(calls), "\n".join(filter(None, [responses(shown), *heard]))
        step.attachments = heard_attachments(calls, following)
        pending.is_whole = True
        return step


def _for_guard(reply: Message) -> str:
    """An agent without tools of the provider's kind runs the one code block, whatever is said around it."""
    blocks = [] if reply.tool_calls else _CODE_BLOCK.findall(reply.text)
    return str(blocks[0]) if len(blocks) == 1 else as_action(reply)


def _actions(reply: Message) -> list[str]:
    return actions_in(_for_guard(reply), len(reply.tool_calls))


def _attempts(reply: Message, step: ModelStep, incoming: Incoming) -> list[Attempt]:
    """A picture or a file that is given by its address shows only in a message's fingerprint."""
    linked = [
        message.unread for message in incoming.request.messages[incoming.place + 1 :] if has_link(message)
    ]
    mark = f" (attachment {content_key(linked)})" if linked else ""
    attempts = attempts_in(_for_guard(reply), step.calls, step.observation, step.attachments)
    return [Attempt(action, result + mark) for action, result in attempts]


def _is_echo(echo: Message, reply: Message) -> bool:
    if reply.tool_calls:
        return [(call.id, call.name) for call in echo.tool_calls] == [
            (call.id, call.name) for call in reply.tool_calls
        ]
    return bool(reply.text) and echo.text.strip() == reply.text.strip()
