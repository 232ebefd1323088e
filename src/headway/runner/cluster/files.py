"""The user's files that a run needs, for workers that share no disk with the driver."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from headway.core.errors import UsageError, missing_extra
from headway.core.keys import guard_keys
from headway.core.text import clean
from headway.files.text import FILES_READ, MEGABYTE
from headway.files.toml_parsing import parse_toml
from headway.runner.resolve import Job

# By the parts of its path below the root: a file's mode and content.
Files = dict[tuple[str, ...], tuple[int, bytes]]
MOST_BYTES = 100 * MEGABYTE
_MOST_FILES = 10_000
# A process has one table of modules, and two runs may each bring their own `helper.py`.
_ONE_RUNS_MODULES = threading.Lock()
_KEY_FILES = (".env", ".token")


def check_distributable(job: Job) -> None:
    if not (find_spec("distributed") and find_spec("cryptography")):
        raise missing_extra("cluster", "A run with --workers or --cluster")
    if job.asks_a_person:
        raise UsageError("A worker cannot ask a person. Leave out --workers and --cluster.")
    if job.config.unnamed:
        raise UsageError(
            f"Workers load the run's {' and '.join(job.config.unnamed)} by name. Define each at the top of "
            "a file of its own, and give the class or function, or path/to/file.py:Name."
        )
    if job.config.cluster:
        _check_address(job.config.cluster)
        pack(job)


def _check_address(address: str) -> None:
    from distributed.security import Security

    if not re.fullmatch(r"((tcp|tls|wss?)://)?[\w.:\[\]-]+:\d{1,5}/?", address):
        raise UsageError("Write the scheduler's address as tls://HOST:PORT or tcp://HOST:PORT.")
    if address.startswith("tls:") and not Security().tls_ca_file:
        raise UsageError("A tls:// address needs certificates in Dask's configuration. See docs/commands.md.")


def pack(job: Job) -> Files:
    """The files that the run names, and those beside them that were read or imported."""
    config, programs = job.config, [program.files for program in job.agents.programs]
    named = set(
        _paths(
            [config.task, config.agent, config.model, config.tools, config.scorers, job.task.paths, programs]
        )
    )
    # Any other text is a path only if the task read it as one: the secret "/home" names no folder.
    named.update(FILES_READ.intersection(_paths(config.task_settings)))
    folders = {path if path.is_dir() else path.parent for path in named}
    beside = {path for path in {*FILES_READ, *_module_files().values()} if folders & set(path.parents)}
    installed = [Path(sysconfig.get_path(kind)) for kind in ("purelib", "platlib", "stdlib")]
    installed.append(Path(__file__).parents[2])
    paths = [
        path
        for path in sorted(named | beside | _within(named))
        if path.is_file() and path.name not in _KEY_FILES and not any(map(path.is_relative_to, installed))
    ]
    if sum(path.stat().st_size for path in paths) > MOST_BYTES:
        largest = max(paths, key=lambda path: path.stat().st_size)
        raise UsageError(
            f"The run's files are more than the {MOST_BYTES // MEGABYTE} MB that workers are sent. "
            f"The largest is {largest}."
        )
    return {path.parts[1:]: (path.stat().st_mode, _without_keys(path)) for path in paths}


@contextmanager
def unpacked(files: Files, folder: str, scratch: str) -> Iterator[Path]:
    """It gives the place that `folder` has among the copies. Dask clears the `scratch` of a dead worker."""
    if not files:
        yield Path(folder)
        return
    with (
        _ONE_RUNS_MODULES,
        TemporaryDirectory(prefix="headway-", dir=scratch, ignore_cleanup_errors=True) as name,
    ):
        root = Path(name).resolve()
        for parts, (mode, content) in files.items():
            path = root.joinpath(*parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(mode & 0o700)
        try:
            yield root.joinpath(*Path(folder).parts[1:])
        finally:
            # The worker lives on, and its next run may bring other code under the same names.
            for module, path in _module_files().items():
                if path.is_relative_to(root):
                    sys.modules.pop(module, None)
            sys.path[:] = [entry for entry in sys.path if not Path(entry).is_relative_to(root)]


def _paths(stored: Any) -> Iterator[Path]:
    if isinstance(stored, dict | list):
        for value in stored.values() if isinstance(stored, dict) else stored:
            yield from _paths(value)
    elif isinstance(stored, str):
        path = Path(stored.rpartition(":")[0] if ".py:" in stored else stored.removeprefix("files:"))
        with suppress(OSError, ValueError):
            if path.is_absolute() and path.exists():
                yield path


def _within(named: set[Path]) -> set[Path]:
    """All in the named folders that is neither hidden nor a link, which could lead anywhere."""
    found: set[Path] = set()
    for folder in filter(Path.is_dir, named):
        for place, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            found.update(Path(place, name) for name in files if not name.startswith("."))
            if len(found) > _MOST_FILES:
                raise UsageError(f"{folder} has more than the {_MOST_FILES:,} files that workers are sent.")
    return {path for path in found if not path.is_symlink()}


def _module_files() -> dict[str, Path]:
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in [*sys.modules.items()]}
    return {name: Path(file) for name, file in files.items() if isinstance(file, str) and name != "__main__"}


def _without_keys(path: Path) -> bytes:
    content = path.read_bytes()
    text = content.decode("latin-1")
    if path.suffix.lower() == ".toml":  # A suite's or an agent's own keys go with the run's settings.
        with suppress(ValueError, UsageError):
            for key in guard_keys(parse_toml(path, content.decode("utf-8-sig"))):
                text = text.replace(key, "")
    if clean(text) != text:
        raise UsageError(f"{path} holds a key, so it is not sent. Let it read the key from the environment.")
    return content
