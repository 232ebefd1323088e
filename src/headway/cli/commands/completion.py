"""`headway completion`. The shell's script only asks the command, so it never goes out of date."""

from __future__ import annotations

import argparse
import re
from argparse import ArgumentParser
from collections.abc import Iterable

from headway.cli.parser import make_parser

# With nothing to offer, each shell falls back on file names.
_SCRIPTS = {
    "bash": """_headway() {
    COMPREPLY=($(headway completion bash --of "${COMP_LINE:0:COMP_POINT}" 2>/dev/null))
}
complete -o default -F _headway headway""",
    "zsh": """_headway() {
    local -a offers=($(headway completion zsh --of "${(j: :)words[1,CURRENT]}" 2>/dev/null))
    (( $#offers )) && compadd -a offers || _files
}
compdef _headway headway""",
    "fish": """function _headway
    headway completion fish --of (commandline -cp) 2>/dev/null
end
complete -c headway -f -n 'count (_headway) >/dev/null' -a '(_headway)'""",
}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])
    parser.add_argument("--of", help=argparse.SUPPRESS)


def main(args: argparse.Namespace) -> int:
    if args.of is None:
        print(_SCRIPTS[args.shell])
        return 0
    *before, begun = re.split(r"\s+", args.of.lstrip())
    lead = ""
    if joined := re.fullmatch(r"(--[\w-]+)=(.*)", begun):
        before, begun = [*before, joined[1]], joined[2]
        lead = "" if args.shell == "bash" else f"{joined[1]}="  # Only bash begins a new word at the sign.
    for offer in _offers(before[1:], begun):
        if offer.startswith(begun) and re.fullmatch(r"[\w./-]+", offer):
            print(lead + offer)
    return 0


def _offers(before: list[str], begun: str) -> Iterable[str]:
    parser = make_parser(before[:1])
    while before and before[0] in (commands := _commands(parser)):
        parser, before = commands[before[0]], before[1:]
    flags = parser._option_string_actions
    if before and (flag := flags.get(before[-1])) and flag.nargs != 0:
        return _values(flag)
    if begun.startswith("-"):
        return [name for name, flag in flags.items() if flag.help != argparse.SUPPRESS]
    values = [value for action in parser._actions if not action.option_strings for value in _values(action)]
    return () if set(before) & set(values) else values


def _commands(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    return next((one.choices for one in parser._actions if isinstance(one.choices, dict)), {})


def _values(action: argparse.Action) -> Iterable[str]:
    from headway.plugins.registry import registered

    if action.choices:
        return action.choices
    if action.dest == "model":
        return [f"{provider}/" for provider in registered("provider")]
    if action.dest in ("task", "agent", "tool"):
        return registered(action.dest)
    return action.metavar.split("|") if isinstance(action.metavar, str) and "|" in action.metavar else ()
