"""The commands `review` and `check`."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from rich.text import Text

from headway.analysis import reviews
from headway.cli.output import console, print_json
from headway.cli.playing import user_output_to_stderr
from headway.cli.tables import plain_table
from headway.core.errors import check_number
from headway.core.text import excerpt, printable
from headway.runner.check import check_task
from headway.store.runs import Store

_VERDICTS = {True: ("passed ", "green"), False: ("FAILED ", "bold red"), None: ("skipped", "dim")}


def review(args: Namespace) -> int:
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
            f"{'about ' * step['estimated']}{step['left']:,}",
            _bits(step["bits"]),
            step["solver"],
            _bits(step["solver_bits"]),
            Text(step["contradicts"] or "", "yellow"),
        )
    screen = console()
    screen.print(Text(f"{row.settings['task']} · run {row.id} · episode {args.episode}", "bold"), table)
    screen.print(Text("left: the possibilities after the step. bits: its expected information.", "dim"))
    return 0


def check(args: Namespace) -> int:
    check_number("episodes", args.episodes, 1, 10_000, whole=True)
    with user_output_to_stderr():
        findings = list(check_task(args.task, dict(args.set or ()), args.episodes))
    for finding in findings:
        if args.json:
            print_json(asdict(finding))
        else:
            detail = printable(f"\n{finding.detail}" * bool(finding.detail)).replace("\n", "\n" + " " * 9)
            console().print(
                Text.assemble(_VERDICTS[finding.passed], f"  {finding.check}", (detail, "dim")),
                soft_wrap=True,
            )
    return int(any(finding.passed is False for finding in findings))


def _bits(bits: Any) -> str:
    return "" if bits is None else f"{bits:.2f}"
