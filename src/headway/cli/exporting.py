"""The command `export`."""

from __future__ import annotations

import io
import sys
from argparse import Namespace
from contextlib import ExitStack
from typing import TextIO

from headway.analysis.conversations import conversations
from headway.analysis.rows import COLUMNS, step_rows
from headway.cli.options import check_output
from headway.cli.output import count, json_line, say
from headway.core.errors import UsageError
from headway.files.spreadsheets import write_csv
from headway.store.runs import RunRow, Store

_BY_SUFFIX = {".csv": "csv", ".html": "html", ".htm": "html"}


def export(args: Namespace) -> int:
    kind = args.format or _BY_SUFFIX.get(args.out.suffix.lower() if args.out else "", "jsonl")
    if (
        not args.format
        and args.out
        and args.out.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".pdf")
    ):
        raise UsageError(f"Headway writes no {args.out.suffix} file. End its name in .csv, .jsonl or .html.")
    with Store(args.db) as store, ExitStack() as held:
        row, file = store.find(args.run), sys.stdout
        if args.out:
            check_output(args.out, args.db)
            # With the mark, a spreadsheet knows that it is UTF-8.
            encoding = "utf-8-sig" if kind == "csv" else "utf-8"
            file = held.enter_context(args.out.open("w", encoding=encoding, newline=""))
        elif isinstance(file, io.TextIOWrapper):
            file.reconfigure(encoding="utf-8", newline="")
        _write(kind, store, row, file)
        file.flush()  # An export that did not fit on its disk must not pass for a whole one.
    return 0


def _write(kind: str, store: Store, row: RunRow, file: TextIO) -> None:
    if kind == "csv":
        write_csv(file, COLUMNS, step_rows(store, row.id))
    elif kind == "html":
        from headway.viewer.page import MOST_EXPORTED, whole_run

        page, left_out = whole_run(store, row)
        file.write(page)
        if left_out:
            say(f"It has the steps of {MOST_EXPORTED} episodes, and not of {count(left_out, 'other')}.")
    elif kind == "chat":
        if not sum(bool(file.write(json_line(one))) for one in conversations(store, row.id)):
            say(f"Run {row.id} has no solved episode that makes a conversation.")
    else:
        file.writelines(map(json_line, step_rows(store, row.id)))
