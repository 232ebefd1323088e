"""Play the episodes of one run that are not yet scored, some at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import TypeVar

from headway.core.control import Control, active_control
from headway.core.errors import Diverged, ModelError, Paused, StoreError
from headway.core.journal import MODEL, Journal
from headway.core.loop import Episode
from headway.core.records import Tally
from headway.core.threads import Worker, in_thread
from headway.models.budget import Amount, Budget
from headway.models.managed import ManagedModel
from headway.models.pool import ModelPool
from headway.plugins.failures import describe
from headway.runner.job import Job
from headway.runner.watcher import Watcher
from headway.store.episodes import EpisodeRecorder, Record
from headway.store.ledger import Ledger
from headway.store.runs import Store
from headway.store.writer import Writer

T = TypeVar("T")
# When this many episodes in a row are lost to the model, the rest are left for a resume.
OUTAGE_EPISODES = 20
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
        self._reader = Worker()
        self._lost_in_a_row = 0

    async def play(self) -> None:
        """Raises StoreError if the store failed, after all that could be kept was kept."""
        spec, store = self._job.spec, self._store
        scored, self._begun = self._take_stock()
        self._writer = Writer(store.path, self.control.stop)
        self._model = self._managed_model()
        waiting = (number for number in spec.episode_numbers if number not in scored)
        token = active_control.set(self.control)
        self._watcher.run_started(self._run, spec, len(scored))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(spec.concurrency, spec.episodes - len(scored))):
                    group.create_task(self._work(waiting))
        finally:
            active_control.reset(token)
            self._reader.close()
            await self._writer.close()
            await self._model.close()
            self._watcher.run_ended()
        if self._writer.failure:
            raise StoreError(self._writer.failure)
        store.set_stopped(self._run, self._why_stopped())
        if self.control.reason is None and store.steps_played(self._run) > _STEPS_WORTH_AN_OVERVIEW:
            from headway.analysis.overview import keep_overview

            await in_thread(partial(keep_overview, store, store.find(self._run)))

    def _take_stock(self) -> tuple[set[int], set[int]]:
        """The episodes that are scored, and those that go on from their journal."""
        store, run = self._store, self._run
        store.set_stopped(run, None)
        store.drop_overview(run)
        replays = self._job.task.deterministic
        scored, begun = set(), set()
        for number, _, tally in list(store.tallies(run)):
            if number in self._restart or not (tally.scored or replays):
                store.restart(run, number)
            elif tally.scored:
                scored.add(number)
            else:
                begun.add(number)
                if tally.outcome == "error":
                    self._forget_overflows(number)
        return scored, begun

    def _forget_overflows(self, number: int) -> None:
        """An episode that ended because nothing fitted must ask again, or a larger context could not help."""
        past = self._store.record(self._run, number).past
        entries = takewhile(lambda entry: entry.step > len(past.steps), reversed(past.entries.values()))
        overflows = takewhile(
            lambda entry: entry.kind == MODEL and entry.answer.finish == "overflow", entries
        )
        if count := len(list(overflows)):
            self._store.forget_last_calls(self._run, number, count)

    def _managed_model(self) -> ModelPool:
        spec, hired, budget = self._job.spec, self._job.hired, None
        if spec.budget is not None or spec.max_tokens_total is not None:
            paid = self._store.spending(self._run)
            # Calls made before any price was known are charged at the present one.
            dollars = paid.priced + (hired.price(paid.unpriced) if hired.price else 0)
            spent = Amount(dollars + paid.presumed_dollars, paid.input + paid.output + paid.presumed_tokens)
            budget = Budget(self.control, spec.budget, spec.max_tokens_total, spent)
        ledger = Ledger(
            self._writer, self._run, lambda key: self._read(partial(self._store.cached_reply, key))
        )
        at_once = min(spec.concurrency, spec.episodes)
        return ModelPool(
            hired,
            lambda one: ManagedModel(one, self.control, ledger, budget, at_once),
            spec.budget is not None,
        )

    async def _work(self, waiting: Iterator[int]) -> None:
        try:
            for number in waiting:
                self.control.check()
                await self._play_or_restart(number)
                await self._writer.keep_up()
        except Paused as pause:
            self.control.stop(str(pause))
        except StoreError as error:
            self.control.stop(str(error))

    async def _play_or_restart(self, number: int) -> None:
        begun = number in self._begun
        record = await self._read(partial(self._store.record, self._run, number)) if begun else Record()
        try:
            await self._play(number, record)
        except Diverged as difference:
            if None not in self._restart:
                self.changed[number] = str(difference)
                return
            self.control.notice(f"Episode {number} changed at {difference}. It starts again.")
            await self._writer.committed()
            await self._read(partial(self._store.restart, self._run, number))
            await self._play(number, Record())

    async def _play(self, number: int, record: Record) -> None:
        spec, watcher = self._job.spec, self._watcher
        seed = spec.seed_of(number)
        record.past.inherited = spec.inherited_steps
        recorder = EpisodeRecorder(self._writer, self._run, number, seed, record)
        journal = Journal(recorder, self.control, record.past)
        episode = self._job.episode(
            number, journal, self._model, lambda step: watcher.step(number, step, tally)
        )
        tally: Tally = episode.tally

        def save() -> None:
            # Stopped while catching up with its record, an episode keeps the totals that it had.
            behind = tally.steps < len(record.past.steps)
            recorder.save_end(
                replace(record.tally, outcome=tally.outcome, error=tally.error) if behind else tally
            )

        try:
            await self._job.play(episode, journal)
            self._lost_in_a_row = 0
        except (Exception, SystemExit) as error:
            tally.outcome, tally.error = "error", describe(error)
            watcher.raised(number, error)
            self._count_loss(error)
        except (Paused, asyncio.CancelledError):
            save()
            raise
        finally:
            await self._close(episode)
        save()
        watcher.episode_ended(number, tally)

    async def _close(self, episode: Episode) -> None:
        try:
            await episode.close()
        except Exception as error:
            self.control.notice(f"An episode's close() failed: {describe(error)}")

    def _count_loss(self, error: BaseException) -> None:
        self._lost_in_a_row = self._lost_in_a_row + 1 if isinstance(error, ModelError) else 0
        if self._lost_in_a_row >= max(OUTAGE_EPISODES, self._job.spec.concurrency):
            self.control.stop(
                f"The model failed {self._lost_in_a_row} episodes in a row, so the rest were left."
            )

    async def _read(self, function: Callable[[], T]) -> T:
        return await self._reader.call(function)

    def _why_stopped(self) -> str | None:
        lines = [
            f"Episode {number} no longer matches its journal at {where}"
            for number, where in sorted(self.changed.items())
        ]
        return "\n".join(filter(None, [self.control.reason, *lines])) or None
