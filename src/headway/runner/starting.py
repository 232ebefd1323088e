"""The three ways to get a batch: start new runs, resume stored ones, or fork one."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from headway.agents.definitions import DEFAULT_LIMITS
from headway.analysis.results import measure
from headway.core.errors import UsageError
from headway.core.journal import MODEL, steps_in_order
from headway.core.records import Tally
from headway.core.text import clean
from headway.runner.batch import Batch
from headway.runner.casting import AGENT_OPTIONS
from headway.runner.job import Given, Job
from headway.runner.planning import plan, revive
from headway.runner.spec import RunSpec
from headway.store.episodes import EpisodeRecorder, Record
from headway.store.runs import RunRow, Store
from headway.store.schema import Location, store_path
from headway.store.writer import Collected, Rows

# What a resume may change. The rest would make its episodes differ from the earlier ones.
RESUME_OPTIONS = frozenset(
    [
        "budget",
        "max_tokens_total",
        "concurrency",
        "workers",
        "cluster",
        "base_url",
        "api_key_env",
        "timeout",
        "retries",
        "rpm",
        "price",
        "prices",
        "cache",
        "stream",
        "context_tokens",
    ]
)
_FIXED_IN_A_FORK = frozenset({"episodes", "repeats", "seed", "guard", "theta"})
# An agent that was driven from outside. It has no code to go on with.
EXTERNAL = "external"


def new_runs(
    db: Location,
    given: Given,
    agents: Sequence[Any],
    models: Sequence[Any],
    options: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
    spare_models: bool = False,
) -> Batch:
    """One run for each agent and model. An agent that asks no model gets a single run.

    A named model that nobody asks is an error, unless there may be `spare_models`.
    """
    path = store_path(db)
    jobs: list[Job] = []
    for agent in agents:
        for model in models or [None]:
            jobs.append(plan(replace(given, agent=agent, model=model), options, path, defaults))
            if jobs[-1].spec.model is None:
                break
    _check_agent_options(jobs, options)
    named = not spare_models and any(isinstance(model, str) for model in models)
    if named and all(job.spec.model is None for job in jobs):
        raise UsageError(
            "A model was named, but no agent here asks one. Add --agent react, or leave out --model."
        )
    return Batch(path, jobs)


def question_run(db: Location, question: str, given: Given, options: Mapping[str, Any]) -> Batch:
    given = replace(given, task="question", settings={"question": question})
    return new_runs(db, given, [given.agent or "persona"], [given.model], options, DEFAULT_LIMITS)


def resumed_runs(
    db: Location,
    run: str | int | None,
    given: Given,
    options: Mapping[str, Any],
    restart: Collection[int | None] = (),
) -> Batch:
    """With no run named: the latest, or whichever runs of the same command are unfinished."""
    given = replace(given, keys={**given.keys, "extra": options.get("extra")})
    options = {**options, "extra": None}
    if fixed := sorted(name for name in options.keys() - RESUME_OPTIONS if options[name] is not None):
        raise UsageError(f"A resume cannot change {fixed[0]}. Use fork, or start a new run.")
    with Store(db) as store:
        named = store.find(run)
        whole_batch = run is None and all(number is None for number in restart)
        candidates = [row for row in store.runs() if row.batch == named.batch] if whole_batch else [named]
        unfinished = [row for row in candidates if measure(store, row).status != "finished"]
        rows = unfinished or [named]
        # With nothing left to play, no key or model is needed.
        needed = bool(restart or unfinished or measure(store, named).crashed)
        jobs = []
        for row in rows:
            spec = _stored_spec(row).with_options(options)
            if restart and spec.inherited_steps:
                raise UsageError(
                    f"Run {row.id} is a fork, and a restart would lose its parent's steps. Fork again."
                )
            for number in restart:
                _check_episode(row, spec, number)
            job = revive(spec, given, store.path, ask_models=needed)
            if needed and job.spec.model != spec.model:
                raise UsageError(
                    f"Run {row.id} was played by {spec.model}. To go on with another model, use fork."
                )
            jobs.append(job)
        return Batch(store.path, jobs, [row.id for row in rows], restart)


def forked_run(
    db: Location,
    run: str | int | None,
    start: tuple[int, int],
    action: str | None,
    given: Given,
    options: Mapping[str, Any],
) -> Batch:
    """A run of one episode that has the parent's steps before `start`, an episode and a step."""
    number, step = start
    if fixed := sorted(name for name in options.keys() & _FIXED_IN_A_FORK if options[name] is not None):
        raise UsageError(
            f"A fork cannot change {fixed[0]}, because its first steps would no longer be the same."
        )
    with Store(db) as store:
        row = store.find(run)
        spec = _stored_spec(row)
        _check_episode(row, spec, number)
        record = store.record(row.id, number)
    if record.past.opening is None:
        raise UsageError(f"Episode {number} of run {row.id} has not begun, so there is nothing to fork.")
    last = len(record.past.steps) + (record.tally.outcome not in ("solved", "failed"))
    if not 1 <= step <= last:
        raise UsageError(f"Episode {number} of run {row.id} can be forked at steps 1 to {last}, not {step}.")
    imposed = {at: earlier for at, earlier in spec.imposed.items() if int(at) < step}
    if action is not None:
        imposed[str(step)] = clean(action)
    spec = replace(spec, workers=0, cluster=None).for_model(given.model).with_options(options)
    spec = replace(
        spec,
        episodes=1,
        repeats=1,
        imposed=imposed,
        parent={"run": str(row.id), "episode": number, "step": step},
    )
    if step > spec.max_steps:
        raise UsageError(
            f"Step {step} is past the limit of {spec.max_steps} steps. Raise it with --max-steps."
        )
    job = revive(spec, given, store.path)
    if not job.task.deterministic:
        raise UsageError(f"{spec.task} says that it is not deterministic, so it cannot be forked.")
    _check_agent_options([job], options)
    if given.model is not None and job.agents.uses_model is False:
        raise UsageError(f"The agent {spec.agent} asks no model.")
    return Batch(store.path, [job], first_rows=partial(_inherited_rows, record, spec))


