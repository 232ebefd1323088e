"""`headway list`"""

from argparse import ArgumentParser, Namespace
from typing import Any

from rich.padding import Padding
from rich.table import Table

from headway.cli import flags
from headway.cli.display.output import console, print_json
from headway.core.errors import HeadwayError
from headway.core.text import printable
from headway.plugins import registry
from headway.plugins.arguments import named_parameters

_KINDS: dict[str, registry.Kind] = {
    "tasks": "task",
    "agents": "agent",
    "providers": "provider",
    "tools": "tool",
}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=list(_KINDS), help="only these")
    flags.output(parser, has_store=False)


def main(args: Namespace) -> int:
    for heading, kind in _KINDS.items():
        if args.kind in (None, heading):
            entries = [_entry(kind, name) for name in registry.registered(kind)]
            if args.json:
                for entry in entries:
                    print_json(entry)
            else:
                _print(heading, entries)
    return 0


def _entry(kind: registry.Kind, name: str) -> dict[str, Any]:
    try:
        target = registry.load(kind, name)
    except HeadwayError as error:  # One broken plugin must not hide the others.
        return {"kind": kind, "name": name, "summary": str(error), "settings": []}
    settings = list(named_parameters(target)) if kind == "task" else []
    return {"kind": kind, "name": name, "summary": registry.summary_of(target), "settings": settings}


def _print(heading: str, entries: list[dict[str, Any]]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", min_width=16, no_wrap=True)
    for entry in entries:
        settings = f" Settings: {', '.join(entry['settings'])}." if entry["settings"] else ""
        table.add_row(entry["name"], printable(entry["summary"] + settings))
    console().print(heading.capitalize(), style="bold")
    console().print(Padding(table, (0, 0, 1, 2), expand=False))
