"""The files that a command is asked to write, such as reports for CI. Each is checked before any work."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from headway.core.errors import UsageError
from headway.files.atomic import check_writable, write_atomically
from headway.files.text import FILES_READ
from headway.store.schema import store_path

if TYPE_CHECKING:
    from headway.store.runs import RunRow

_MARKDOWN, _JUNIT = (".md", ".markdown"), (".xml",)


def check_output(path: Path, db: str | None, inputs: Iterable[str | Path | None] = ()) -> None:
    check_writable(path)
    if path.resolve() in [store_path(db), *FILES_READ, *(Path(name).resolve() for name in inputs if name)]:
        raise UsageError(f"That would overwrite {path}. Give the output another name.")


def add_report_flag(parser: ArgumentParser) -> None:
    summary = "also write FILE.md as Markdown, or FILE.xml as JUnit; may be repeated"
    parser.add_argument("-o", "--out", action="append", type=Path, default=[], metavar="FILE", help=summary)


def check_reports(args: Namespace, rows: Iterable[RunRow], stores: Iterable[Path] = ()) -> None:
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


def write_reports(paths: Iterable[Path], markdown: Callable[[], str], junit: Callable[[], str]) -> None:
    for path in paths:
        text = junit() if path.suffix.lower() in _JUNIT else markdown()
        write_atomically(path, text)
