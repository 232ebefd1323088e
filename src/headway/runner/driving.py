"""Record and measure a task that is played by the user's own loop."""

from __future__ import annotations

from collections.abc import Coroutine, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

from headway.agents.human import INPUT
from headway.analysis.results import Run, load
from headway.core.control import Control, active_control
from headway.core.errors import Paused, StoreError, UsageError
from headway.core.guard import GuardMode
from headway.core.journal import Journal
from headway.core.loop import Episode
from headway.core.parts import as_decision
from headway.core.records import Decision, Feedback, Observation, Outcome
from headway.core.repetition import repetition_rate
from headway.models.managed import ManagedModel
from headway.models.pool import ModelPool
from headway.net.throttle import RateLimits
from headway.plugins.failures import describe
from headway.runner.background import BackgroundLoop, wait_for
from headway.runner.batch import Batch
from headway.runner.job import Given
from headway.runner.planning import plan
from headway.runner.starting import EXTERNAL
from headway.runner.watcher import Watcher
from headway.store.episodes import EpisodeRecorder, Record
from headway.store.locks import claimed
from headway.store.runs import Store
from headway.store.schema import Location, store_path
from headway.store.writer import Writer

T = TypeVar("T")


class Driver:
    """A task to play with `reset` and `step`. Each `reset` begins the next episode of one run.

    An episode that is left before its end counts as `failed`, unless an exception ended the `with` block.
    """

    def __init__(
        self,
        task: Any,
        *,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        max_steps: int | None = None,
        guard: GuardMode = "off",
        theta: float = 1.0,
        db: Location = None,
    ) -> None:
        options = {"episodes": 1, "seed": seed, "max_steps": max_steps, "guard": guard, "theta": theta}
        self._job = plan(Given(task, settings, "human"), options, store_path(db))
        self._spec = replace(self._job.spec, agent=EXTERNAL)
        self._episode: Episode | None = None
        self._begun = 0
        self._closed = False
        wait_for(Batch(store_path(db), [self._job]).prepare(Watcher()))
        with ExitStack() as stack:
            self._store = stack.enter_context(Store(db, create=True))
            (self._run,) = self._store.add_runs([self._spec.to_stored()])
            stack.enter_context(claimed(self._store.path, self._run))
            self._loop = stack.enter_context(BackgroundLoop())
            self._loop.wait(self._open())
            stack.callback(lambda: self._loop.wait(self._shut()))
            self._held = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._close(give_up=kind is None)

    def close(self) -> None:
        self._close(give_up=True)

    def reset(self) -> str:
        """Begin an episode, and return its first observation."""
        self._wait(self._leave(give_up=True))
        self._begun += 1
        self._store.set_settings(self._run, replace(self._spec, episodes=self._begun).to_stored())
        self._wait(self._begin(self._begun - 1))
        return self.observation.text

    def step(self, action: str | None, thought: str | None = None) -> Feedback:
        """Take an action, or None for a reply that could not be read. The step is stored on return."""
        if self.done:
            raise UsageError(f"This episode has ended as {self.outcome}. Call reset() for the next.")
        return self._wait(self._step(as_decision(Decision(action, thought))))

    def result(self) -> Run:
        """The figures of the episodes that have ended."""
        return load(self._run, db=self._store.path)

    @property
    def observation(self) -> Observation:
        """What the actor whose turn it is sees now."""
        return self._current.observation

    @property
    def actor(self) -> str:
        return self._current.actor

    @property
    def instructions(self) -> str:
        return self._current.seats[self.actor].context.instructions

    @property
    def outcome(self) -> Outcome | None:
        return self._current.tally.outcome

    @property
    def done(self) -> bool:
        return self.outcome is not None

    @property
    def repetition(self) -> float:
        return repetition_rate(self._current.tally.repeats, self._current.tally.chances)

    @property
    def _current(self) -> Episode:
        if self._episode is None:
            raise UsageError("Call reset() first.")
        return self._episode

    def _close(self, give_up: bool) -> None:
        if not self._closed:
            with self._held:
                try:
                    self._wait(self._leave(give_up))
                finally:
                    self._closed = True

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        if self._closed:
            work.close()
            raise UsageError("This driver is closed. Make a new one.")
        return self._loop.wait(self._stored(work))

    async def _stored(self, work: Coroutine[Any, Any, T]) -> T:
        active_control.set(self._control)
        try:
            try:
                return await work
            except Exception as error:
                if self._episode and not self.done:
                    self._episode.tally.outcome, self._episode.tally.error = "error", describe(error)
                raise
            finally:
                if self._episode:
                    self._recorder.save_end(self._episode.tally)
                await self._writer.committed()
        except Paused as pause:
            raise (StoreError if self._writer.failure else UsageError)(str(pause)) from None

    async def _open(self) -> None:
        self._control = control = Control(Watcher())
        self._writer = Writer(self._store.path, control.stop)
        pace = partial(RateLimits().wait, control=control)
        self._model = ModelPool(self._job.hired, lambda one: ManagedModel(one, control, None, None, 1, pace))

    async def _shut(self) -> None:
        try:
            await self._model.close()
        finally:
            await self._writer.close()

    async def _begin(self, number: int) -> None:
        seed = self._spec.seed_of(number)
        self._recorder = EpisodeRecorder(self._writer, self._run, number, seed, Record())
        self._episode = self._job.episode(number, Journal(self._recorder, self._control), self._model)
        self._left = False
        await self._episode.start(self._job.task.make)

    async def _step(self, decision: Decision) -> Feedback:
        async def decided() -> dict[str, str | None]:
            return {"action": decision.action, "thought": decision.thought}

        episode = self._current
        seat = episode.seats[episode.actor]
        await seat.context.record_async(INPUT, decided)
        step = await episode.submit(decision)
        text = seat.heard if step else episode.observation.text
        valid = step is not None and step.valid
        return Feedback(text, episode.tally.progress, valid, self.outcome == "solved", self.done)

    async def _leave(self, give_up: bool) -> None:
        if self._episode and not self._left:
            self._left = True
            if give_up and not self.done and self._episode.tally.steps:
                self._episode.give_up()
            await self._episode.close()
