"""Only one process works on a run at a time. The system frees the lock however that process ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from headway.core.errors import UsageError
from headway.store.schema import explained

# Long enough to outlast another process that is only looking.
_PATIENCE_SECONDS = 0.3


@contextmanager
def claimed(store: Path, run: int | str, if_taken: str | None = None) -> Iterator[None]:
    lock = FileLock(_lock_path(store, run), thread_local=False)
    with explained(store):
        _lock_path(store, run).parent.mkdir(exist_ok=True)
        try:
            lock.acquire(timeout=_PATIENCE_SECONDS)
        except Timeout:
            running = f"Run {run} is already running. Wait for it to end, or stop it first."
            raise UsageError(if_taken or running) from None
    try:
        yield
    finally:
        lock.release()


def is_live(store: Path, run: int) -> bool:
    if not _lock_path(store, run).exists():
        return False
    try:
        with FileLock(_lock_path(store, run), timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _lock_path(store: Path, run: int | str) -> Path:
    return store.with_name(f"{store.name}-locks") / str(run)
