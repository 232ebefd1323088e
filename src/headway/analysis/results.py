"""A run's figures, computed from what is stored."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

from headway.analysis.intervals import Estimate
from headway.analysis.rows import step_rows
from headway.analysis.scores import MEASURES, Scores
from headway.core.records import OUTCOMES
from headway.store.locks import is_live
from headway.store.runs import RunRow, Store
from headway.store.schema import Location


@dataclass(frozen=True, slots=True)
class Run:
    """A run as it stood when it was read. Episodes that are unfinished or ended in `error` are not scored."""

    id: str
    status: Literal["finished", "errors", "stopped", "running"]
    episodes: int
    outcomes: dict[str, int]
    success: Estimate
    progress: Estimate
    best_progress: Estimate
    repetition: Estimate
    invalid: Estimate
    steps: Estimate
    # With repeats: for some k, the chance that an instance is solved in k tries.
    pass_at: dict[str, Estimate]
    refusals: int
    # Scored episodes in which no answer could be found. None for a task that does not look for one.
    unreadable: int | None
    # Scored episodes that failed because the agent raised an exception.
    crashed: int
    calls: int
    reused_calls: int
    tokens: dict[str, int]
    cost: float | None
    # Why the run is not finished, and what its agent raised: a line for each cause.
    problems: tuple[str, ...]
    created: float = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    db: Path = field(repr=False)

    @property
    def errors(self) -> int:
        return self.outcomes["error"]

    @property
    def scored(self) -> int:
        return sum(self.outcomes.values()) - self.errors

    @property
    def unscored(self) -> int:
        return self.episodes - self.scored

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "run": self.id,
            **{name: self.settings[name] for name in ("task", "agent", "model", "model_judged")},
            "status": self.status,
            "episodes": self.episodes,
            "scored": self.scored,
            "unscored": self.unscored,
            "errors": self.errors,
            "unreadable": self.unreadable,
            "crashed": self.crashed,
            "outcomes": self.outcomes,
            "tokens": self.tokens,
            "cost": self.cost,
            **{name: asdict(getattr(self, name)) for name in MEASURES},
            "pass_at": {k: asdict(one) for k, one in self.pass_at.items()},
            "refusals": self.refusals,
            "calls": self.calls,
            "reused_calls": self.reused_calls,
            "problems": list(self.problems),
            "settings": self.settings,
        }

    def rows(self) -> Iterator[dict[str, Any]]:
        """What `headway export` prints: one dict a step, in order."""
        with Store(self.db) as store:
            yield from step_rows(store, int(self.id))

    def _repr_html_(self) -> str:
        from headway.analysis.overview import overview
        from headway.analysis.pictures import notebook_html

        with Store(self.db) as store:
            return notebook_html(overview(store, store.find(self.id), self.summary))

    def progress_curve(self) -> list[float]:
        """The mean progress after each step. An episode that has ended keeps its last value."""
        with Store(self.db) as store:
            going = store.progress_by_step(int(self.id))
            finals = [
                (tally.steps, tally.progress) for _, _, tally in store.tallies(int(self.id)) if tally.scored
            ]
        ended: dict[int, float] = defaultdict(float)
        for steps, progress in finals:
            ended[steps] += progress
        carried = accumulate(ended[step] for step in range(len(going)))
        return [(going[step] + before) / len(finals) for step, before in enumerate(carried, 1)]


def load(run: str | int | None = None, *, db: Location = None) -> Run:
    """Read a stored run: the latest, unless one is named."""
    with Store(db) as store:
        return measure(store, store.find(run))


def measure(store: Store, row: RunRow) -> Run:
    outcomes = dict.fromkeys(map(str, OUTCOMES), 0)
    scores = Scores(row.settings)
    causes: Counter[str] = Counter()
    first_with: dict[str, int] = {}
    refusals = crashed = 0
    for episode, _, tally in store.tallies(row.id):
        refusals += tally.refusals
        if tally.outcome:
            outcomes[tally.outcome] += 1
        if tally.error:
            # Requests' ids differ where the cause does not.
            ending = "failed, as the agent raised" if tally.crashed else "ended in error:"
            cause = f"{ending} {tally.error.partition(' (Request ')[0]}"
            causes[cause] += 1
            crashed += tally.crashed
            first_with.setdefault(cause, episode)
        if tally.scored:
            scores.add(episode, tally)
    episodes, spending = row.settings["episodes"], store.spending(row.id)
    unfinished, errors = sum(outcomes.values()) < episodes, outcomes["error"]
    problems = [
        f"{f'{count} episodes' if count > 1 else f'Episode {first_with[cause]}'} {cause}"
        for cause, count in causes.most_common()
    ]
    if row.stopped and (unfinished or errors):
        problems += row.stopped.splitlines()
    live = unfinished and is_live(store.path, row.id)
    return Run(
        id=str(row.id),
        status="running" if live else "stopped" if unfinished else "errors" if errors else "finished",
        episodes=episodes,
        outcomes=outcomes,
        **scores.estimates(),
        refusals=refusals,
        unreadable=store.unreadable_answers(row.id) if row.settings["action_is_answer"] else None,
        crashed=crashed,
        calls=spending.calls,
        reused_calls=spending.reused,
        tokens={"input": spending.input, "output": spending.output},
        cost=None if spending.unpriced_calls else spending.priced,
        problems=tuple(problems),
        created=row.created,
        settings=row.settings,
        db=store.path,
    )
