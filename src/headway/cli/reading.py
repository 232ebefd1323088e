"""The commands that work on stored runs."""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence

from headway.analysis.results import Run, measure
from headway.analysis.transcripts import QuestionResult
from headway.cli.options import check_output
from headway.cli.output import count, print_json, say
from headway.store.locks import claimed
from headway.store.runs import Store
from headway.store.schema import store_path

_PROBLEMS_SHOWN = 5


def report(args: Namespace) -> int:
    from headway.analysis.overview import overview
    from headway.analysis.pictures import plot_runs
    from headway.analysis.plotting import check_plot
    from headway.cli.tables import print_comparison, print_findings

    if args.plot:
        check_plot(args.plot)
        check_output(args.plot, args.db)
    with Store(args.db) as store:
        rows = [store.find(run) for run in args.runs or [None]]
        found = [measure(store, row) for row in rows]
        overviews = [overview(store, row, run.summary()) for row, run in zip(rows, found, strict=True)]
    if not args.json and any(run.scored or run.calls for run in found):
        print_comparison(found)
    for run, one in zip(found, overviews, strict=True):
        if args.json:
            print_json(run.summary() | {name: one[name] for name in ("diagnosis", "contradictions")})
        else:
            print_findings(one)
    sys.stdout.flush()
    say_troubles(found, args)
    if args.plot:
        plot_runs(overviews, args.plot)
    return 0


def runs(args: Namespace) -> int:
    found = []
    if store_path(args.db).exists():
        with Store(args.db) as store:
            found = [measure(store, row) for row in store.runs()]
    if not found:
        say(f"There are no runs in {store_path(args.db)}. Start one with `headway run`.")
    elif args.json:
        for run in found:
            print_json(run.summary())
    else:
        from headway.cli.tables import print_run_list

        print_run_list(found)
    return 0


def delete(args: Namespace) -> int:
    with Store(args.db) as store:
        for run in dict.fromkeys([store.find(run).id for run in args.runs]):
            with claimed(store.path, run):
                store.delete(run)
            if args.json:
                print_json({"run": str(run), "deleted": True})
            else:
                say(f"Deleted run {run}.", to=sys.stdout)
    return 0


def show_runs(
    found: Sequence[Run], args: Namespace, changed: Mapping[int, Sequence[int]] | None = None
) -> None:
    """The figures, and then for each run why it is unfinished or what its agent raised, and how to go on."""
    if args.json:
        for run in found:
            print_json(run.summary())
    elif any(run.scored or run.calls for run in found):
        from headway.cli.tables import print_comparison

        print_comparison(found)
    sys.stdout.flush()
    say_troubles(found, args, changed)


def say_troubles(
    found: Sequence[Run], args: Namespace, changed: Mapping[int, Sequence[int]] | None = None
) -> None:
    for run in found:
        if run.status != "finished" or run.crashed:
            say(_trouble(run, args.db, (changed or {}).get(int(run.id), ())))


def show_answer(run: Run, args: Namespace, changed: Mapping[int, Sequence[int]]) -> bool:
    """The answer to a question, or why there is none."""
    result = QuestionResult(run)
    if args.json:
        print_json({"answer": result.answer, **run.summary()})
    elif result.answer is not None:
        say(result.answer, to=sys.stdout)
    if run.status != "finished" or run.crashed:
        say(_trouble(run, args.db, changed.get(int(run.id), ())))
    elif result.answer is None:
        say(f"headway: {result.why_no_answer()}")
    return result.answer is not None


def _trouble(run: Run, db: str | None, changed: Sequence[int]) -> str:
    lines = list(run.problems[:_PROBLEMS_SHOWN])
    if more := len(run.problems[_PROBLEMS_SHOWN:]):
        lines.append(f"There are {more} more: --json lists them all.")
    if run.status == "running":
        return "\n".join([*lines, f"Run {run.id} is still going: {run.scored} of {run.episodes} are scored."])
    command = f"headway resume {run.id}" + (f" --db {shlex.quote(db)}" if db else "")
    if changed and run.settings["parent"]:
        lines.append("A fork cannot be restarted. Fork its parent again.")
    elif changed:
        which = changed[0] if len(changed) == 1 else "changed"
        lines.append(
            f"To start only {count(len(changed), 'such episode')} again: {command} --restart {which}"
        )
    elif run.status == "finished":
        lines.append(f"An exception counts as a failure. To retry after mending the agent: {command}")
    elif run.status == "errors" and run.crashed:
        # This resume leaves the agent's own failures as they are.
        lines.append(f"To retry the {count(run.errors, 'episode')} in error: {command}")
    elif run.status == "errors":
        lines[-1] += f" To retry: {command}" if lines[-1].endswith((".", "?")) else f". To retry: {command}"
    else:
        lines.append(f"Run {run.id} stopped with {run.scored} of {run.episodes} scored. To go on: {command}")
    return "\n".join(lines)
