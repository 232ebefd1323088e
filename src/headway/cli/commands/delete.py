"""`headway delete`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace

from headway.cli import flags
from headway.cli.display.output import print_json, say
from headway.store.locks import claimed
from headway.store.runs import Store


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="the runs to remove")
    flags.output(parser)


def main(args: Namespace) -> int:
    with Store(args.db) as store:
        for row in {row.id: row for row in map(store.find, args.runs)}.values():
            with claimed(store.path, row.id):
                store.delete(row.id)
            copies = store.copies_with(row)
            if args.json:
                kept = {"still_in": list(map(str, copies))} if copies else {}
                print_json({"run": str(row.id), "deleted": True, **kept})
            else:
                say(f"Deleted run {row.id}.", to=sys.stdout)
            for copy in copies:
                say(f"Run {row.id} is still in {copy}, the copy from before an upgrade. Remove it too.")
    return 0
