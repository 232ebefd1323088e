"""`headway compare`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict

from headway.analysis.comparison import Comparison, check_has_pairs, compare_paired
from headway.analysis.gates import Gate, fail_if_worse, max_lost
from headway.analysis.pairing import pair
from headway.analysis.results import Run, measure
from headway.cli import flags, output_files
from headway.cli.display.differences import print_differences
from headway.cli.display.output import print_json, say
from headway.cli.display.summaries import comparison_markdown
from headway.compat import junit
from headway.core.errors import check_number, unknown_name
from headway.store.runs import Store


def add_flags(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("a", metavar="A", help="the run to measure against, by number or name")
    flag("b", metavar="B", help="the run that may be better; `latest` will do")
    flag("--max-lost", type=int, metavar="N", help="exit with 1 if B lost more than N cases that A solved")
    flag("--fail-if-worse", action="store_true", help="exit with 1 if B is worse in the measure")
    flag(
        "--measure",
        default="success",
        help="success (the default), progress, repetition, steps, tokens, cost, or a scorer of both runs",
    )
    flag("--baseline-db", metavar="FILE", help="the store that A is in, if it is another")
    flag("--any-settings", action="store_true", help="compare although the task's settings differ")
    output_files.add_report_flag(parser)
    flags.output(parser)


def main(args: Namespace) -> int:
    check_number("max_lost", args.max_lost, 0, whole=True)
    with Store(args.baseline_db or args.db) as first, Store(args.db) as second:
        stores, rows = (first, second), (first.find(args.a), second.find(args.b))
        output_files.check_reports(args, rows, [first.path])
        pairing = pair(stores, rows, args.any_settings)
        found = compare_paired(stores, rows, pairing)
        runs = [measure(store, row) for store, row in zip(stores, rows, strict=True)]
    gates = _gates(found, runs, args)
    output_files.write_reports(
        args.out,
        lambda: comparison_markdown(found, runs, gates),
        lambda: junit.document([junit.comparison_suite(found, pairing, rows[1], gates)]),
    )
    if args.json:
        print_json(asdict(found) | ({"gates": [asdict(gate) for gate in gates]} if gates else {}))
    elif found.pairs:
        print_differences(found, runs, with_causes=not any(gate.details for gate in gates))
    sys.stdout.flush()
    passed = all(gate.passed for gate in gates)
    if not passed or args.max_lost is not None:
        # Both gates give one reason for a run that cannot pass.
        for text in {gate.message: str(gate) for gate in gates}.values():
            say(text)
    return int(not passed)


def _gates(found: Comparison, runs: Sequence[Run], args: Namespace) -> list[Gate]:
    has_max_lost = args.max_lost is not None
    # A run in which every episode failed to play is no mistake in the command: it fails the gates.
    if not ((args.fail_if_worse or has_max_lost) and any(found.unscored.values())):
        check_has_pairs(found)
    name = args.measure
    if name not in found.measures:
        if found.pairs:
            raise unknown_name("measure", name, found.measures, "A scorer must have scores in both runs.")
        name = "success"
    gates = [fail_if_worse(found, runs, name, is_alone=not has_max_lost)] if args.fail_if_worse else []
    return [*gates, max_lost(found, runs, args.max_lost)] if has_max_lost else gates
