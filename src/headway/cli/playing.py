"""The commands that play episodes."""

from __future__ import annotations

import gc
import secrets
import sys
from argparse import Namespace
from contextlib import AbstractContextManager, redirect_stdout, suppress
from dataclasses import asdict
from pathlib import Path

from headway.analysis.results import load
from headway.analysis.transcripts import is_question
from headway.cli.flags import keys_of
from headway.cli.live import choose_display
from headway.cli.options import by_actor, options_of, tool_overrides_of
from headway.cli.output import count, print_json, say
from headway.cli.reading import show_answer, show_runs
from headway.core.errors import StoreError
from headway.runner.background import wait_for
from headway.runner.batch import Batch
from headway.runner.config import RunInputs
from headway.runner.create import forked_run, new_runs, resumed_runs
from headway.runner.replay import replay_run


def run(args: Namespace) -> int:
    given = RunInputs(
        args.task, dict(args.set or ()), tools=args.tool, tool_overrides=tool_overrides_of(args)
    )
    (agents, actor_agents), (models, actor_models) = by_actor(args.agent), by_actor(args.model)
    casts = [{"*": agent, **actor_agents} if actor_agents else agent for agent in agents or ["react"]]
    options = options_of(args) | {"actor_models": actor_models}
    if getattr(args, "watch", False):
        options["concurrency"] = 1
    with user_output_to_stderr():
        if args.task.lower().endswith(".toml"):
            from headway.runner.suite import suite_runs

            batch = suite_runs(args.db, Path(args.task), given, casts if args.agent else [], models, options)
        else:
            batch = new_runs(args.db, given, casts, models, options)
    return play_batch(args, batch)


def play(args: Namespace) -> int:
    args.agent, args.model = ["human"], None
    if args.seed is None:  # A person remembers the answer from last time.
        args.seed = secrets.randbelow(1_000_000)
    return run(args)


def resume(args: Namespace) -> int:
    given = RunInputs(args.task, agent=args.agent, keys=keys_of(args))
    with user_output_to_stderr():
        batch = resumed_runs(args.db, args.run, given, options_of(args), args.restart or ())
    status = play_batch(args, batch)
    changed = {run: episodes for run, episodes in batch.changed.items() if episodes}
    if len(changed) == 1 and status == 1:
        ((args.run, args.restart),) = changed.items()
        if _agrees(f"Restart {count(len(args.restart), 'changed episode')} now?"):
            return resume(args)
    return status


def fork(args: Namespace) -> int:
    given = RunInputs(args.task, agent=args.agent, model=args.model, keys=keys_of(args))
    with user_output_to_stderr():
        batch = forked_run(args.db, args.run, (args.episode, args.step), args.action, given, options_of(args))
    return play_batch(args, batch)


def replay(args: Namespace) -> int:
    given = RunInputs(args.task, agent=args.agent, keys=keys_of(args))
    with user_output_to_stderr():
        replayed = wait_for(replay_run(args.db, args.run, given))
    if args.json:
        print_json(asdict(replayed))
    else:
        say(str(replayed), to=sys.stdout)
    return 1 if replayed.difference else 0


def play_batch(args: Namespace, batch: Batch) -> int:
    # A step makes many short-lived objects and hardly a cycle, so frequent collections find nothing.
    gc.freeze()
    gc.set_threshold(20_000)
    status = 0
    try:
        with user_output_to_stderr():
            wait_for(batch.play(choose_display(args, batch)), batch.interrupt)
    except KeyboardInterrupt:
        status = 130
    except StoreError as error:
        if not batch.runs:
            raise
        say(f"headway: {error}")
        status = 1
    runs = []
    with suppress(StoreError):
        runs = [load(run, db=batch.path) for run in batch.runs]
    if len(runs) == 1 and is_question(runs[0]):
        answered = show_answer(runs[0], args, batch.changed)
        return status or int(not answered)
    if runs and runs[0].settings["task"].startswith("headway.apps.pickem."):
        from headway.cli.picking import present

        present(runs, args)
    else:
        show_runs(runs, args, batch.changed)
    return status or int(any(run.status != "finished" for run in runs))


def user_output_to_stderr() -> AbstractContextManager[object]:
    """What a user's own code prints must not land among the results."""
    return redirect_stdout(sys.stderr)


def _agrees(question: str) -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
