"""The command that puts one question to an agent."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path

from headway.analysis.results import load
from headway.analysis.transcripts import Exchange
from headway.cli.options import options_of, tool_terms_of
from headway.cli.playing import play_batch, users_prints_aside
from headway.core.errors import UsageError
from headway.files.text import FILES_READ, MEGABYTE, decode
from headway.runner.job import Given
from headway.runner.starting import question_run


def ask(args: Namespace) -> int:
    question = _piped_question() if args.question == "-" else args.question
    with users_prints_aside():
        given = Given(agent=args.agent, model=args.model, tools=args.tool, tool_terms=tool_terms_of(args))
        batch = question_run(args.db, question, given, options_of(args))
    if args.log:
        scripts = [tool["source"] for tool in batch.jobs[0].spec.tools]
        _check_log(Path(args.log), [batch.path, args.agent, *scripts, *FILES_READ])
    status = play_batch(args, batch)
    if args.log and batch.runs:
        Path(args.log).write_text(Exchange(load(batch.runs[0], db=batch.path)).transcript(), encoding="utf-8")
    return status


def _piped_question() -> str:
    data = sys.stdin.buffer.read(MEGABYTE + 1)
    text = decode(data) if len(data) <= MEGABYTE else None
    if text is None:
        raise UsageError("The question must be text, of at most 1 MB.")
    return text.strip()


def _check_log(log: Path, inputs: list[str | Path | None]) -> None:
    """Before anything is paid for."""
    if log.resolve() in [Path(one).resolve() for one in inputs if one]:
        raise UsageError(f"The log would overwrite {log}. Give it another name.")
    try:
        log.open("a").close()
    except OSError as error:
        raise UsageError(f"Cannot write the log {log}: {error.strerror}.") from None
