"""Which episodes of a run go into a file for fine-tuning."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from headway.analysis.episodes import rewards
from headway.core.errors import UsageError, check_number, unknown_name
from headway.core.records import OUTCOMES, Tally
from headway.store.episodes import Record
from headway.store.runs import RunRow, Store

ENDINGS = (*OUTCOMES, "unjudged")
ANY = "any"


@dataclass(frozen=True, slots=True)
class Choice:
    """An episode must meet every condition that is given. With none, it must be solved."""

    outcomes: Sequence[str] = ()
    episodes: Sequence[int] = ()
    min_progress: float | None = None
    min_reward: float | None = None
    min_scores: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_number("--min-progress", self.min_progress, 0, 1)
        if not all(map(math.isfinite, [self.min_reward or 0, *self.min_scores.values()])):
            raise UsageError("--min-reward and --min-score take finite numbers.")

    @property
    def is_default(self) -> bool:
        has_least = self.min_progress is not None or self.min_reward is not None
        return not (self.outcomes or self.episodes or self.min_scores or has_least)

    def numbers(self, store: Store, row: RunRow, actor: str | None = None) -> list[int]:
        """A misspelt name is refused, since it would pass for a run with nothing good in it."""
        tallies = {number: tally for number, _, tally in store.tallies(row.id)}
        if missing := set(self.episodes) - tallies.keys():
            raise UsageError(f"Run {row.id} has no episode {min(missing)}.")
        chosen = [number for number, tally in tallies.items() if self._fits_tally(number, tally)]
        if not chosen or not (self.min_scores or self.min_reward is not None or actor):
            return chosen
        kept, scores, actors = [], set[str](), set[str]()
        for number in chosen:
            record = store.record(row.id, number, with_calls=False)
            own_actors = {step.actor for step in record.past.steps}
            scores.update(record.scores)
            actors.update(own_actors)
            if self._fits_record(record) and (not actor or actor in own_actors):
                kept.append(number)
        for name in sorted(self.min_scores.keys() - scores):
            raise unknown_name("score", name, scores)
        if actor and actor not in actors:
            raise unknown_name("actor", actor, actors)
        return kept

    def _fits_tally(self, number: int, tally: Tally) -> bool:
        if self.is_default:
            return tally.outcome == "solved"
        if self.episodes and number not in self.episodes:
            return False
        if self.min_progress is not None and not (tally.judged and tally.progress >= self.min_progress):
            return False
        if self.outcomes:
            return tally.outcome in self.outcomes or (ANY in self.outcomes and tally.scored)
        return tally.scored or bool(self.episodes)

    def _fits_record(self, record: Record) -> bool:
        """What is not known meets no condition."""
        if self.min_reward is not None:
            is_known = record.tally.judged or any(step.reward is not None for step in record.past.steps)
            total = round(math.fsum(reward for _, reward in rewards(record)), 9)
            if not is_known or total < self.min_reward:
                return False
        scores = record.scores
        return all(name in scores and scores[name].value >= least for name, least in self.min_scores.items())
