"""How a run tells the outside what is happening."""

import logging

from headway.core.control import Listener
from headway.core.records import Step, Tally
from headway.core.text import printable
from headway.runner.spec import RunSpec

log = logging.getLogger("headway")


class Watcher(Listener):
    """Its methods are called on the event loop, so they must be quick. This one only logs."""

    def notice(self, text: str) -> None:
        log.warning("%s", printable(text))

    def waiting(self, text: str, seconds: float) -> None:
        log.log(logging.WARNING if seconds >= 5 else logging.INFO, "%s", printable(text))

    def run_started(self, run: int, spec: RunSpec, already_scored: int) -> None:
        pass

    def step(self, episode: int, step: Step, tally: Tally) -> None:
        pass

    def raised(self, episode: int, error: BaseException) -> None:
        pass

    def episode_ended(self, episode: int, tally: Tally) -> None:
        pass

    def run_ended(self) -> None:
        pass
