"""Find the apps. Each is a package in `headway.apps`, whose module `app` says what it adds to Headway."""

from __future__ import annotations

import pkgutil
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

_PACKAGE = "headway.apps"


class PrivateStore(NamedTuple):
    """A store of the app's own, which `headway view --FLAG NAME` shows behind a token."""

    flag: str
    help: str
    path: Callable[[str], Path]


@dataclass(frozen=True, slots=True)
class App:
    """It must be quick to import. The viewer also takes any `viewer.js` and `viewer.css` beside it."""

    # Each command's summary. The module `cli.NAME` has the command.
    commands: Mapping[str, str]
    # The `kind` of its runs, and what its tasks' classes are called in lists.
    kind: str
    task_labels: Mapping[str, str]
    agent_label: Callable[[str], str] = str.lower
    # Prints its runs, where the usual table of figures would not do.
    show_runs: Callable[[Sequence[Any], Namespace], None] | None = None
    # From a store and a run in it: what its viewer.js finds as `app` in each of the run's episodes.
    viewer_data: Callable[[Any, Any], Any] = lambda store, row: None
    private_stores: Sequence[PrivateStore] = ()
    # For `headway doctor`: each device's name, whether it was found, and a detail.
    devices: Callable[[], Iterable[tuple[str, bool, str]]] = tuple


@cache
def installed_apps() -> dict[str, App]:
    """By the name of each one's package."""
    found = pkgutil.iter_modules(import_module(_PACKAGE).__path__, f"{_PACKAGE}.")
    return {one.name: import_module(f"{one.name}.app").APP for one in found if one.ispkg}


def app_of(task: str) -> App | None:
    return next((app for package, app in installed_apps().items() if task.startswith(f"{package}.")), None)
