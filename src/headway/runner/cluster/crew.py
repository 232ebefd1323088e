"""Keep one shard on each worker until the run has ended. A second would only share its core."""

from __future__ import annotations

import asyncio
from time import monotonic

from distributed import Client, Future, KilledWorker

from headway.plugins.failures import describe
from headway.runner.cluster.hub import Hub
from headway.runner.cluster.shard import Order, play_shard

GO_ON = "Resume with --cluster ADDRESS, or here with --workers 0."
_SECONDS_TO_JOIN, _SECONDS_A_LOOK = 10, 0.05
_LOSSES_A_WORKER = 3


class Crew:
    """A shard is tied to its worker. Dask would rerun it beside another, and give up after a few deaths."""

    def __init__(self, client: Client, order: Order, hub: Hub) -> None:
        self._client, self._order, self._hub = client, order, hub
        # For each worker: its shard, and when that was sent.
        self._shards: dict[str, tuple[Future, float]] = {}
        self._most_at_once = 1
        self._losses = self._episodes_ended = 0
        self._last_notice = ""

    @property
    def _has_work(self) -> bool:
        return bool(self._hub.books.untaken) and not self._hub.control.reason

    async def follow(self) -> None:
        await self._hub.beat()
        # A shard that is only starting is heard out. One that waits behind other work is not needed.
        while self._has_work or self._active() or not self._hub.is_idle:
            if self._has_work:
                self._send()
            await asyncio.sleep(_SECONDS_A_LOOK)
            await self._collect()

    def _active(self) -> set[str]:
        """The workers whose shard has joined, or is about to."""
        joined, since = self._hub.joined, monotonic() - _SECONDS_TO_JOIN
        return {worker for worker, (_, sent) in self._shards.items() if worker in joined or sent > since}

    def _send(self) -> None:
        hub, seats = self._hub, self._hub.seats
        free = [worker for worker in hub.workers if worker not in self._shards]
        for worker in free[: max(seats.total - len(self._active()), 0)]:
            shard = self._client.submit(play_shard, self._order, seats.total, workers=[worker], pure=False)
            self._shards[worker] = shard, monotonic()
        active = len(self._active())
        self._most_at_once = max(self._most_at_once, active)
        seats.share_among(active)
        notice = (
            "" if active else f"The cluster has no {'free ' * bool(hub.workers)}worker yet. Waiting for one."
        )
        if notice and notice != self._last_notice:
            hub.control.notice(notice)
        self._last_notice = notice

    async def _collect(self) -> None:
        for worker, (shard, _) in [*self._shards.items()]:
            if shard.done() or worker not in self._hub.workers:
                del self._shards[worker]  # Dask drops a task once its future is let go.
                if shard.done() and (problem := await _problem_of(shard)):
                    self._hub.control.stop(problem)
                elif not shard.done() or self._has_work:
                    self._count_loss()

    def _count_loss(self) -> None:
        if self._episodes_ended != self._hub.episodes_ended:
            self._losses, self._episodes_ended = 0, self._hub.episodes_ended
        self._losses += 1
        if self._losses > _LOSSES_A_WORKER * self._most_at_once:
            self._hub.control.stop(
                "Workers were lost in turn, and finished no episode. Perhaps memory ran out, or an async "
                f"function blocked for a minute. {GO_ON}"
            )


async def _problem_of(shard: Future) -> str | None:
    if shard.status == "cancelled":
        return f"The cluster was lost. {GO_ON}"
    try:
        problem: str | None = await shard.result()
    except KilledWorker:
        return None
    except Exception as error:
        return f"A worker failed: {describe(error)}. Each needs the same Headway as the driver. {GO_ON}"
    return problem
