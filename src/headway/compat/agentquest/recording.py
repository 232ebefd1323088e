"""Keep one run for each benchmark that a script plays, with an episode for each game."""

from __future__ import annotations

import atexit
import copy
import os
import shutil
import sys
import weakref
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from threading import RLock
from typing import Any

from headway.analysis.results import Run
from headway.compat.agentquest.tasks import GivenGame
from headway.core.text import printable
from headway.runner.driver import Driver
from headway.store.schema import Location, store_path

# The script's own loop decides when to stop, so this is only for one that never does.
MOST_STEPS = 10_000
_VARIABLE = "HEADWAY_AGENTQUEST_RECORD"


class SharedRun(Driver):
    """A `Driver` has one episode at a time, and a script may have several games going.

    So each game is played on a shallow copy, which shares the run, the store and the event loop.
    """

    def __init__(self, kind: type[GivenGame], settings: Mapping[str, Any], db: Path | None) -> None:
        """With no `db`, the store is a temporary one."""
        self.scratch = None if db else Path(mkdtemp(prefix="headway-"))
        super().__init__(kind, settings=settings, max_steps=MOST_STEPS, db=db or f"{self.scratch}/runs.db")
        # The games that are going on, each with the script's driver that plays it.
        self._going: dict[SharedRun, weakref.ref[object]] = {}
        if db:
            print(printable(f"Headway records these games as run {self._run} in {db}"), file=sys.stderr)

    def new_game(self, task: GivenGame, player: object) -> SharedRun:
        self._leave_dropped_games()
        game, loaded = copy.copy(self), copy.copy(self._job.task)
        loaded.make = lambda: task
        game._job = replace(self._job, task=loaded)
        self._begun += 1
        self._going[game] = weakref.ref(player)
        game.reset()
        return game

    @property
    def is_going(self) -> bool:
        return self in self._going

    def leave_game(self, give_up: bool = True) -> None:
        """Without `give_up`, a game that has not ended stays unscored."""
        with _lock:
            if self._going.pop(self, None):
                self._wait(self._leave(give_up))

    def finish(self, give_up: bool) -> Run | None:
        try:
            self._leave_dropped_games()
            for game in list(self._going):
                game.leave_game(give_up)
        finally:
            self.close()
            if self.scratch:
                shutil.rmtree(self.scratch)
        return None if self.scratch else self.result()

    def _leave_dropped_games(self) -> None:
        for game, player in list(self._going.items()):
            if player() is None:
                game.leave_game()


_lock = RLock()
# By process first, since a forked one has none of the threads that its parent's runs need.
_runs: dict[tuple[int, Path | None, type[GivenGame], str], SharedRun] = {}
_chosen: dict[str, Any] = {"on": None, "db": None}


def set_recording(on: bool = True, *, db: Location = None) -> None:
    """Choose whether the games that begin from now on are kept, and in which store."""
    _chosen.update(on=on, db=db and store_path(db))


def finish_runs() -> list[Run]:
    """End the runs so far and return their figures. Later games go into new runs."""
    return _finish(give_up=True)


def begin_game(task: GivenGame, settings: Mapping[str, Any], player: object) -> SharedRun:
    with _lock:
        db = store_path(_chosen["db"]) if _is_on() else None
        key = (os.getpid(), db, type(task), repr(settings))
        if key not in _runs:
            _runs[key] = SharedRun(type(task), settings, db)
        return _runs[key].new_game(task, player)


def _is_on() -> bool:
    if _chosen["on"] is not None:
        return bool(_chosen["on"])
    return os.environ.get(_VARIABLE, "").strip().lower() not in ("0", "false", "no", "off")


def _finish(give_up: bool) -> list[Run]:
    with _lock:
        results = [_runs.pop(key).finish(give_up) for key in list(_runs) if key[0] == os.getpid()]
    return [result for result in results if result is not None]


@atexit.register
def _finish_at_exit() -> None:
    """A game that an exception or Ctrl-C cut short was not lost by the agent."""
    is_interactive = hasattr(sys, "ps1")
    _finish(give_up=is_interactive or not hasattr(sys, "last_value"))
