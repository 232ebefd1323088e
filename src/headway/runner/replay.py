"""Run a stored run again from its journal alone, and find the first thing that differs."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from headway.core.control import Control
from headway.core.errors import Diverged, Paused, UsageError
from headway.core.loop import EpisodeLoop
from headway.core.records import Tally
from headway.core.secrets import same_but_for_secrets
from headway.plugins.failures import describe
from headway.runner.background import wait_for
from headway.runner.config import EXTERNAL, RunConfig, RunInputs
from headway.runner.consent import require_consent, reruns_of_replay
from headway.runner.endpoints import SAME_INPUT, UNSEEN, Endpoints
from headway.runner.episode import RecordedEpisode
from headway.runner.keys import missing_keys
from headway.runner.resolve import Job, stored_job
from headway.runner.scheduler import RunListener
from headway.runner.scoring import played_outcome
from headway.store.episodes import Record
from headway.store.runs import Store
from headway.store.schema import Location
from headway.store.totals import spending
from headway.tasks.command import NAME as COMMAND

_LIVE = f"If its agent asks a model itself, those calls were made live, and not replayed. {UNSEEN}"
_NEW_RULES = (
    "That may be the cause, rather than your code. The run keeps its marks. "
    "Make a new run, and replay that one from now on."
)


@dataclass(frozen=True, slots=True)
class Difference:
    episode: int
    step: int
    text: str


@dataclass(frozen=True, slots=True)
class Replayed:
    run: str
    episodes: int
    steps: int
    difference: Difference | None
    # No model call is on record for an agent that may make its own.
    unseen: bool = False
    is_program: bool = field(default=False, repr=False)

    def __str__(self) -> str:
        if found := self.difference:
            return f"Run {self.run} differs in episode {found.episode} at {Diverged(found.step, found.text)}"
        verdict = "gave the same steps" if self.unseen and self.is_program else "replays exactly"
        line = f"Run {self.run} {verdict}. Episodes: {self.episodes}. Steps: {self.steps}."
        return f"{line}\n{_LIVE}" if self.unseen else line


def replay_run(
    db: Location, run: str | int | None, given: RunInputs, ignore: Sequence[str] | None = None
) -> Replayed:
    with Store(db) as store:
        row = store.find(run)
        if row.is_imported:
            raise UsageError(f"Run {row.id} was imported, so there is no code to replay it with.")
        config = RunConfig.from_stored(row.settings_to_play).with_options({"ignore": ignore})
        # Actions that came from outside are journaled just as a person's are.
        job = stored_job(
            replace(config, agent="human") if config.agent == EXTERNAL else config, given, store.path, False
        )
        if job.why_not_repeatable:
            raise UsageError(f"{job.why_not_repeatable}, so it cannot be replayed.")
        unseen = job.agents.own_client and "agent" not in spending(store, row.id)[1]
        if unseen and config.task == COMMAND:
            raise UsageError(f"Run {row.id} has nothing to replay, and its command was not run. {UNSEEN}")
        require_consent(reruns_of_replay(store, row.id, job), given.rerun_program)
    return wait_for(_replay_episodes(store.path, row.id, job, unseen))


async def _replay_episodes(db: Location, run: int, job: Job, unseen: bool) -> Replayed:
    episodes = steps = 0
    with Store(db) as store:
        control = Control(RunListener())
        for number, _, _ in list(store.tallies(run)):
            record = store.record(run, number)
            try:
                await _replay_episode(job, number, record, control)
            except Diverged as found:
                hints = [
                    job.rules_change and f"{job.rules_change} {_NEW_RULES}",
                    missing_keys(job.config, ["--set"]),
                    _LIVE if unseen else "",
                    SAME_INPUT if job.config.task == COMMAND and "is now ''" in found.difference else "",
                ]
                text = "\n".join(filter(None, [found.difference, *hints]))
                return Replayed(str(run), episodes, steps, Difference(number, found.step, text))
            episodes, steps = episodes + 1, steps + len(record.past.steps)
        if not steps:
            raise UsageError(f"Run {run} has no steps to replay.")
        return Replayed(str(run), episodes, steps, None, unseen, bool(job.agents.programs))


async def _replay_episode(job: Job, number: int, record: Record, control: Control) -> None:
    endpoints, recorded = Endpoints(job.config, control), record.tally
    replayed = RecordedEpisode(job, number, record, job.model.model, control, endpoints=endpoints)
    episode, journal = replayed.episode, replayed.journal
    try:
        await replayed.play()
    except Paused:
        if recorded.scored and not (recorded.details.get("gave_up") or _was_cut(recorded, episode)):
            raise Diverged(
                journal.step, f"the episode goes on, but it had ended as {recorded.outcome}"
            ) from None
    except (Diverged, KeyboardInterrupt, asyncio.CancelledError):
        raise
    except BaseException as error:
        raised_before = recorded.crashed and episode.agent_raised
        if (
            raised_before
            and job.config.task == COMMAND
            and not same_but_for_secrets(recorded.error, describe(error))
        ):
            raise Diverged(
                journal.step, f"it had ended with {recorded.error}, and now with {error}"
            ) from None
        if (recorded.scored and not raised_before) or replayed.is_behind_record:
            raise Diverged(journal.step, f"it now raises {describe(error)}") from None
    else:
        played = played_outcome(recorded)
        if recorded.scored and episode.tally.outcome != played:
            raise Diverged(journal.step, f"the outcome was {played} and is now {episode.tally.outcome}")
    finally:
        await episode.close()
        await endpoints.close()


def _was_cut(recorded: Tally, episode: EpisodeLoop) -> bool:
    """Its tokens ran out inside a recorded function, which therefore left no answer."""
    return recorded.details.get("out_of_tokens") is True and episode.tally.steps == recorded.steps
