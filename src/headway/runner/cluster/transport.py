"""Messages between the driver and its shards. They pass through the scheduler's queues.

So a worker needs no route to the driver, and the cluster's TLS covers them.
"""

from __future__ import annotations

import asyncio
import pickle
from typing import Any

from distributed import Client, Queue

Message = tuple[Any, ...]
SECONDS_A_BEAT = 1


class Outbox:
    """Sends in the order posted. What is posted in one turn of the loop arrives whole or not at all."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self._messages: list[Message] = []
        self._posted = asyncio.Event()
        self._closed = False

    def post(self, *message: Any) -> None:
        self._messages.append(message)
        self._posted.set()

    def close(self) -> None:
        self._closed = True
        self._posted.set()

    async def deliver(self) -> None:
        """Ends once it is closed and empty."""
        while self._messages or not self._closed:
            await self._posted.wait()
            self._posted.clear()
            messages, self._messages = self._messages, []
            await self.queue.put(pickle.dumps(messages))


async def open_queue(client: Client, name: str) -> Queue:
    return await Queue(name, client=client)


async def collect(queue: Queue) -> list[Message]:
    messages: list[Message] = pickle.loads(await queue.get())
    return messages
