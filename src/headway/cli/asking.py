"""The command that puts one question to an agent."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path

from headway.analysis.results import load
from headway.analysis.transcripts import QuestionResult
from headway.cli.options import check_output, options_of, tool_overrides_of
from headway.cli.playing import play_batch, user_output_to_stderr
from headway.core.errors import UsageError
from headway.files.text import MEGABYTE, decode
from headway.runner.config import RunInputs
from headway.runner.create import question_run


def ask(args: Namespace) -> int:
    question = _piped_question() if args.question == "-" else args.question
    with user_output_to_stderr():
        given = RunInputs(
            agent=args.agent, model=args.model, tools=args.tool, tool_overrides=tool_overrides_of(args)
        )
        batch = question_run(args.db, question, given, options_of(args))
    if args.log:
        scripts = [tool["source"] for tool in batch.jobs[0].config.tools]
        check_output(Path(args.log), args.db, [args.agent, *scripts])
    status = play_batch(args, batch)
    if args.log and batch.runs:
        Path(args.log).write_text(
            QuestionResult(load(batch.runs[0], db=batch.path)).transcript(), encoding="utf-8"
        )
    return status


def _piped_question() -> str:
    data = sys.stdin.buffer.read(MEGABYTE + 1)
    text = decode(data) if len(data) <= MEGABYTE else None
    if text is None:
        raise UsageError("The question must be text, of at most 1 MB.")
    return text.strip()
