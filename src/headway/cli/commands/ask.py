"""`headway ask`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from headway.cli import flags
from headway.cli.display.output import user_output_to_stderr
from headway.core.errors import UsageError
from headway.files.text import MEGABYTE, decode


def add_flags(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("question", metavar="QUESTION", help="the question; - reads it from standard input")
    flag("--persona", dest="prompt_file", metavar="FILE", help="a text file that says who the agent is")
    flag("--agent", metavar="FILE", help="an agent's TOML file, or any other agent")
    flag("--model", metavar="SPEC", help="provider/name (default: a local model)")
    flag("--log", metavar="FILE", help="write the plain transcript here")
    flag("-q", "--quiet", action="store_true", help="do not print the steps")
    flag("--traceback", action="store_true", help="print the traceback of an exception")
    flags.tools(parser)
    helps = {
        "max_steps": "the step limit (default: 10)",
        "guard": "what to do when the agent is stuck (default: block)",
        "seed": "for a local model's sampling and for --cache (default: 0)",
    }
    flags.options(parser, *helps, "agent", *flags.MODEL_GROUPS, **helps)
    flags.output(parser)


def main(args: Namespace) -> int:
    from headway.analysis.transcripts import QuestionResult
    from headway.cli.running import play_batch
    from headway.runner.config import RunInputs
    from headway.runner.create import question_run

    question = _piped_question() if args.question == "-" else args.question
    with user_output_to_stderr():
        given = RunInputs(
            agent=args.agent, model=args.model, tools=args.tool, tool_overrides=flags.tool_overrides_of(args)
        )
        batch = question_run(args.db, question, given, flags.options_of(args))
    if args.log:
        scripts = [tool["source"] for tool in batch.jobs[0].config.tools]
        flags.check_output(Path(args.log), args.db, [args.agent, *scripts])
    status = play_batch(args, batch)
    if args.log and batch.runs:
        Path(args.log).write_text(QuestionResult(batch.results()[0]).transcript(), encoding="utf-8")
    return status


def _piped_question() -> str:
    data = sys.stdin.buffer.read(MEGABYTE + 1)
    text = decode(data) if len(data) <= MEGABYTE else None
    if text is None:
        raise UsageError("The question must be text, of at most 1 MB.")
    return text.strip()
