"""Compute once the start that several requests share.

Each of the engine's slots has a cache of its own, so episodes that start together would each read their
system prompt. Instead one slot reads it, and its cache is copied to the others.
"""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp

from headway.core.messages import Request
from headway.models.local.engine import Engine

# In characters. Less is read again faster than it is copied.
_SHORTEST = 200
# Episodes that start together ask within this time.
_SECONDS_TO_GATHER = 0.05


@dataclass(slots=True)
class _Start:
    requests: list[Request] = field(default_factory=list)
    ready: asyncio.Task[None] | None = None


class SharedPrefixes:
    def __init__(self, engine: Engine, read: Callable[[Request], Awaitable[object]]) -> None:
        """`read` has slot 0 read a request's prompt."""
        self._engine = engine
        self._read = read
        self._starts: dict[Hashable, _Start] = {}
        self._copying = asyncio.Lock()

    async def before(self, request: Request) -> None:
        if self._engine.slots == 1 or len(text := _text_of(request)) < _SHORTEST:
            return
        first = request.messages[0]
        key = hash(text[: max(_SHORTEST, len(first.text) if first.role == "system" else 0)])
        start = self._starts.setdefault(key, _Start())
        if start.ready is None:
            start.ready = asyncio.create_task(self._share(start.requests))
        if not start.ready.done():
            start.requests.append(request)
            await asyncio.shield(start.ready)

    async def close(self) -> None:
        tasks = [start.ready for start in self._starts.values() if start.ready]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _share(self, requests: list[Request]) -> None:
        await asyncio.sleep(_SECONDS_TO_GATHER)
        # It only saves time. A request that cannot be answered fails when it is sent itself.
        with suppress(Exception):
            if len(requests) > 1:
                async with self._copying:
                    await self._read(requests[0])
                    await self._copy(min(len(requests), self._engine.slots))
        requests.clear()

    async def _copy(self, slots: int) -> None:
        engine = self._engine
        engine.slot_folder.mkdir(mode=0o700)
        try:
            async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {engine.key}"}) as session:
                for slot in range(slots):
                    action = "restore" if slot else "save"
                    url = f"{engine.url.removesuffix('/v1')}/slots/{slot}?action={action}"
                    async with session.post(url, json={"filename": "cache"}, raise_for_status=True):
                        pass
        finally:
            shutil.rmtree(engine.slot_folder)


def _text_of(request: Request) -> str:
    """In the order of a template, which puts the tools after the system prompt."""
    texts = [message.text for message in request.messages[:2]]
    place = int(bool(texts) and request.messages[0].role == "system")
    return "\n".join([*texts[:place], *map(repr, request.options.tools), *texts[place:]])
