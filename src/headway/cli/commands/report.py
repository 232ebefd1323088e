"""`headway report`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from headway.cli import flags, output_files
from headway.cli.display.output import print_json, say

if TYPE_CHECKING:
    from headway.cli.display.summaries import Report


def add_flags(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("runs", nargs="*", metavar="RUN", help="runs to set side by side (default: the latest)")
    flag("--by", metavar="COLUMN", help="also give the figures for each value in this column of the cases")
    flag(
        "--fail-under",
        action="append",
        default=[],
        metavar="[MEASURE=]X",
        help="exit with 1 if the measure is under X, such as 0.8 or 80%%: success (the default), progress, "
        "best_progress, a scorer's name, pass^K or pass@K; may be repeated",
    )
    output_files.add_report_flag(parser)
    flag("--plot", type=Path, metavar="FILE", help="write the curves as PNG or SVG")
    flags.output(parser)


def main(args: Namespace) -> int:
    from headway.analysis.pictures import plot_runs
    from headway.analysis.plotting import check_plot
    from headway.cli.display.results import say_troubles

    if args.plot:
        check_plot(args.plot)
        output_files.check_output(args.plot, args.db)
    reports = _read_and_write_files(args)
    if args.json:
        _print_json(reports, args)
    else:
        _print(reports, args)
    sys.stdout.flush()
    say_troubles([one.run for one in reports], args)
    gates = [gate for one in reports for gate in one.gates]
    for gate in gates:
        say(str(gate))
    if args.plot:
        plot_runs([one.overview for one in reports], args.plot)
    return int(not all(gate.passed for gate in gates))


def _read_and_write_files(args: Namespace) -> list[Report]:
    from headway.analysis.gates import Limit, fail_under
    from headway.analysis.groups import groups_of
    from headway.analysis.overview import overview
    from headway.analysis.results import measure
    from headway.cli.display.summaries import Report, report_markdown
    from headway.compat import junit
    from headway.store.runs import Store

    limits, reports = [Limit.read(text) for text in args.fail_under], []
    with Store(args.db) as store:
        rows = [store.find(run) for run in args.runs or [None]]
        output_files.check_reports(args, rows)
        for row in rows:
            run = measure(store, row)
            groups = [] if args.by is None else groups_of(store, row, args.by)
            seen = overview(store, row, run.summary())
            gates = [fail_under(store, row, run, limit, seen["diagnosis"]) for limit in limits]
            reports.append(Report(run, seen, gates, groups))

        def xml() -> str:
            both = zip(rows, reports, strict=True)
            return junit.document(junit.run_suite(store, row, one.gates) for row, one in both)

        output_files.write_reports(args.out, lambda: report_markdown(reports, args.by), xml)
    return reports


def _print_json(reports: list[Report], args: Namespace) -> None:
    for one in reports:
        line = one.run.summary() | {name: one.overview[name] for name in ("diagnosis", "contradictions")}
        if args.by is not None:
            line |= {"by": args.by, "groups": [asdict(group) for group in one.groups]}
        if one.gates:
            line["gates"] = [asdict(gate) for gate in one.gates]
        print_json(line)


def _print(reports: list[Report], args: Namespace) -> None:
    from headway.cli.display.findings import print_findings, print_seconds
    from headway.cli.display.tables import print_comparison, print_groups

    runs = [one.run for one in reports]
    if any(run.played or run.calls for run in runs):
        print_comparison(runs)
    for one in reports:
        print_groups(one.run, args.by, one.groups)
        print_seconds(one.run.summary(), is_alone=len(runs) == 1)
        print_findings(one.overview, args.db)
