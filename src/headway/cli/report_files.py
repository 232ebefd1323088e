"""The files that `report` and `compare` write for CI."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from headway.cli.output_files import check_output
from headway.core.errors import UsageError
from headway.files.atomic import write_atomically

if TYPE_CHECKING:
    from headway.store.runs import RunRow

_MARKDOWN, _JUNIT = (".md", ".markdown"), (".xml",)


def add_flag(parser: ArgumentParser) -> None:
    summary = "also write FILE.md as Markdown, or FILE.xml as JUnit; may be repeated"
    parser.add_argument("-o", "--out", action="append", type=Path, default=[], metavar="FILE", help=summary)


def check(args: Namespace, rows: Iterable[RunRow], stores: Iterable[Path] = ()) -> None:
    """The files that a run's task read are inputs too, such as instructions in Markdown."""
    settings = [value for row in rows for value in row.config.task_settings.values()]
    inputs = [
        *map(str, stores),
        *(one for one in settings if isinstance(one, str) and Path(one).is_absolute()),
    ]
    for path in args.out:
        check_output(path, args.db, inputs)
        if path.suffix.lower() not in (*_MARKDOWN, *_JUNIT):
            raise UsageError(
                f"The name {path} gives no format. End it in .md for Markdown or .xml for JUnit."
            )


def write(paths: Iterable[Path], markdown: Callable[[], str], junit: Callable[[], str]) -> None:
    for path in paths:
        text = junit() if path.suffix.lower() in _JUNIT else markdown()
        write_atomically(path, text)
