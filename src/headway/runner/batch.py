"""The runs that one command starts or resumes, played one after another."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from pathlib import Path

from headway.core.context import RULES_VERSION
from headway.core.control import Control, active_control
from headway.runner.execution import Execution
from headway.runner.job import Job
from headway.runner.watcher import Watcher
from headway.store.locks import claimed
from headway.store.runs import Store
from headway.store.writer import Rows

STOPPING = "Stopping once the calls in flight have finished. Ctrl-C again stops now."
INTERRUPTED = "It was interrupted."


class Batch:
    """`runs` holds the jobs' ids if they are stored already, and gets them otherwise."""

    def __init__(
        self,
        path: Path,
        jobs: Sequence[Job],
        runs: Sequence[int] = (),
        restart: Collection[int | None] = (),
        first_rows: Callable[[int], Rows] | None = None,
    ) -> None:
        self.path = path
        self.jobs = jobs
        self.runs = list(runs)
        # For each run, the episodes that no longer match their journal.
        self.changed: dict[int, list[int]] = {}
        self._restart = restart
        self._first_rows = first_rows
        self._execution: Execution | None = None
        self._task: asyncio.Task[object] | None = None
        self._interrupted = False

    async def play(self, watcher: Watcher) -> None:
        self._task = asyncio.current_task()
        try:
            await self._play(watcher)
        finally:
            for job in self.jobs:
                await job.close()

    async def _play(self, watcher: Watcher) -> None:
        for job in self.jobs:
            if job.spec.is_spread:
                from headway.runner.cluster.luggage import check_can_travel

                check_can_travel(job)
        if not self.runs:
            if self.path.exists():
                Store(self.path, create=True).close()  # A wrong file is refused before any download.
            await self.prepare(watcher)
        with Store(self.path, create=True) as store, ExitStack() as locks:
            is_new = not self.runs
            if is_new:
                self.runs = store.add_runs([job.spec.to_stored() for job in self.jobs], self._first_rows)
            for run in self.runs:
                locks.enter_context(claimed(self.path, run))
            for run, job in zip(self.runs, self.jobs, strict=True):
                if self._interrupted:
                    break
                if not is_new:
                    store.set_settings(store.find(run).id, job.spec.to_stored())
                if job.spec.rules_version < RULES_VERSION:
                    watcher.notice(f"Run {run} goes on under the earlier rules for reading and marking.")
                self._execution = execution = Execution(store, run, job, watcher, self._restart)
                await execution.play()
                self.changed[run] = sorted(execution.changed)

    def interrupt(self) -> None:
        """The first time, let calls in flight finish. The second time, or with none to wait for, stop now."""
        if self._execution:
            self._execution.control.stop(INTERRUPTED)
        if self._execution and not self._interrupted:
            self._execution.control.notice(STOPPING)
        elif self._task:
            self._task.cancel()
        self._interrupted = True

    async def prepare(self, watcher: Watcher) -> None:
        """Fetch the models and start the tools. `play` does so if it has not been done."""
        token = active_control.set(Control(watcher))
        try:
            for job in self.jobs:
                for notice in job.task.info.notices:
                    watcher.notice(notice)
                if not job.spec.cluster:
                    await job.prepare()
        finally:
            active_control.reset(token)
