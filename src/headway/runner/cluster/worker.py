"""A worker's part: one Dask task, called a shard, that plays episodes on an event loop of its own."""

from __future__ import annotations

import asyncio
import traceback
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import count
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import Client, Queue, get_worker

from headway.core.config import RunConfig
from headway.core.control import Control, active_control
from headway.core.errors import HeadwayError, Paused, UsageError
from headway.core.messages import Usage
from headway.core.records import Step, Tally
from headway.core.text import clean
from headway.core.version import VERSION
from headway.models.budget import Bound, Reservation
from headway.models.prices import Price
from headway.runner.background import wait_for
from headway.runner.cluster.files import Files, unpacked
from headway.runner.cluster.transport import SECONDS_A_BEAT, Outbox, collect, open_queue
from headway.runner.config import RunInputs
from headway.runner.resolve import Job, stored_job
from headway.runner.scheduler import RunListener, Scheduler
from headway.store.episodes import Record
from headway.store.texts import SharedTexts

_BEATS_UNTIL_THE_DRIVER_IS_GONE = 10
_MOST_TAKES_WAITING = 64


@dataclass(frozen=True, slots=True)
class WorkerConfig:
    """It holds nothing that changes, so a shard that replaces a lost one gets the same."""

    version: str
    inbox: str
    run: int
    config: RunConfig
    files: Files
    rerun_tools: bool


class _Dismissed(Exception):
    """The driver is gone, or has given this shard's episodes to another."""


def run_worker(worker_config: WorkerConfig, at_once: int) -> str | None:
    """`at_once` is the whole run's, and the driver grants a share. It gives what kept it from playing."""
    worker = get_worker()
    try:
        if worker_config.version != VERSION:
            raise UsageError(
                f"It has Headway {VERSION}. Install {worker_config.version}, which the driver has."
            )
        with unpacked(worker_config.files, worker_config.config.folder, worker.local_directory) as folder:
            job = stored_job(
                replace(worker_config.config, workers=0, cluster=None),
                RunInputs(rerun_tools=worker_config.rerun_tools),
                folder / "store",
            )
            wait_for(_play(worker, worker_config, job, at_once))
    except HeadwayError as error:
        return clean(f"The worker at {worker.address} cannot play: {error}")
    return None


async def _play(worker: Any, worker_config: WorkerConfig, job: Job, at_once: int) -> None:
    name = f"{worker_config.inbox}-{uuid4().hex}"
    address, security = worker.scheduler.address, worker.security
    async with Client(address, security=security, asynchronous=True, set_as_default=False) as client:
        inbox, outbox = await open_queue(client, name), Outbox(await open_queue(client, worker_config.inbox))
        link = _Link(name, outbox)
        link.tell("join", worker.address)
        try:
            async with asyncio.TaskGroup() as group:
                listening = group.create_task(link.listen(inbox)), group.create_task(link.beat())
                delivering = group.create_task(outbox.deliver())
                problem = await _play_episodes(job, _RemoteState(link, worker_config), link, at_once)
                link.tell("leave")
                outbox.close()
                await delivering
                for task in listening:
                    task.cancel()
        except* (_Dismissed, OSError):
            problem = None
        finally:
            await job.close()
    if problem:
        raise problem


async def _play_episodes(job: Job, state: _RemoteState, link: _Link, at_once: int) -> HeadwayError | None:
    active_control.set(link.control)
    try:
        await job.prepare()
    except HeadwayError as error:
        return error
    await Scheduler(job, state, link.control, _Reporter(link), at_once).play()
    return None


