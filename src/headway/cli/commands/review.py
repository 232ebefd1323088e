"""`headway review`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from rich.text import Text

from headway.analysis import reviews
from headway.cli import flags
from headway.cli.display.output import console, print_json
from headway.cli.display.tables import plain_table
from headway.core.errors import check_number
from headway.core.text import excerpt, printable
from headway.store.runs import Store


def add_flags(parser: ArgumentParser) -> None:
    flags.stored_run(parser)
    parser.add_argument("--episode", type=int, default=0, metavar="E", help="from 0 (default: 0)")
    flags.output(parser)


def main(args: Namespace) -> int:
    check_number("episode", args.episode, 0, 10**9, whole=True)
    with Store(args.db) as store:
        row = store.find(args.run)
        steps = reviews.review(store, row, args.episode)
    if args.json:
        for step in steps:
            print_json(step)
        return 0
    table = plain_table("step", "action", "left", "bits", "solver", "its bits", "contradicts")
    for step in steps:
        table.add_row(
            str(step["step"]),
            Text(printable(excerpt(step["action"] or "(none)", 20)), "bold" if step["valid"] else "red"),
            f"{'about ' if step['estimated'] else ''}{step['left']:,}",
            _bits(step["bits"]),
            step["solver"],
            _bits(step["solver_bits"]),
            Text(step["contradicts"] or "", "yellow"),
        )
    screen = console()
    screen.print(Text(f"{row.config.task} · run {row.id} · episode {args.episode}", "bold"), table)
    screen.print(Text("left: the possibilities after the step. bits: its expected information.", "dim"))
    return 0


def _bits(bits: Any) -> str:
    return "" if bits is None else f"{bits:.2f}"
