"""A model that says what it is told to, for tests."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from headway.core.errors import ModelError
from headway.core.messages import Message, Reply, Request


class ScriptedModel:
    """Gives every actor of every episode these replies in order, or asks a function for each.

    It tests an agent's logic. Its scores say nothing about any real model.
    """

    name = "scripted"

    def __init__(self, replies: Sequence[str | Reply] | Callable[[Request], str | Reply]) -> None:
        self.requests: list[Request] = []
        self._replies = [replies] if isinstance(replies, str) else replies

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        if callable(self._replies):
            reply = self._replies(request)
        elif request.index < len(self._replies):
            reply = self._replies[request.index]
        else:
            raise ModelError(
                f"The scripted model has {len(self._replies)} replies, and was asked for one more."
            )
        if isinstance(reply, str):
            reply = Reply(Message("assistant", reply), cost=0.0)
        if request.on_text:
            request.on_text(reply.text)
        return reply
