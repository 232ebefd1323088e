"""The one place where an episode is put together: for a run, a resume, a fork, a replay and a `Driver`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace

from headway.core.context import Scope, derive_seed
from headway.core.control import Control
from headway.core.errors import first_cause
from headway.core.journal import Journal
from headway.core.loop import Episode, Rules
from headway.core.messages import Model
from headway.core.records import Outcome, Step
from headway.plugins.outages import is_outage
from headway.runner.config import RunConfig
from headway.runner.resolve import Job
from headway.store.episodes import EpisodeRecorder, Record, RowSink


def seed_of(config: RunConfig, episode: int) -> int:
    return derive_seed(config.seed, episode % config.instances)


class RecordedEpisode:
    """An episode with its journal, which starts from `record`. With no `sink` it can only be replayed."""

    def __init__(
        self,
        job: Job,
        number: int,
        record: Record,
        model: Model,
        control: Control,
        sink: RowSink | None = None,
        run: int = 0,
        on_step: Callable[[Step], object] | None = None,
    ) -> None:
        config, seed = job.config, seed_of(job.config, number)
        self._job, self._record = job, record
        self._recorder = None if sink is None else EpisodeRecorder(sink, run, number, seed, record)
        record.past.inherited = config.inherited_steps
        self.journal = Journal(self._recorder, control, record.past)
        sample, instance = divmod(number, config.instances)
        scope = Scope(
            instance,
            seed,
            self.journal,
            model,
            on_step,
            config.max_tokens_episode,
            sample,
            config.rules_version,
            f"{job.model.name} {job.model.settings.base_url or ''}",
        )
        imposed = {int(step): action for step, action in config.imposed.items()}
        models = {actor: {"model": spec} for actor, spec in config.actor_models.items()}
        self.episode = Episode(scope, Rules(config.max_steps, config.guard, config.theta, imposed, models))
        self.tally = self.episode.tally

    @property
    def is_behind_record(self) -> bool:
        return self.tally.steps < len(self._record.past.steps)

    async def play(self) -> None:
        """Whatever the user's code wrapped or swallowed on the way, raise what really ended the episode."""
        task = asyncio.current_task()
        assert task is not None
        try:
            await self.episode.play(self._job.task.make, self._job.agents)
        except BaseException as raised:
            cancelled = isinstance(raised, asyncio.CancelledError)
            if cancelled and task.cancelling():
                await self.journal.settle(wait=False)
                raise
            while task.uncancel():  # In Python 3.11, a task group that failed leaves this count raised.
                pass
            await self.journal.settle()
            cause = self.journal.interruption or first_cause(raised)
            if isinstance(cause, asyncio.CancelledError):
                raise RuntimeError("a task that it awaited was cancelled").with_traceback(
                    cause.__traceback__
                ) from None
            raise cause from cause.__cause__
        await self.journal.settle()

    def outcome_of(self, error: BaseException) -> Outcome:
        """An exception in the user's agent is its failure, unless something outside it failed first."""
        its_own = self.episode.agent_raised and not self.journal.has_failed_call and not is_outage(error)
        return (
            "failed"
            if its_own and self._job.config.rules_version > 1 and not self.is_behind_record
            else "error"
        )

    def save(self) -> None:
        """Stopped while catching up with its record, an episode keeps the totals that it had."""
        assert self._recorder is not None
        tally = self.tally
        if self.is_behind_record:
            tally = replace(self._record.tally, outcome=tally.outcome, error=tally.error)
        self._recorder.save_end(tally)
