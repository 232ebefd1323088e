"""The driver's part: it hands out episodes, stores what the shards send, and keeps the run's limits."""

from __future__ import annotations

import asyncio
import pickle
from collections.abc import Awaitable, Collection
from functools import cache
from itertools import count
from typing import Any

from distributed import Client, Queue

from headway.core.control import Control
from headway.core.errors import Paused, StoreError
from headway.core.messages import NO_USAGE, Usage
from headway.core.records import Tally
from headway.models.budget import Bound, Reservation
from headway.models.prices import Price
from headway.runner.cluster.slots import Slots
from headway.runner.cluster.transport import Outbox, collect, open_queue
from headway.runner.scheduler import RunListener
from headway.runner.state import StoredState
from headway.store.episodes import Record

_BEATS_UNTIL_A_SHARD_IS_LOST = 60


class Coordinator:
    def __init__(
        self,
        client: Client,
        state: StoredState,
        slots: Slots,
        control: Control,
        listener: RunListener,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self.slots = slots
        self.state, self.control, self.listener, self.tasks = state, control, listener, tasks
        self.connections: dict[str, _Connection] = {}
        self.workers: Collection[str] = ()
        self.episodes_ended = 0
        self.price = cache(pickle.loads)
        self._client = client

    @property
    def is_idle(self) -> bool:
        return not any(connection.is_busy for connection in self.connections.values())

    @property
    def joined(self) -> set[str]:
        return {connection.worker for connection in self.connections.values() if connection.is_present}

    async def listen(self, inbox: Queue) -> None:
        while True:
            for name, number, kind, *values in await collect(inbox):
                if kind == "join":
                    await self._admit(name, *values)
                # Whatever a dismissed shard still sends is dropped, as if it had crashed.
                elif (connection := self.connections[name]).is_present:
                    connection.hear(number, kind, values)

    async def beat(self) -> None:
        present = [connection for connection in self.connections.values() if connection.is_present]
        for connection in present:
            connection.silent_beats += 1
            connection.outbox.post("stop" if self.control.reason else "beat", None, self.control.reason)
        self.workers = await self._client.nthreads()
        for connection in present:
            if connection.silent_beats > (
                _BEATS_UNTIL_A_SHARD_IS_LOST if connection.worker in self.workers else 1
            ):
                connection.lose()

    def dismiss_all(self) -> None:
        for connection in self.connections.values():
            connection.dismiss()

    async def _admit(self, name: str, worker: str) -> None:
        for earlier in self.connections.values():
            if earlier.worker == worker:
                earlier.lose()
        outbox = Outbox(await open_queue(self._client, name))
        self.connections[name] = _Connection(self, outbox, worker)
        self.tasks.create_task(outbox.deliver())


class _Connection:
    """One attempt at one shard. Each kind of message has the method `on_` and its name."""

    def __init__(self, coordinator: Coordinator, outbox: Outbox, worker: str) -> None:
        self.outbox, self.worker = outbox, worker
        self.is_present = True
        self.silent_beats = 0
        self._coordinator, self._state = coordinator, coordinator.state
        self._playing: set[int] = set()
        self._answering = 0
        self._reserved: dict[int, tuple[Reservation, Price | None]] = {}
        self._numbers = count()

    @property
    def is_busy(self) -> bool:
        return self.is_present or bool(self._answering)

    def hear(self, number: int | None, kind: str, values: Collection[Any]) -> None:
        self.silent_beats = 0
        answer = getattr(self, f"on_{kind}")(*values)
        if number is not None:
            self._answering += 1
            self._coordinator.tasks.create_task(self._answer(number, answer))

    def lose(self) -> None:
        if self.is_present:
            self._coordinator.control.notice(
                f"The worker at {self.worker} was lost. Its episodes go on elsewhere."
            )
            self.dismiss()

    def dismiss(self) -> None:
        if self.is_present:
            self.outbox.post("dismissed", None, None)
            self.on_leave()

    def on_leave(self) -> None:
        self.is_present = False
        self.outbox.close()
        self._state.give_back(self._playing)
        self._coordinator.slots.leave(self)
        # The store has a hold for each of these that was sent.
        for number, (reservation, price) in [*self._reserved.items()]:
            self.on_settle(number, reservation.likely, price(reservation.likely) if price else None, False)

    def on_beat(self) -> None:
        pass

    def on_stop(self, reason: str) -> None:
        self._coordinator.control.stop(reason)

    def on_watch(self, event: str, *values: Any) -> None:
        getattr(self._coordinator.listener, event)(*values)

    def on_ended(self, episode: int, tally: Tally) -> None:
        self._playing.discard(episode)
        self._coordinator.slots.free(self)
        self._coordinator.episodes_ended += 1
        self._coordinator.listener.episode_ended(episode, tally)

    def on_add(self, table: str, row: tuple[Any, ...]) -> None:
        self._state.sink.add(table, row)

    def on_committed(self) -> Awaitable[None]:
        return self._state.sink.committed()

    def on_record(self, episode: int) -> Awaitable[Record]:
        return self._state.record(episode)

    def on_cached_reply(self, key: bytes) -> Awaitable[str | None]:
        return self._state.cached_reply(key)

    def on_pace(self, server: str, rpm: float) -> Awaitable[None]:
        return self._state.pace(server, rpm)

    async def on_take(self) -> tuple[int, Record] | None:
        if not (self.is_present and await self._coordinator.slots.ask(self)):
            return None
        self._coordinator.control.check()
        if taken := await self._state.take():
            self._hold(taken[0])
        else:
            self._coordinator.slots.free(self)
        return taken

    async def on_starts_again(self, episode: int, difference: str) -> bool:
        # Meanwhile it is nobody's, so that it is not handed out before it has been wiped.
        self._playing.discard(episode)
        if not await self._state.starts_again(episode, difference):
            self._coordinator.slots.free(self)
            return False
        self._hold(episode)
        return True

    async def on_reserve(self, bound: Bound, pickled_price: bytes) -> tuple[Reservation, int]:
        budget, price = self._state.budget, self._coordinator.price(pickled_price)
        assert budget
        reservation, number = await budget.reserve(bound, price), next(self._numbers)
        self._reserved[number] = reservation, price
        if not self.is_present:
            self.on_settle(number, NO_USAGE, None, answered=False)
        return reservation, number

    def on_settle(self, number: int, usage: Usage, cost: float | None, answered: bool) -> None:
        assert self._state.budget
        self._state.budget.settle(self._reserved.pop(number)[0], usage, cost, answered)

    def _hold(self, episode: int) -> None:
        if self.is_present:
            self._playing.add(episode)
        else:
            self._state.give_back([episode])

    async def _answer(self, number: int, answer: Awaitable[Any]) -> None:
        control = self._coordinator.control
        try:
            value = await answer
            if control.reason:  # Before the answer, so that no further call is begun on it.
                self.outbox.post("stop", None, control.reason)
            self.outbox.post("answer", number, value)
        except (Paused, StoreError) as reason:
            control.stop(str(reason))
            self.outbox.post("stop", number, str(reason))
        finally:
            self._answering -= 1
