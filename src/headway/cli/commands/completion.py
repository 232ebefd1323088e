"""`headway completion`. The shell's script only asks the command, so it never goes out of date."""

from __future__ import annotations

import os
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

import argcomplete

from headway.cli.parser import make_parser
from headway.plugins.registry import registered


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])


def main(args: Namespace) -> int:
    print(argcomplete.shellcode(["headway"], shell=args.shell))
    return 0


def answer_shell() -> None:
    """Give the shell's script its offers, and end the process."""
    parser = make_parser(os.environ["COMP_LINE"].split()[1:2])
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=_Values())


class _Values(argcomplete.FilesCompleter):
    def __call__(self, prefix: str, **asked: Any) -> list[str]:
        names = [name for name in _names_for(asked["action"]) if name.startswith(prefix)]
        return names or list(super().__call__(prefix, **asked))


def _names_for(action: Action) -> Iterable[str]:
    if action.dest == "model":
        return [f"{provider}/" for provider in registered("provider")]
    if action.dest in ("task", "agent", "tool"):
        return registered(action.dest)
    return action.metavar.split("|") if isinstance(action.metavar, str) and "|" in action.metavar else ()
