"""`headway check`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from rich.text import Text

from headway.cli import flags
from headway.cli.display.output import console, print_json, user_output_to_stderr
from headway.core.errors import check_number
from headway.core.text import printable
from headway.runner.check import check_task

_VERDICTS = {True: ("passed ", "green"), False: ("FAILED ", "bold red"), None: ("skipped", "dim")}


def add_flags(parser: ArgumentParser) -> None:
    flags.task(parser)
    parser.add_argument("--episodes", type=int, default=4, metavar="N", help="seeds to try (default: 4)")
    flags.output(parser, has_store=False)


def main(args: Namespace) -> int:
    check_number("episodes", args.episodes, 1, 10_000, whole=True)
    with user_output_to_stderr():
        findings = list(check_task(args.task, dict(args.set or ()), args.episodes))
    for finding in findings:
        if args.json:
            print_json(asdict(finding))
        else:
            detail = printable(f"\n{finding.detail}" if finding.detail else "").replace("\n", "\n" + " " * 9)
            verdict = ("warning", "yellow") if finding.warning else _VERDICTS[finding.passed]
            console().print(
                Text.assemble(verdict, f"  {finding.check}", (detail, "dim")),
                soft_wrap=True,
            )
    return int(any(finding.passed is False for finding in findings))
