"""`headway ask`"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from headway.cli import flags
from headway.cli.display.output import say, user_output_to_stderr
from headway.cli.output_files import check_output
from headway.core.errors import UsageError
from headway.files.atomic import write_atomically
from headway.files.text import MEGABYTE, decode
from headway.runner.signals import INTERRUPTED


def add_flags(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag(
        "question",
        nargs="?",
        metavar="QUESTION",
        help="- reads standard input; with none, talk at the terminal",
    )
    flag("-c", "--continue", dest="follows", action="store_true", help="follow up on the latest question")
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
    flags.options(parser, *helps, "agent", "sandbox", *flags.MODEL_GROUPS, **helps)
    flags.output(parser)


def main(args: Namespace) -> int:
    from headway.tools.person import read_line

    run = None
    if args.question is not None:
        return _ask(args, _piped_question() if args.question == "-" else args.question, run)[0]
    if not sys.stdin.isatty():
        raise UsageError("Give a QUESTION, or - to read it from standard input.")
    say("Each question follows on from the last. An empty line ends the talk.")
    status = 0
    while status != INTERRUPTED and (question := read_line("? ")):
        status, run = _ask(args, question, run)
    return status


def _ask(args: Namespace, question: str, after: str | None) -> tuple[int, str | None]:
    """Gives the exit status, and the run."""
    from headway.analysis.transcripts import QuestionResult
    from headway.cli.running import play_batch
    from headway.runner.config import RunInputs
    from headway.runner.create import follow_up_run, question_run

    options, overrides = flags.options_of(args), flags.tool_overrides_of(args)
    given = RunInputs(agent=args.agent, model=args.model, tools=args.tool, tool_overrides=overrides)
    with user_output_to_stderr():
        if after:
            batch = follow_up_run(args.db, after, question, RunInputs(), {"extra": options["extra"]})
        elif not args.follows:
            batch = question_run(args.db, question, given, options)
        elif args.agent or args.tool or overrides != {"*": {}}:
            raise UsageError(
                "--continue keeps the agent and the tools of the question before. Leave those flags out."
            )
        else:
            batch = follow_up_run(args.db, None, question, given, options)
    if args.log:
        scripts = [tool["source"] for tool in batch.jobs[0].config.tools]
        check_output(Path(args.log), args.db, [args.agent, *scripts])
    status = play_batch(args, batch)
    if args.log and batch.runs:
        write_atomically(Path(args.log), QuestionResult(batch.results()[0]).transcript())
    return status, str(batch.runs[0]) if batch.runs else after


def _piped_question() -> str:
    data = sys.stdin.buffer.read(MEGABYTE + 1)
    text = decode(data) if len(data) <= MEGABYTE else None
    if text is None:
        raise UsageError("The question must be text, of at most 1 MB.")
    return text.strip()
