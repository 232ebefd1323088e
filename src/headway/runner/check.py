"""Test whether a task keeps the contract."""

from __future__ import annotations

import difflib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headway.analysis.results import Run
from headway.core.context import Context
from headway.core.records import Observation
from headway.core.task_info import OPTIONAL_TASK_MEMBERS
from headway.models.stand_in import StandIn
from headway.runner.config import RunInputs
from headway.runner.create import new_runs
from headway.runner.load import LoadedTask
from headway.store.runs import Store

_JUNK = (
    *("", " ", "\n", "\0", "-1", "0", "1e999", "NaN", "9" * 5000, "x" * 100_000, "(", "[[", "{}", "%s{0}"),
    *("\u00b2\u0663", "\u00df\u0130", "\U0001f3b2", "\x1b[2J", "a\nb", "'; DROP TABLE x; --", "None"),
)
_STEPS = 30
_NEAR = 0.84
# Each is near a known member, but is likelier to be the task's own.
_ORDINARY_NAMES = ("actor", "episode", "model", "notice", "closed", "observed", "observer", "solve", "boards")
_HASH_SEEDS = ("1", "2")


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    # None if the check does not apply.
    passed: bool | None
    detail: str = ""
    # It passed, but its detail deserves a look.
    warning: bool = False


class RandomActions:
    """Takes actions of the task's form, or else words that it has been shown."""

    uses_model = False

    def act(self, observation: Observation, context: Context) -> str:
        if observation.form:
            return observation.form.sample(context.random)
        words = re.findall(r"\w+", f"{context.instructions} {observation.text}")
        return context.random.choice([*words, str(context.random.randrange(100))])


class JunkAgent:
    uses_model = False

    def act(self, observation: Observation, context: Context) -> str:
        return _JUNK[(context.episode + observation.step - 1) % len(_JUNK)]


def check_task(name: str, settings: Mapping[str, Any], episodes: int) -> Iterator[Finding]:
    """Any model that the task asks is a stand-in, so nothing is paid for."""
    task = LoadedTask(name, settings)
    if misses := _near_misses(task.example):
        yield Finding("has a member that Headway does not read", True, "\n".join(misses), warning=True)
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "runs.db")

        def play(agent: Any, count: int, **options: Any) -> Run:
            options |= {"episodes": min(count, task.info.most_episodes), "concurrency": 4}
            return new_runs(db, RunInputs(name, settings), [agent], [StandIn()], options).run()[0]

        explored = play(RandomActions, episodes, max_steps=_STEPS)
        yield _finished("plays, with progress from 0 to 1, and 1 only on success", explored)
        junk = play(JunkAgent, 1, max_steps=len(_JUNK))
        yield _starts_at_zero(explored, junk)
        yield _deterministic(explored, task.info.deterministic)
        ended_early = junk.status == "finished" and (junk.steps.mean or 0) < len(_JUNK)
        if ended_early:
            junk = play(JunkAgent, len(_JUNK), max_steps=3)
        yield _finished("survives junk actions", junk)
        check = "its solver is never refused by the guard"
        if task.info.solver is None:
            yield Finding(check, None, "It has no solver.")
        elif (solved := play("solver", episodes, guard="block")).status != "finished":
            yield _finished(check, solved)
        else:
            detail = f"Wins: {solved.outcomes['solved']} of {solved.episodes}. Refusals: {solved.refusals}."
            yield Finding(check, not solved.refusals, detail)


def _near_misses(task: object) -> list[str]:
    own = [name for name in dir(task) if not name.startswith("_")]
    absent = {name.replace("_", ""): name for name in OPTIONAL_TASK_MEMBERS if name not in own}
    misses = []
    for name in sorted(set(own) - {*OPTIONAL_TASK_MEMBERS, *_ORDINARY_NAMES}):
        plain = name.replace("_", "").lower()
        if near := difflib.get_close_matches(plain, [one for one in absent if one[0] == plain[0]], 1, _NEAR):
            misses.append(f"`{name}` is ignored. Did you mean `{absent[near[0]]}`?")
    return misses


def _finished(check: str, run: Run) -> Finding:
    return Finding(check, run.status == "finished", " ".join(run.problems[:2]))


def _starts_at_zero(explored: Run, junk: Run) -> Finding:
    """Most tasks state no progress before a step, so that after an empty action counts too."""
    with Store(explored.db) as store:
        openings = [
            store.record(int(explored.id), number).past.opening for number in range(explored.episodes)
        ]
        idle = store.record(int(junk.id), 0).past.steps[:1]
    most = max((one.progress for one in (*openings, *idle) if one), default=None)
    detail = f"It is at {most} before anything has been done." if most else ""
    return Finding("starts at progress 0", None if most is None else not most, detail)


def _deterministic(run: Run, claimed: bool) -> Finding:
    """The episodes were played several at once, so a replay of each alone also shows what they share."""
    check = "the same seed gives the same episode, in other processes and under other hash seeds"
    if not claimed or run.status != "finished":
        return Finding(
            check, None, "It could not be played." if claimed else "It says that it is not deterministic."
        )
    for hash_seed in _HASH_SEEDS:
        command = [sys.executable, "-m", "headway", "replay", run.id, "--db", str(run.db), "--json"]
        done = subprocess.run(
            command, capture_output=True, text=True, env={**os.environ, "PYTHONHASHSEED": hash_seed}
        )
        if done.returncode:
            found = json.loads(done.stdout)["difference"] if done.stdout.startswith("{") else None
            detail = (
                "Episode {episode} differs at step {step}: {text}".format(**found) if found else done.stderr
            )
            return Finding(check, False, detail.strip())
    return Finding(check, True)
