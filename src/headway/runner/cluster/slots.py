"""Share a run's concurrency evenly among its shards, while workers come and go."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Hashable


class Slots:
    """An episode needs one. None is taken back, so a newcomer gets its share as others' episodes end."""

    def __init__(self, total: int) -> None:
        self.total = total
        self._shards = 1
        self._held: Counter[Hashable] = Counter()
        self._waiting: defaultdict[Hashable, deque[asyncio.Future[bool]]] = defaultdict(deque)

    def share_among(self, shards: int) -> None:
        self._shards = min(max(shards, 1), self.total)
        self._grant()

    def ask(self, shard: Hashable) -> asyncio.Future[bool]:
        """False if the shard left before one was free."""
        self._waiting[shard].append(granted := asyncio.get_running_loop().create_future())
        self._grant()
        return granted

    def free(self, shard: Hashable) -> None:
        if self._held[shard]:
            self._held[shard] -= 1
            self._grant()

    def leave(self, shard: Hashable) -> None:
        for granted in self._waiting.pop(shard, ()):
            if not granted.done():
                granted.set_result(False)
        del self._held[shard]
        self._grant()

    def _grant(self) -> None:
        share, spare = divmod(self.total, self._shards)
        spare -= sum(held > share for held in self._held.values())
        free = self.total - self._held.total()
        for shard, waiting in self._waiting.items():
            while waiting and free and self._held[shard] < share + (spare > 0):
                if not (granted := waiting.popleft()).done():
                    granted.set_result(True)
                    self._held[shard] += 1
                    free -= 1
                    spare -= self._held[shard] > share
