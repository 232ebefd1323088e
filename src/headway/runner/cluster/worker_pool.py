"""Keep one shard on each worker until the run has ended. A second would only share its core."""

from __future__ import annotations

import asyncio
from time import monotonic

from distributed import Client, Future, KilledWorker

from headway.plugins.failures import describe
from headway.runner.cluster.coordinator import Coordinator
from headway.runner.cluster.worker import WorkerConfig, run_worker

GO_ON = "Resume with --cluster ADDRESS, or here with --workers 0."
_SECONDS_TO_JOIN, _SECONDS_A_LOOK = 10, 0.05
_LOSSES_A_WORKER = 3


class WorkerPool:
    """A shard is tied to its worker. Dask would rerun it beside another, and give up after a few deaths."""

    def __init__(self, client: Client, worker_config: WorkerConfig, coordinator: Coordinator) -> None:
        self._client, self._worker_config, self._coordinator = client, worker_config, coordinator
        # For each worker: its shard, and when that was sent.
        self._shards: dict[str, tuple[Future, float]] = {}
        self._most_at_once = 1
        self._losses = self._episodes_ended = 0
        self._last_notice = ""

    @property
    def _has_work(self) -> bool:
        return bool(self._coordinator.state.untaken) and not self._coordinator.control.reason

    async def follow(self) -> None:
        await self._coordinator.beat()
        # A shard that is only starting is heard out. One that waits behind other work is not needed.
        while self._has_work or self._active() or not self._coordinator.is_idle:
            if self._has_work:
                self._send()
            await asyncio.sleep(_SECONDS_A_LOOK)
            await self._collect()

    def _active(self) -> set[str]:
        """The workers whose shard has joined, or is about to."""
        joined, since = self._coordinator.joined, monotonic() - _SECONDS_TO_JOIN
        return {worker for worker, (_, sent) in self._shards.items() if worker in joined or sent > since}

    def _send(self) -> None:
        coordinator, slots = self._coordinator, self._coordinator.slots
        free = [worker for worker in coordinator.workers if worker not in self._shards]
        for worker in free[: max(slots.total - len(self._active()), 0)]:
            shard = self._client.submit(
                run_worker, self._worker_config, slots.total, workers=[worker], pure=False
            )
            self._shards[worker] = shard, monotonic()
        active = len(self._active())
        self._most_at_once = max(self._most_at_once, active)
        slots.share_among(active)
        notice = (
            ""
            if active
            else f"The cluster has no {'free ' if coordinator.workers else ''}worker yet. Waiting for one."
        )
        if notice and notice != self._last_notice:
            coordinator.control.notice(notice)
        self._last_notice = notice

    async def _collect(self) -> None:
        for worker, (shard, _) in [*self._shards.items()]:
            if shard.done() or worker not in self._coordinator.workers:
                del self._shards[worker]  # Dask drops a task once its future is let go.
                if shard.done() and (problem := await _problem_of(shard)):
                    self._coordinator.control.stop(problem)
                elif not shard.done() or self._has_work:
                    self._count_loss()

    def _count_loss(self) -> None:
        if self._episodes_ended != self._coordinator.episodes_ended:
            self._losses, self._episodes_ended = 0, self._coordinator.episodes_ended
        self._losses += 1
        if self._losses > _LOSSES_A_WORKER * self._most_at_once:
            self._coordinator.control.stop(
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
