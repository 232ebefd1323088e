"""What the gateway stores besides the journal: cached replies, and what failed calls cost."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict

from headway.core.journal import MODEL
from headway.core.messages import Message, RawReply, Reply, ToolCall, Usage
from headway.core.secrets import has_placeholder, restored
from headway.core.text import masked_json
from headway.store.calls import PAID, PRESUMED, CallRow
from headway.store.recorder import RowSink
from headway.store.schema import NO_EPISODE


class GatewayStore:
    def __init__(
        self, sink: RowSink, run: int, look_up: Callable[[bytes], Awaitable[str | None]] | None = None
    ) -> None:
        self._sink = sink
        self._run = run
        self._look_up = look_up

    def charge(self, usage: Usage, cost: float | None, presumed: bool = False) -> None:
        """A call whose answer was of no use, and which was billed or may have been."""
        row = CallRow(
            "", 0, 0, MODEL, "", None, None, None, *usage.counts, cost, PRESUMED if presumed else PAID
        )
        self._sink.add("calls", (self._run, NO_EPISODE, *row))

    async def hold(self, usage: Usage, cost: float | None) -> None:
        """Presume that a call is lost before it is sent, so that a budget counts it after a kill."""
        self.charge(usage, cost, presumed=True)
        await self._sink.committed()

    def release(self, usage: Usage, cost: float | None) -> None:
        """Cancel a hold with a row of the opposite sign, since a run's rows are only ever added."""
        self.charge(Usage(-usage.input, -usage.output), cost and -cost, presumed=True)

    def remember(self, key: bytes, reply: Reply) -> None:
        fields = asdict(reply)
        del fields["usage"]["items"]
        self._sink.add("replies", (key, self._run, masked_json(fields)))

    async def recall(self, key: bytes) -> Reply | None:
        stored = await self._look_up(key) if self._look_up else None
        if stored is None:
            return None
        reply, missing = json.loads(stored), set[str]()
        if has_placeholder(stored):
            reply = restored(reply, missing)
        if missing:
            return None
        reply["message"]["tool_calls"] = tuple(ToolCall(**call) for call in reply["message"]["tool_calls"])
        parts = {"message": Message(**reply["message"]), "usage": Usage(**reply["usage"]), "reused": True}
        return Reply(**reply | parts | {"raw": RawReply(**reply["raw"]) if reply.get("raw") else None})
