"""Groups of flags that several commands share."""

import argparse
from typing import Any

Parser = argparse.ArgumentParser


def output(parser: Parser, has_store: bool = True) -> None:
    if has_store:
        parser.add_argument(
            "--db", metavar="FILE", help="the store (default: $HEADWAY_DB or .headway/runs.db)"
        )
    parser.add_argument("--json", action="store_true", help="print only JSON, one line a result")


def task(parser: Parser) -> None:
    parser.add_argument(
        "task", metavar="TASK", help="a name from `headway list`, path/to/file.py:Name, or a suite.toml"
    )
    parser.add_argument(
        "--set", action="append", type=pair, metavar="KEY=VALUE", help="a setting of the task"
    )


def stored_run(parser: Parser, summary: str = "the run (default: the latest)") -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help=summary)


def code(parser: Parser) -> None:
    parser.add_argument("--task", metavar="NAME", help="where the run's task is now, if it has moved")
    parser.add_argument("--agent", metavar="NAME", help="where the run's agent is now, if it has moved")


def keys_again(parser: Parser, *names: str) -> None:
    flag = parser.add_argument_group("keys, which are not stored with a run").add_argument
    for name in names:
        summary = f"give again a --{name} that held a key"
        if name == "tool":
            flag("--tool", action="append", metavar="[NAME=]SOURCE", help=summary)
        else:
            flag(f"--{name}", action="append", type=pair, metavar="KEY=VALUE", help=summary)


def keys_of(args: argparse.Namespace) -> dict[str, Any]:
    """What `keys_again` took. --extra is among the options."""
    keys = {"set": dict(args.set or ()), "tool": getattr(args, "tool", None)}
    return {name: given for name, given in keys.items() if given}


def scoring(parser: Parser, seed: str = "which instances are played (default: 0)") -> None:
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


def tools(parser: Parser) -> None:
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


def watching(parser: Parser) -> None:
    parser.add_argument(
        "--concurrency", type=int, metavar="N", help="episodes at once (default: 8, or 4 if local)"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="print every step")
    parser.add_argument(
        "--traceback", action="store_true", help="print the traceback of an episode's exception"
    )


def spreading(parser: Parser) -> None:
    flag = parser.add_argument_group("more cores and machines (the extra `cluster`)").add_argument
    flag("--workers", type=int, metavar="N", help="play in this many processes here; 0 plays in this one")
    flag("--cluster", metavar="ADDRESS", help="play on the workers of this Dask scheduler")


def asking(parser: Parser) -> None:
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
        type=pair,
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


def paying(parser: Parser) -> None:
    flag = parser.add_argument_group("money (each limit is for one run, across its resumes)").add_argument
    flag("--budget", type=float, metavar="USD", help="pause the run when this much is spent")
    flag("--max-tokens-total", type=int, metavar="N", help="pause the run when this many tokens are spent")
    flag(
        "--price",
        action="append",
        type=price,
        metavar="[MODEL=]IN,OUT[,CACHED]",
        help="dollars for a million tokens",
    )
    flag(
        "--cache", action="store_true", default=None, help="reuse the replies of other runs made with --cache"
    )


def connecting(parser: Parser) -> None:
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


def pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        # Anything but a short name may be a key that was given without one.
        shown = f", not {text!r}" if len(text) < 16 and text.replace("_", "").isalpha() else ""
        raise argparse.ArgumentTypeError(f"write KEY=VALUE{shown}")
    return key.strip(), value


def price(text: str) -> tuple[str, tuple[float, ...]]:
    model, _, rates = text.rpartition("=")
    try:
        return model.strip(), tuple(float(part.strip("$ ")) for part in rates.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"write two numbers, such as 2.5,10, not {text!r}") from None


def episode_or_changed(text: str) -> int | None:
    if text != "changed" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"write an episode's number or `changed`, not {text!r}")
    return None if text == "changed" else int(text)
