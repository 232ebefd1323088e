"""Play episodes, some at a time, wherever their records are kept."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import Protocol

from headway.core.control import Control, active_control
from headway.core.errors import Diverged, ModelError, NoVerdict, Paused, StoreError
from headway.core.journal import Journal
from headway.core.loop import Episode
from headway.core.records import Tally
from headway.models.budget import Purse
from headway.models.managed import ManagedModel
from headway.models.pool import ModelPool
from headway.net.sockets import make_room_for
from headway.plugins.failures import describe
from headway.runner.job import Job
from headway.runner.watcher import Watcher
from headway.store.episodes import EpisodeRecorder, Record, RowSink
from headway.store.ledger import Ledger

# When this many episodes in a row are lost to the model, the rest are left for a resume.
OUTAGE_EPISODES = 20


class Books(Protocol):
    """What the players of a run share: its episodes, its store and its limits."""

    @property
    def run(self) -> int: ...

    @property
    def sink(self) -> RowSink: ...

    @property
    def budget(self) -> Purse | None: ...

    async def take(self) -> tuple[int, Record] | None:
        """An episode that nobody is playing, with all that is stored of it."""

    async def starts_again(self, number: int, difference: str) -> bool:
        """Whether an episode that no longer matches its journal was wiped, to be played anew."""

    async def cached_reply(self, key: bytes) -> str | None: ...

    async def pace(self, server: str, rpm: float) -> None:
        """Wait until a request to this server would keep to that rate."""


class Player:
    def __init__(self, job: Job, books: Books, control: Control, watcher: Watcher, at_once: int) -> None:
        self._job = job
        self._books = books
        self._control = control
        self._watcher = watcher
        self._at_once = at_once
        self._lost_in_a_row = 0
        ledger = Ledger(books.sink, books.run, books.cached_reply)
        self._model = ModelPool(
            job.hired,
            lambda one: ManagedModel(one, control, ledger, books.budget, at_once, books.pace),
            job.spec.budget is not None,
        )

    async def play(self) -> None:
        make_room_for(self._at_once)
        token = active_control.set(self._control)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self._at_once):
                    group.create_task(self._work())
        finally:
            active_control.reset(token)
            await self._model.close()

    async def _work(self) -> None:
        try:
            while taken := await self._books.take():
                self._control.check()
                await self._play_or_restart(*taken)
        except (Paused, StoreError) as reason:
            self._control.stop(str(reason))

    async def _play_or_restart(self, number: int, record: Record) -> None:
        try:
            await self._play(number, record)
        except Diverged as difference:
            if await self._books.starts_again(number, str(difference)):
                await self._play(number, Record())

    async def _play(self, number: int, record: Record) -> None:
        spec, watcher = self._job.spec, self._watcher
        seed = spec.seed_of(number)
        record.past.inherited = spec.inherited_steps
        recorder = EpisodeRecorder(self._books.sink, self._books.run, number, seed, record)
        journal = Journal(recorder, self._control, record.past)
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
        except Diverged:
            await self._close(episode)
            raise
        except KeyboardInterrupt as interrupt:
            self._control.stop(f"Episode {number} raised {describe(interrupt)}.")
        except (Paused, asyncio.CancelledError):
            save()
            await self._close(episode)
            raise
        except BaseException as error:
            caught_up = tally.steps >= len(record.past.steps)
            tally.outcome = self._job.outcome_of(error, episode, journal) if caught_up else "error"
            tally.error = describe(error)
            if isinstance(error, NoVerdict):
                tally.notes["unusable_calls"] = error.calls
            watcher.raised(number, error)
            self._count_loss(error)
        save()  # First, since a close() may hang.
        await self._close(episode)
        if tally.outcome:
            watcher.episode_ended(number, tally)

    async def _close(self, episode: Episode) -> None:
        try:
            await episode.close()
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            self._control.notice(f"An episode's close() failed: {describe(error)}")

    def _count_loss(self, error: BaseException) -> None:
        self._lost_in_a_row = self._lost_in_a_row + 1 if isinstance(error, ModelError) else 0
        if self._lost_in_a_row >= max(OUTAGE_EPISODES, self._job.spec.concurrency):
            self._control.stop(
                f"The model failed {self._lost_in_a_row} episodes in a row, so the rest were left."
            )
