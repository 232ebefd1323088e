"""Start or join a Dask cluster, and play a run on it."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from multiprocessing import resource_tracker
from uuid import uuid4

from distributed import Client, LocalCluster

from headway import __version__
from headway.core.control import Control
from headway.core.errors import HeadwayError, Paused, UsageError, first_cause
from headway.models.local.engine import thread_count
from headway.plugins.failures import describe
from headway.runner.books import StoredBooks
from headway.runner.cluster.crew import GO_ON, Crew
from headway.runner.cluster.hub import Hub
from headway.runner.cluster.luggage import pack
from headway.runner.cluster.mail import SECONDS_A_BEAT, open_queue
from headway.runner.cluster.seats import Seats
from headway.runner.cluster.shard import Order
from headway.runner.job import Job
from headway.runner.spec import RunSpec
from headway.runner.watcher import Watcher

_SECONDS_TO_CONNECT = 10
# A stop signal reaches the whole process group, but only the driver may act on it. Prints are not results.
_IN_EACH_LOCAL_WORKER = """
import os, signal
from headway.files.streams import protect_streams
from headway.runner.signals import STOP_SIGNALS
for number in STOP_SIGNALS:
    signal.signal(number, lambda *_: None)
os.dup2(2, 1)
protect_streams()
"""


class _Ended(Exception):
    """Leaves a task group, whose tasks then end too."""


async def spread(job: Job, books: StoredBooks, control: Control, watcher: Watcher) -> None:
    spec = job.spec
    order = Order(__version__, f"headway-{uuid4().hex}", books.run, spec, pack(job) if spec.cluster else {})
    try:
        async with _connected(spec, min(spec.concurrency, books.untaken)) as client:
            await _conduct(client, order, books, control, watcher)
    except* _Ended:
        pass
    except* (HeadwayError, Paused) as errors:
        control.stop(str(first_cause(errors)))
    except* OSError as errors:
        control.stop(f"The cluster was lost: {describe(first_cause(errors))}. {GO_ON}")


@asynccontextmanager
async def _connected(spec: RunSpec, most_workers: int) -> AsyncIterator[Client]:
    async with AsyncExitStack() as held:
        # Dask logs tracebacks for what is told here in a line.
        log = logging.getLogger("distributed.client")
        held.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        where = spec.cluster or await held.enter_async_context(_local(min(spec.workers, most_workers)))
        try:
            client = await Client(where, asynchronous=True, set_as_default=False, timeout=_SECONDS_TO_CONNECT)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"Cannot join the cluster at {spec.cluster}: {error}. {GO_ON}") from None
        held.push_async_callback(client.close)
        yield client


def _start_resource_tracker() -> None:
    """It ignores SIGINT and SIGTERM itself, but would die of SIGHUP. A child inherits blocked signals."""
    if os.name == "posix":
        earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _local(workers: int) -> LocalCluster:
    _start_resource_tracker()
    threads = os.environ.get("HEADWAY_THREADS") or str(max(thread_count() // workers, 1))
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        # With keys made for this run. Otherwise any user of this machine could have a worker run code.
        security=True,
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=None,
        silence_logs=logging.CRITICAL,
        preload=[_IN_EACH_LOCAL_WORKER],
        env={"HEADWAY_THREADS": threads},
        asynchronous=True,
    )


async def _conduct(
    client: Client, order: Order, books: StoredBooks, control: Control, watcher: Watcher
) -> None:
    inbox = await open_queue(client, order.inbox)
    async with asyncio.TaskGroup() as tasks:
        hub = Hub(client, books, Seats(min(order.spec.concurrency, books.untaken)), control, watcher, tasks)
        tasks.create_task(hub.listen(inbox))
        tasks.create_task(_beat(hub))
        try:
            await Crew(client, order, hub).follow()
        finally:
            hub.dismiss_all()
        raise _Ended


async def _beat(hub: Hub) -> None:
    while True:
        await asyncio.sleep(SECONDS_A_BEAT)
        await hub.beat()
