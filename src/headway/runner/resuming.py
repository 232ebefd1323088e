"""Decide which episodes a resume plays, and how. Nothing is written here."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Literal

from headway.core.records import Tally
from headway.runner.resolve import Job
from headway.store.runs import Store

# Leave it alone, go on from its journal, do that though it had ended, or discard its journal.
Resumption = Literal["keep", "continue", "reopen", "restart"]


def resumptions(
    store: Store, run: int, job: Job, restart: Collection[int | None]
) -> Iterator[tuple[int, Tally, Resumption]]:
    """Give each stored episode's number and tally, and what the resume does with it."""
    tallies = list(store.tallies(run))
    # A resume after an outage must not give an agent's failures a second chance. With nothing else
    # left to play, it can only be meant for them.
    retry_crashed = not restart and sum(tally.scored for _, _, tally in tallies) == job.config.episodes
    # Under other rules, an episode that is played again could lose its mark.
    may_reopen = job.rerun_tools and not job.rules_change
    for number, _, tally in tallies:
        ended = tally.scored and not (tally.crashed and retry_crashed)
        reopened = ended and may_reopen and store.record(run, number).tally.details.tools_not_rerun
        if number in restart or (job.why_not_repeatable and (reopened or not ended)):
            yield number, tally, "restart"
        else:
            yield number, tally, "reopen" if reopened else "keep" if ended else "continue"