def _stored_spec(row: RunRow) -> RunSpec:
    if row.settings["agent"] == EXTERNAL:
        raise UsageError(f"Run {row.id} was driven by a loop of your own, so Headway cannot go on with it.")
    return RunSpec.from_stored(row.settings_to_play)


def _check_episode(row: RunRow, spec: RunSpec, number: int | None) -> None:
    numbers = spec.episode_numbers
    if number is not None and number not in numbers:
        raise UsageError(f"Run {row.id} has episodes {numbers[0]} to {numbers[-1]}, not {number}.")


def _check_agent_options(jobs: Sequence[Job], options: Mapping[str, Any]) -> None:
    for name in AGENT_OPTIONS:
        if options.get(name) and not any(name in job.agents.takes for job in jobs):
            raise UsageError(
                f"--{name.replace('_', '-')} was given, but no agent here takes it. Use --agent persona."
            )


def _inherited_rows(parent: Record, spec: RunSpec, run: int) -> Rows:
    """A copy, so that the fork outlives its parent. Its calls are marked as paid for already."""
    assert parent.past.opening is not None
    sink, number, last = Collected(), spec.episode_numbers[0], spec.inherited_steps
    recorder = EpisodeRecorder(sink, run, number, spec.seed_of(number), Record())
    recorder.save_opening(parent.past.opening)
    for entry in parent.past.entries.values():
        if entry.step <= last:
            paid = entry.kind == MODEL
            recorder.save_call(replace(entry, answer=replace(entry.answer, reused=True)) if paid else entry)
    for step in steps_in_order(parent.past, last):
        recorder.save_step(step)
    recorder.save_end(Tally(steps=last))
    return sink.rows
