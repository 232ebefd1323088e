"""The commands and their flags. Nothing heavy is imported here, so that help is instant."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from headway import __version__
from headway.core.errors import UsageError, unknown_name

Parser = argparse.ArgumentParser


class _Parser(Parser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    parser = _Parser(prog="headway", description="Run LLM agents, and see whether they make headway.")
    parser.add_argument("--version", action="version", version=f"headway {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True, parser_class=_Parser)
    for name, (handler, summary, add_flags) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(handler=handler)
        add_flags(command)
        if name != "list":
            command.add_argument(
                "--db", metavar="FILE", help="the store (default: $HEADWAY_DB or .headway/runs.db)"
            )
        command.add_argument("--json", action="store_true", help="print only JSON, one line a result")
    if not words[0].startswith("-") and words[0] not in _COMMANDS:
        raise unknown_name("command", words[0], _COMMANDS)
    args, unknown = parser.parse_known_args(words)
    if unknown:
        import difflib

        # Only the flag is echoed: its value may be a key.
        flag, command = unknown[0].partition("=")[0], commands.choices[words[0]]
        nearest = difflib.get_close_matches(flag, list(command._option_string_actions), n=1)
        command.error(f"unknown argument {flag}" + (f". The nearest is {nearest[0]}" if nearest else ""))
    return args


def _run(parser: Parser) -> None:
    _task(parser)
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
    flag(
        "--watch",
        action="store_true",
        help="show one episode at a time as it is played, with the world's map",
    )
    _scoring(parser)
    _tools(parser)
    _watching(parser)
    _asking(parser)
    _paying(parser)
    _connecting(parser)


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
    _tools(parser)
    _asking(parser)
    _paying(parser)
    _connecting(parser)


def _play(parser: Parser) -> None:
    _task(parser)
    parser.add_argument("--episodes", type=int, metavar="N", default=1, help="games to play (default: 1)")
    _scoring(parser, seed="which instances to play (default: new ones each time)")
    _tools(parser)


def _resume(parser: Parser) -> None:
    _stored_run(parser, "the run (default: what the latest command left unfinished)")
    parser.add_argument(
        "--restart",
        action="append",
        metavar="E",
        type=_episode_or_changed,
        help="play episode E again from its start; `changed` means each that no longer matches its journal",
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="do not print a question's steps")
    _code(parser)
    _watching(parser)
    _paying(parser)
    _connecting(parser)


def _fork(parser: Parser) -> None:
    _stored_run(parser)
    flag = parser.add_argument
    flag("--episode", type=int, metavar="E", required=True, help="the episode, from 0")
    flag("--step", type=int, metavar="N", required=True, help="the first step to decide anew, from 1")
    flag("--action", metavar="TEXT", help="take this action at that step")
    flag("--model", metavar="SPEC", help="go on with this model")
    flag("--max-steps", type=int, metavar="N", help="a new step limit")
    _code(parser)
    _watching(parser)
    _asking(parser)
    _paying(parser)
    _connecting(parser)


def _replay(parser: Parser) -> None:
    _stored_run(parser)
    _code(parser)


def _report(parser: Parser) -> None:
    parser.add_argument(
        "runs", nargs="*", metavar="RUN", help="runs to set side by side (default: the latest)"
    )


def _export(parser: Parser) -> None:
    _stored_run(parser)
    parser.add_argument("--format", choices=["jsonl"], default="jsonl", help="one JSON line a step")


def _delete(parser: Parser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="the runs to remove")


def _list(parser: Parser) -> None:
    parser.add_argument(
        "kind", nargs="?", choices=["tasks", "agents", "providers", "tools"], help="only these"
    )


def _task(parser: Parser) -> None:
    parser.add_argument("task", metavar="TASK", help="a name from `headway list`, or path/to/file.py:Name")
    parser.add_argument(
        "--set", action="append", type=_pair, metavar="KEY=VALUE", help="a setting of the task"
    )


def _stored_run(parser: Parser, summary: str = "the run (default: the latest)") -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help=summary)


def _code(parser: Parser) -> None:
    parser.add_argument("--task", metavar="NAME", help="where the run's task is now, if it has moved")
    parser.add_argument("--agent", metavar="NAME", help="where the run's agent is now, if it has moved")


def _scoring(parser: Parser, seed: str = "which instances are played (default: 0)") -> None:
    flag = parser.add_argument
    flag("--seed", type=int, metavar="N", help=seed)
    flag("--max-steps", type=int, metavar="N", help="the step limit (default: the task's)")
    flag("--guard", metavar="off|warn|block", help="what to do when the agent is stuck (default: off)")
    flag(
        "--theta",
        type=float,
        metavar="X",
        help="how alike two actions must be to count as a repeat (default: 1)",
    )


def _tools(parser: Parser) -> None:
    flag = parser.add_argument_group("tools").add_argument
    sources = "a script, agent.toml, file.py:function, calculator, files:FOLDER, or mcp: and a command or URL"
    flag("--tool", action="append", metavar="[NAME=]SOURCE", help=sources)
    flag("--native", action="store_true", default=None, help="a persona uses native tool calls, not keywords")
    flag("--approve", action="append", metavar="NAME", help="ask before each call of this tool")
    flag(
        "--safe-to-repeat",
        action="append",
        metavar="NAME",
        help="a resume may run this tool's cut-off call again",
    )
    flag("--tool-timeout", type=float, metavar="SECONDS", help="stop a tool after this long (default: 30)")
    flag(
        "--tool-max-output", type=int, metavar="N", help="characters kept of a tool's output (default: 8000)"
    )


def _watching(parser: Parser) -> None:
    parser.add_argument(
        "--concurrency", type=int, metavar="N", help="episodes at once (default: 8, or 4 if local)"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="print every step")
    parser.add_argument(
        "--traceback", action="store_true", help="print the traceback of an episode's exception"
    )


def _asking(parser: Parser) -> None:
    flag = parser.add_argument_group("what the model is asked").add_argument
    flag("--system-prompt", dest="prompt_file", metavar="FILE", help="replace the agent's system prompt")
    flag("--temperature", type=float, metavar="X", help="sampling temperature")
    flag("--top-p", type=float, metavar="X", help="nucleus sampling")
    flag("--max-tokens", type=int, metavar="N", help="the longest reply")
    flag("--stop", action="append", metavar="TEXT", help="end a reply at this text")
    flag("--reasoning", metavar="EFFORT", help="none, minimal, low, medium, high, xhigh or max")
    flag(
        "--extra",
        action="append",
        type=_pair,
        metavar="KEY=JSON",
        help="another field for the request's body",
    )
    flag("--no-constrain", dest="constrain", action="store_false", default=None, help="send no grammar")
    flag(
        "--max-tokens-episode",
        type=int,
        metavar="N",
        help="end an episode as out_of_budget at this many tokens",
    )


def _paying(parser: Parser) -> None:
    flag = parser.add_argument_group("money (each limit is for one run, across its resumes)").add_argument
    flag("--budget", type=float, metavar="USD", help="pause the run when this much is spent")
    flag("--max-tokens-total", type=int, metavar="N", help="pause the run when this many tokens are spent")
    flag("--price", type=_price, metavar="IN,OUT[,CACHED]", help="dollars for a million tokens")
    flag(
        "--cache", action="store_true", default=None, help="reuse the replies of other runs made with --cache"
    )


def _connecting(parser: Parser) -> None:
    flag = parser.add_argument_group("how the model is reached").add_argument
    flag("--base-url", metavar="URL", help="another server; the provider's key is not sent there")
    flag("--api-key-env", metavar="NAME", help="send the key that is in this variable")
    flag("--stream", action="store_true", default=None, help="stream the replies")
    flag(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="give up on one attempt after this long (default: 600)",
    )
    flag("--retries", type=int, metavar="N", help="retries of one call (default: 12)")
    flag("--rpm", type=float, metavar="N", help="at most this many requests a minute")
    flag("--context-tokens", type=int, metavar="N", help="the size of the model's context")


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise argparse.ArgumentTypeError(f"write KEY=VALUE, not {text!r}")
    return key.strip(), value


def _price(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(part.strip("$ ")) for part in text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"write two numbers, such as 2.5,10, not {text!r}") from None


def _episode_or_changed(text: str) -> int | None:
    if text != "changed" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"write an episode's number or `changed`, not {text!r}")
    return None if text == "changed" else int(text)


_COMMANDS: dict[str, tuple[str, str, Any]] = {
    "run": ("playing.run", "Run agents on a task, and measure them.", _run),
    "ask": ("asking.ask", "Put one question to an agent with a persona and tools.", _ask),
    "play": ("playing.play", "Play a task yourself.", _play),
    "resume": ("playing.resume", "Go on with a run that stopped, paying for nothing twice.", _resume),
    "fork": ("playing.fork", "Go on from one step with another model, prompt or action.", _fork),
    "replay": ("playing.replay", "Run again from the record alone, and show the first difference.", _replay),
    "report": ("reading.report", "Show the figures of stored runs.", _report),
    "export": ("reading.export", "Print every step of a run.", _export),
    "runs": ("reading.runs", "List the stored runs.", lambda _: None),
    "delete": ("reading.delete", "Remove runs from the store.", _delete),
    "list": ("listing.list_names", "List the tasks, agents, model providers and tools.", _list),
}
