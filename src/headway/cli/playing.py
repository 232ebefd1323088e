"""The commands that play episodes."""

from __future__ import annotations

import json
import secrets
import sys
from argparse import Namespace
from contextlib import AbstractContextManager, redirect_stdout, suppress
from dataclasses import asdict
from typing import Any

from headway.analysis.results import load
from headway.cli.live import choose_display
from headway.cli.output import count, print_json, say
from headway.cli.reading import show_runs
from headway.core.errors import StoreError, UsageError
from headway.files.text import read_text
from headway.runner.background import wait_for
from headway.runner.batch import Batch
from headway.runner.job import Given
from headway.runner.replaying import replay_run
from headway.runner.spec import Options
from headway.runner.starting import forked_run, new_runs, resumed_runs


def run(args: Namespace) -> int:
    given = Given(args.task, dict(args.set or ()))
    with _users_prints_aside():
        batch = new_runs(args.db, given, args.agent or ["react"], args.model or [], _options(args))
    return _play(args, batch)


def play(args: Namespace) -> int:
    args.agent, args.model = ["human"], None
    if args.seed is None:  # A person remembers the answer from last time.
        args.seed = secrets.randbelow(1_000_000)
    return run(args)


def resume(args: Namespace) -> int:
    given = Given(args.task, agent=args.agent)
    with _users_prints_aside():
        batch = resumed_runs(args.db, args.run, given, _options(args), args.restart or ())
    status = _play(args, batch)
    changed = {run: episodes for run, episodes in batch.changed.items() if episodes}
    if len(changed) == 1 and status == 1:
        ((args.run, args.restart),) = changed.items()
        if _agrees(f"Restart {count(len(args.restart), 'changed episode')} now?"):
            return resume(args)
    return status


def fork(args: Namespace) -> int:
    given = Given(args.task, agent=args.agent, model=args.model)
    with _users_prints_aside():
        batch = forked_run(args.db, args.run, (args.episode, args.step), args.action, given, _options(args))
    return _play(args, batch)


def replay(args: Namespace) -> int:
    with _users_prints_aside():
        replayed = wait_for(replay_run(args.db, args.run, Given(args.task, agent=args.agent)))
    if args.json:
        print_json(asdict(replayed))
    else:
        say(str(replayed), to=sys.stdout)
    return 1 if replayed.difference else 0


def _play(args: Namespace, batch: Batch) -> int:
    status = 0
    try:
        with _users_prints_aside():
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
    with suppress(BrokenPipeError):
        show_runs(runs, args, batch.changed)
    return status or int(any(run.status != "finished" for run in runs))


def _users_prints_aside() -> AbstractContextManager[object]:
    """What a user's own code prints must not land among the results."""
    return redirect_stdout(sys.stderr)


def _agrees(question: str) -> bool:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _options(args: Namespace) -> dict[str, Any]:
    options = {name: value for name, value in vars(args).items() if name in Options.__optional_keys__}
    if options.get("extra"):
        options["extra"] = {key: _json_or_text(value) for key, value in options["extra"]}
    if getattr(args, "prompt_file", None) is not None:
        options["system_prompt"] = read_text(args.prompt_file, "system prompt").strip()
        if not options["system_prompt"]:
            raise UsageError(f"The system prompt {args.prompt_file} is empty.")
    return options


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
