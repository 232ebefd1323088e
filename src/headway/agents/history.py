"""An agent's conversation with its model, shortened by one rule when it outgrows the context."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Unpack

from headway.core.attachments import Attachment
from headway.core.context import AskOptions, Context, add_detail
from headway.core.errors import ContextOverflow, ModelError
from headway.core.messages import Message, Reply
from headway.core.text import excerpt
from headway.models.sizes import attachment_bytes

# How much of a reply with no action goes back to the model. Small ones copy a bad reply.
KEPT_OF_UNREADABLE = 400
_SHOWN_OF_ACTION = 80
_SHOWN_OF_ANSWER = 120


@dataclass(slots=True)
class _Exchange:
    messages: tuple[Message, ...]
    action: str | None


class History:
    """The system prompt and the task always stay, and so does the latest step.

    Each overflow halves the rest, by cutting the older half from the larger of its two parts until that
    is done: the steps, which shrink to a line each in a list of what was tried; or that list, which
    loses its answers, and its actions only when nothing else is left.
    """

    def __init__(self, system: str, task: str, attachments: tuple[Attachment, ...] = ()) -> None:
        self._task = Message("user", task, attachments=attachments)
        self._messages = [Message("system", system), self._task]
        self._exchanges: list[_Exchange] = []
        self._tried: dict[str, str | None] = {}
        self._dropped = 0

    def add(self, action: str | None, *messages: Message) -> None:
        """One step: what the model said, then what it was told. They are kept or dropped together."""
        self._exchanges.append(_Exchange(messages, action))
        self._messages += messages

    async def ask(self, context: Context, **options: Unpack[AskOptions]) -> Reply:
        while True:
            try:
                return await context.ask_async(self._messages, **options)
            except ContextOverflow as overflow:
                if not self._shorten():
                    raise ModelError(
                        f"The task and the latest step alone do not fit in the model's context. {overflow} "
                        "Raise --context-tokens if the model takes more, or use another model."
                    ) from None
                add_detail(context, "trimmed", {"dropped": self._dropped, "kept": len(self._exchanges)})

    def _shorten(self) -> bool:
        before = self._step_size() + len(self._list())
        if not self._cut_once():
            return False
        # Each overflow costs a request, so make room for many steps. Actions are not given up for that.
        while self._step_size() + len(self._list()) > before / 2 and (self._step_size() or self._answered()):
            self._cut_once()
        kept = [message for exchange in self._exchanges for message in exchange.messages]
        self._messages[1:] = [replace(self._task, text=f"{self._task.text}\n\n{self._list()}"), *kept]
        return True

    def _cut_once(self) -> bool:
        answered = self._answered()
        if len(self._exchanges) > 1 and (not answered or self._step_size() >= len(self._list())):
            self._drop(len(self._exchanges) // 2)
        elif answered:
            self._tried |= dict.fromkeys(answered[: (len(answered) + 1) // 2])
        elif self._tried:
            self._tried = dict.fromkeys(list(self._tried)[(len(self._tried) + 1) // 2 :])
        else:
            return False
        return True

    def _step_size(self) -> int:
        earlier = (message for exchange in self._exchanges[:-1] for message in exchange.messages)
        return sum(len(message.text) + attachment_bytes(message) for message in earlier)

    def _answered(self) -> list[str]:
        return [action for action, answer in self._tried.items() if answer is not None]

    def _drop(self, count: int) -> None:
        for exchange in self._exchanges[:count]:
            if exchange.action is not None:
                action = excerpt(exchange.action, _SHOWN_OF_ACTION)
                # A repeat's answer is the newer, and moves to the end.
                self._tried.pop(action, None)
                self._tried[action] = excerpt(exchange.messages[-1].text, _SHOWN_OF_ANSWER)
        del self._exchanges[:count]
        self._dropped += count

    def _list(self) -> str:
        bare = ", ".join(action for action, answer in self._tried.items() if answer is None)
        lines = [f"{action} -> {answer}" for action, answer in self._tried.items() if answer is not None]
        heading = f"Your first {self._dropped} steps are left out."
        if self._tried:
            heading += " You already tried:"
        return "\n".join(filter(None, [heading, bare, *lines]))
