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

from headway.core.config import RunConfig
from headway.core.control import Control
from headway.core.errors import HeadwayError, Paused, UsageError, first_cause
from headway.core.keys import hide_keys
from headway.core.version import VERSION
from headway.models.local.engine import thread_count
from headway.plugins.failures import describe
from headway.runner.cluster.coordinator import Coordinator
from headway.runner.cluster.files import pack
from headway.runner.cluster.slots import Slots
from headway.runner.cluster.transport import SECONDS_A_BEAT, open_queue
from headway.runner.cluster.worker import WorkerConfig
from headway.runner.cluster.worker_pool import GO_ON, WorkerPool
from headway.runner.resolve import Job
from headway.runner.scheduler import RunListener
from headway.runner.state import StoredState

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


async def play_on_cluster(job: Job, state: StoredState, control: Control, listener: RunListener) -> None:
    config = job.config
    worker_config = WorkerConfig(
        VERSION,
        f"headway-{uuid4().hex}",
        state.run,
        config,
        pack(job) if config.cluster else {},
        job.rerun_tools,
    )
    try:
        _check_encrypted(config)
        async with _connected(config, min(config.concurrency, state.untaken)) as client:
            await _coordinate(client, worker_config, state, control, listener)
    except* _Ended:
        pass
    except* (HeadwayError, Paused) as errors:
        control.stop(str(first_cause(errors)))
    except* OSError as errors:
        control.stop(f"The cluster was lost: {describe(first_cause(errors))}. {GO_ON}")


def _check_encrypted(config: RunConfig) -> None:
    """Workers are sent the config with its keys, which must not cross a network in clear."""
    _, keys = hide_keys(config.to_stored())
    if keys and config.cluster and not config.cluster.startswith(("tls://", "wss://")):
        raise UsageError(
            f"This run was given a key, which would go to {config.cluster} unencrypted. Nothing was sent. "
            "Resume with --cluster tls://HOST:PORT, or here with --workers 0."
        )


@asynccontextmanager
async def _connected(config: RunConfig, most_workers: int) -> AsyncIterator[Client]:
    async with AsyncExitStack() as held:
        # Dask logs tracebacks for what is told here in a line.
        log = logging.getLogger("distributed.client")
        held.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        where = config.cluster or await held.enter_async_context(_local(min(config.workers, most_workers)))
        try:
            client = await Client(where, asynchronous=True, set_as_default=False, timeout=_SECONDS_TO_CONNECT)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"Cannot join the cluster at {config.cluster}: {error}. {GO_ON}") from None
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


async def _coordinate(
    client: Client, worker_config: WorkerConfig, state: StoredState, control: Control, listener: RunListener
) -> None:
    inbox = await open_queue(client, worker_config.inbox)
    async with asyncio.TaskGroup() as tasks:
        coordinator = Coordinator(
            client,
            state,
            Slots(min(worker_config.config.concurrency, state.untaken)),
            control,
            listener,
            tasks,
        )
        tasks.create_task(coordinator.listen(inbox))
        tasks.create_task(_beat(coordinator))
        try:
            await WorkerPool(client, worker_config, coordinator).follow()
        finally:
            coordinator.dismiss_all()
        raise _Ended


async def _beat(coordinator: Coordinator) -> None:
    while True:
        await asyncio.sleep(SECONDS_A_BEAT)
        await coordinator.beat()
