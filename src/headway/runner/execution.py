"""See to the episodes of one run that are not yet scored, here or on a cluster."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from headway.core.control import Control
from headway.core.errors import StoreError
from headway.core.threads import in_thread
from headway.runner.books import StoredBooks
from headway.runner.job import Job
from headway.runner.player import Player
from headway.runner.watcher import Watcher
from headway.store.runs import Store

_STEPS_WORTH_AN_OVERVIEW = 20_000


class Execution:
    """The caller holds the run's lock. Episodes in `restart` begin again; None means any that changed."""

    def __init__(
        self, store: Store, run: int, job: Job, watcher: Watcher, restart: Collection[int | None] = ()
    ) -> None:
        self.control = Control(watcher)
        self.changed: dict[int, str] = {}
        self._store = store
        self._run = run
        self._job = job
        self._watcher = watcher
        self._restart = restart

    async def play(self) -> None:
        """Raises StoreError if the store failed, after all that could be kept was kept."""
        spec, store = self._job.spec, self._store
        books = StoredBooks(store, self._run, self._job, self.control, self._restart)
        self.changed = books.changed
        self._watcher.run_started(self._run, spec, spec.episodes - books.untaken)
        try:
            await self._play(books)
        finally:
            await books.close()
            self._watcher.run_ended()
        if books.sink.failure:
            raise StoreError(books.sink.failure)
        store.set_stopped(self._run, self._why_stopped())
        if self.control.reason is None and store.steps_played(self._run) > _STEPS_WORTH_AN_OVERVIEW:
            from headway.analysis.overview import keep_overview

            await in_thread(partial(keep_overview, store, store.find(self._run)))

    async def _play(self, books: StoredBooks) -> None:
        job = self._job
        if books.untaken and job.spec.is_spread:
            from headway.runner.cluster.spreading import spread

            await spread(job, books, self.control, self._watcher)
        else:
            at_once = min(job.spec.concurrency, books.untaken)
            await Player(job, books, self.control, self._watcher, at_once).play()

    def _why_stopped(self) -> str | None:
        lines = [
            f"Episode {number} no longer matches its journal at {where}"
            for number, where in sorted(self.changed.items())
        ]
        return "\n".join(filter(None, [self.control.reason, *lines])) or None
