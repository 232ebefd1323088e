"""The commands and their flags. Nothing heavy is imported here, so that help is instant."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from headway.cli import app_flags, flags
from headway.cli.flags import Parser
from headway.core.errors import UsageError, unknown_name
from headway.core.version import VERSION


class _Parser(Parser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def make_parser() -> Parser:
    parser = _Parser(prog="headway", description="Run LLM agents, and see whether they make headway.")
    parser.add_argument("--version", action="version", version=f"headway {VERSION}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True, parser_class=_Parser)
    for name, (handler, summary, add_flags) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(handler=handler, parser=command)
        add_flags(command)
        if name not in _WITHOUT_OUTPUT_FLAGS:
            flags.output(command, has_store=name not in _WITHOUT_STORE)
    return parser


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        return _parse(words)
    except UsageError:
        from headway.core.keys import guard_keys

        guard_keys(words)  # The message may quote a word that holds a key.
        raise


def _parse(words: list[str]) -> argparse.Namespace:
    if not words[0].startswith("-") and words[0] not in _COMMANDS:
        raise unknown_name("command", words[0], _COMMANDS)
    args, unknown = make_parser().parse_known_args(words)
    if hasattr(args, "words"):  # argparse stops taking them at the first flag.
        args.words += [word for word in unknown if not word.startswith("--")]
        unknown = [word for word in unknown if word.startswith("--")]
    if unknown:
        import difflib

        # Only the flag is echoed: its value may be a key.
        flag, command = unknown[0].partition("=")[0], args.parser
        nearest = difflib.get_close_matches(flag, list(command._option_string_actions), n=1)
        command.error(f"unknown argument {flag}" + (f". The nearest is {nearest[0]}" if nearest else ""))
    return args


def _run(parser: Parser) -> None:
    flags.task(parser)
    flag = parser.add_argument
    flag(
        "--model",
        action="append",
        metavar="SPEC",
        help="provider/name, or ACTOR=SPEC; repeat to compare (default: a local model)",
    )
    flag(
        "--agent",
        action="append",
        metavar="NAME",
        help="a name, file.py:Name, or ACTOR=NAME; repeat to compare (default: react)",
    )
    flag("--episodes", type=int, metavar="N", help="episodes in each run (default: 10)")
    flag("--repeats", type=int, metavar="K", help="play each instance this many times, for pass@k")
    flag(
        "--watch",
        action="store_true",
        help="show one episode at a time as it is played, with the world's map",
    )
    flags.scoring(parser)
    flags.tools(parser)
    flags.watching(parser)
    flags.spreading(parser)
    flags.asking(parser)
    flags.paying(parser)
    flags.connecting(parser)


def _ask(parser: Parser) -> None:
    flag = parser.add_argument
    flag("question", metavar="QUESTION", help="the question; - reads it from standard input")
    flag("--persona", dest="prompt_file", metavar="FILE", help="a text file that says who the agent is")
    flag("--agent", metavar="FILE", help="an agent's TOML file, or any other agent")
    flag("--model", metavar="SPEC", help="provider/name (default: a local model)")
    flag("--log", metavar="FILE", help="write the plain transcript here")
    flag("--max-steps", type=int, metavar="N", help="the step limit (default: 10)")
    flag("--guard", metavar="off|warn|block", help="what to do when the agent is stuck (default: block)")
    flag("--seed", type=int, metavar="N", help="for a local model's sampling and for --cache (default: 0)")
    flag("-q", "--quiet", action="store_true", help="do not print the steps")
    flag("--traceback", action="store_true", help="print the traceback of an exception")
    flags.tools(parser)
    flags.asking(parser)
    flags.paying(parser)
    flags.connecting(parser)


def _play(parser: Parser) -> None:
    flags.task(parser)
    parser.add_argument("--episodes", type=int, metavar="N", default=1, help="games to play (default: 1)")
    flags.scoring(parser, seed="which instances to play (default: new ones each time)")
    flags.tools(parser)


def _resume(parser: Parser) -> None:
    flags.stored_run(parser, "the run (default: what the latest command left unfinished)")
    parser.add_argument(
        "--restart",
        action="append",
        metavar="E",
        type=flags.episode_or_changed,
        help="play episode E again from its start; `changed` means each that no longer matches its journal",
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="do not print a question's steps")
    flags.code(parser)
    flags.keys_again(parser, "set", "extra", "tool")
    flags.watching(parser)
    flags.spreading(parser)
    flags.paying(parser)
    flags.connecting(parser)


def _fork(parser: Parser) -> None:
    flags.stored_run(parser)
    flag = parser.add_argument
    flag("--episode", type=int, metavar="E", required=True, help="the episode, from 0")
    flag("--step", type=int, metavar="N", required=True, help="the first step to decide anew, from 1")
    flag("--action", metavar="TEXT", help="take this action at that step")
    flag("--model", metavar="SPEC", help="go on with this model")
    flag("--max-steps", type=int, metavar="N", help="a new step limit")
    flags.code(parser)
    flags.keys_again(parser, "set", "tool")
    flags.watching(parser)
    flags.asking(parser)
    flags.paying(parser)
    flags.connecting(parser)


def _replay(parser: Parser) -> None:
    flags.stored_run(parser)
    flags.code(parser)
    flags.keys_again(parser, "set")


def _report(parser: Parser) -> None:
    parser.add_argument(
        "runs", nargs="*", metavar="RUN", help="runs to set side by side (default: the latest)"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="write the curves as PNG or SVG")


def _review(parser: Parser) -> None:
    flags.stored_run(parser)
    parser.add_argument("--episode", type=int, default=0, metavar="E", help="from 0 (default: 0)")


def _check(parser: Parser) -> None:
    flags.task(parser)
    parser.add_argument("--episodes", type=int, default=4, metavar="N", help="seeds to try (default: 4)")


def _export(parser: Parser) -> None:
    flags.stored_run(parser)
    summary = "steps as jsonl (the default) or csv, the viewer as one html file, or solved episodes as chat"
    parser.add_argument("--format", choices=["jsonl", "csv", "html", "chat"], help=summary)
    parser.add_argument(
        "-o", "--out", type=Path, metavar="FILE", help="write here; .csv and .html set the format"
    )


def _compare(parser: Parser) -> None:
    flag = parser.add_argument
    flag("a", metavar="A", help="the run to measure against")
    flag("b", metavar="B", help="the run that may be better; `latest` will do")
    flag("--fail-if-worse", action="store_true", help="exit with 1 if B is worse in the measure")
    flag(
        "--measure",
        default="success",
        help="success (the default), progress, repetition, steps, tokens or cost",
    )
    flag("--baseline-db", metavar="FILE", help="the store that A is in, if it is another")
    flag("--any-settings", action="store_true", help="compare although the task's settings differ")


def _view(parser: Parser) -> None:
    flags.stored_run(parser, "the run to open (default: the list)")
    flag = parser.add_argument
    flag("--port", type=int, metavar="N", help="default: 7575, or any that is free")
    flag(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="listen here; beyond loopback it takes --token"
    )
    flag("--token", action="store_true", help="ask for a token: $HEADWAY_VIEW_TOKEN, or a new one")
    flag("--user", metavar="NAME", help="show this user's chats")
    flag("--no-open", action="store_true", help="do not start a browser")


def _delete(parser: Parser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="the runs to remove")


def _list(parser: Parser) -> None:
    parser.add_argument(
        "kind", nargs="?", choices=["tasks", "agents", "providers", "tools"], help="only these"
    )


def _completion(parser: Parser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])
    parser.add_argument("--of", help=argparse.SUPPRESS)


_WITHOUT_OUTPUT_FLAGS = ("chat", "pickem", "completion")
_WITHOUT_STORE = ("list", "profile", "check")
_COMMANDS: dict[str, tuple[str, str, Any]] = {
    "run": ("playing.run", "Run agents on a task, and measure them.", _run),
    "ask": ("asking.ask", "Put one question to an agent with a persona and tools.", _ask),
    "play": ("playing.play", "Play a task yourself.", _play),
    "resume": ("playing.resume", "Go on with a run that stopped, paying for nothing twice.", _resume),
    "fork": ("playing.fork", "Go on from one step with another model, prompt or action.", _fork),
    "replay": ("playing.replay", "Run again from the record alone, and show the first difference.", _replay),
    "report": ("reading.report", "Show the figures of stored runs, and why episodes failed.", _report),
    "compare": ("comparing.compare", "Tell whether run B is better than run A.", _compare),
    "view": ("viewing.view", "Look through runs in a browser.", _view),
    "review": ("reviewing.review", "Set each move of a game beside the solver's.", _review),
    "export": ("exporting.export", "Write a run as JSON Lines, CSV, one page, or conversations.", _export),
    "runs": ("reading.runs", "List the stored runs.", lambda _: None),
    "delete": ("reading.delete", "Remove runs from the store.", _delete),
    "check": ("reviewing.check", "Test whether a task keeps the contract.", _check),
    "chat": ("chatting.chat", "Talk with a companion that remembers you.", app_flags.chat),
    "profile": (
        "chatting.profile",
        "Show, edit, undo or forget what the companion knows.",
        app_flags.profile,
    ),
    "pickem": ("", "Pick a week of NFL games, grade the picks, or backtest a predictor.", app_flags.pickem),
    "list": ("listing.list_names", "List the tasks, agents, model providers and tools.", _list),
    "doctor": ("doctor.doctor", "Say which extras, keys and devices are found.", lambda _: None),
    "completion": (
        "completion.completion",
        "Print the script that lets a shell complete commands.",
        _completion,
    ),
}