class _Link:
    def __init__(self, name: str, outbox: Outbox) -> None:
        self.tell = partial(outbox.post, name, None)
        self.control = _SharedControl(self)
        self._post = partial(outbox.post, name)
        self._numbers = count()
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._silent_beats = 0

    def ask(self, *message: Any) -> asyncio.Future[Any]:
        number = next(self._numbers)
        self._asked[number] = future = asyncio.get_running_loop().create_future()
        self._post(number, *message)
        return future

    async def listen(self, inbox: Queue) -> None:
        while True:
            for kind, number, value in await collect(inbox):
                self._silent_beats = 0
                if kind == "dismissed":
                    raise _Dismissed
                if kind == "stop":
                    Control.stop(self.control, value)
                if (future := self._asked.pop(number, None)) and not future.done():
                    if kind == "stop":
                        future.set_exception(Paused(value))
                    else:
                        future.set_result(value)

    async def beat(self) -> None:
        # Beats are counted, not seconds, so that a stall of this process is not blamed on the driver.
        while self._silent_beats < _BEATS_UNTIL_THE_DRIVER_IS_GONE:
            await asyncio.sleep(SECONDS_A_BEAT)
            self._silent_beats += 1
            self.tell("beat")
        raise _Dismissed


class _SharedControl(Control):
    """What stops one shard stops the run."""

    def __init__(self, link: _Link) -> None:
        super().__init__(_Reporter(link))
        self._link = link

    def stop(self, reason: str) -> None:
        if self.reason is None:
            self._link.tell("stop", reason)
        super().stop(reason)


class _Reporter(RunListener):
    def __init__(self, link: _Link) -> None:
        self._tell = link.tell

    def notice(self, text: str) -> None:
        self._tell("watch", "notice", clean(text))

    def waiting(self, text: str, seconds: float) -> None:
        self._tell("watch", "waiting", clean(text), seconds)

    def step(self, episode: int, step: Step, tally: Tally) -> None:
        self._tell("watch", "step", episode, step, replace(tally))

    def raised(self, episode: int, error: BaseException) -> None:
        # The driver may not have the exception's class, nor know this worker's keys.
        written = clean("".join(traceback.format_exception(error)))
        self._tell("watch", "raised", episode, HeadwayError(f"On a worker:\n{written}"))

    def episode_ended(self, episode: int, tally: Tally) -> None:
        self._tell("ended", episode, tally)


class _RemoteState:
    """The run's state, which the coordinator keeps. It is also the sink for rows."""

    def __init__(self, link: _Link, worker_config: WorkerConfig) -> None:
        self.run = worker_config.run
        self.sink = self
        self.shared = SharedTexts(self.add)
        self.budget = _RemoteBudget(link) if worker_config.config.has_budget else None
        self._link = link
        self._takers = asyncio.Semaphore(_MOST_TAKES_WAITING)
        self._none_left = False

    def add(self, table: str, row: tuple[Any, ...]) -> None:
        self._link.tell("add", table, row)

    def committed(self) -> Awaitable[None]:
        return self._link.ask("committed")

    async def take(self) -> tuple[int, Record] | None:
        async with self._takers:
            if self._none_left or self._link.control.reason:
                return None
            taken: tuple[int, Record] | None = await self._link.control.unless_stopped(self._link.ask("take"))
            self._none_left |= taken is None
            return taken

    async def record(self, number: int) -> Record:
        record: Record = await self._link.ask("record", number)
        return record

    async def starts_again(self, number: int, difference: str) -> bool:
        return bool(await self._link.ask("starts_again", number, clean(difference)))

    async def cached_reply(self, key: bytes) -> str | None:
        reply: str | None = await self._link.ask("cached_reply", key)
        return reply

    async def pace(self, server: str, rpm: float) -> None:
        await self._link.ask("pace", server, rpm)


class _RemoteBudget:
    def __init__(self, link: _Link) -> None:
        self._link = link
        self._open: dict[Reservation, int] = {}
        self._pickled = cache(cloudpickle.dumps)

    async def reserve(self, bound: Bound, price: Price | None) -> Reservation:
        granted: tuple[Reservation, int] = await self._link.ask("reserve", bound, self._pickled(price))
        reservation, number = granted
        self._open[reservation] = number
        return reservation

    def settle(self, reservation: Reservation, usage: Usage, cost: float | None, answered: bool) -> None:
        self._link.tell("settle", self._open.pop(reservation), usage, cost, answered)
