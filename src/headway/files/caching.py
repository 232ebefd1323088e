"""Read a run's files once, so that an edit in mid-run changes nothing."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
_run_cache: ContextVar[dict[Hashable, Any]] = ContextVar("headway_run_cache")


@contextmanager
def files_cached_in(cache: dict[Hashable, Any]) -> Iterator[None]:
    token = _run_cache.set(cache)
    try:
        yield
    finally:
        _run_cache.reset(token)


def once_a_run(read: Callable[P, T]) -> Callable[P, T]:
    """While a run's task is being made, the first result for these arguments stands."""

    @wraps(read)
    def cached(*args: P.args, **kwargs: P.kwargs) -> T:
        cache, key = _run_cache.get({}), (read, args, *kwargs.items())
        if key not in cache:
            cache[key] = read(*args, **kwargs)
        result: T = cache[key]
        return result

    return cached


def cached_reader(read: Callable[..., T]) -> Callable[..., T]:
    """`once_a_run`, and later runs share the result until a file changes.

    The reader's first argument is a path, or a tuple of them.
    """

    @lru_cache(maxsize=4)
    def read_stamped(_stamps: object, *args: Any) -> T:
        return read(*args)

    @once_a_run
    def read_if_changed(files: Path | tuple[Path, ...], *args: Any) -> T:
        paths = files if isinstance(files, tuple) else (files,)
        return read_stamped(tuple(map(_stamp, paths)), files, *args)

    return read_if_changed


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        return path.stat().st_mtime_ns, path.stat().st_size
    except OSError:  # Reading it will say why.
        return None
