"""`headway profile`"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from datetime import date
from itertools import groupby

from headway.apps.chat.facts import facts_of, shown
from headway.apps.chat.history import Change, History
from headway.apps.chat.home import Home
from headway.apps.chat.profile import Profile
from headway.apps.chat.service import profile_action
from headway.apps.chat.timeline import describe_change, timeline
from headway.cli import flags
from headway.cli.display.output import print_json, say
from headway.core.errors import UsageError, unknown_name
from headway.core.text import count, excerpt

_ARGUMENTS = {
    "show": "",
    "path": "",
    "edit": "",
    "history": "[KEY]",
    "timeline": "",
    "undo": "[NUMBER]",
    "set": "KEY VALUE",
    "add": "KEY VALUE",
    "remove": "KEY [VALUE]",
    "forget": "KEY [VALUE]",
}


def add_flags(parser: ArgumentParser) -> None:
    actions = (
        "show (the default), edit, set KEY VALUE, add KEY VALUE, remove KEY [VALUE], history [KEY], "
        "timeline, undo [NUMBER], forget KEY [VALUE], or path"
    )
    parser.add_argument("action", nargs="?", default="show", metavar="ACTION", help=actions)
    parser.add_argument("words", nargs="*", metavar="WORD", help="what the action takes")
    parser.add_argument("--user", metavar="NAME", help="each user has their own files (default: default)")
    flags.output(parser, has_store=False)


def main(args: Namespace) -> int:
    os.umask(0o077)
    if args.action not in _ARGUMENTS:
        raise unknown_name("action", args.action, _ARGUMENTS)
    wanted = _ARGUMENTS[args.action].split()
    if not sum(not one.startswith("[") for one in wanted) <= len(args.words) <= len(wanted):
        usage = " ".join([args.action, *wanted])
        raise UsageError(f"Write: headway profile {usage}. Put quotes around a value with spaces.")
    home = Home(args.user)
    if args.action == "path":
        say(str(home.folder), to=sys.stdout)
    elif args.action in ("forget", "undo", "remove", "history", "timeline") and not home.folder.exists():
        raise UsageError(f"There is no user {home.user}. Start with `headway chat`, or give --user.")
    elif args.action == "forget":
        _forget(History(home), args)
    elif args.action == "timeline":
        _print_timeline(History(home), args)
    elif args.action in ("show", "edit"):
        _show(home, args)
    else:
        _print_changes(profile_action(History(home), args.action, *args.words), args)
    return 0


def _show(home: Home, args: Namespace) -> None:
    if args.action == "edit":
        if not home.profile.exists():
            Profile(History(home)).read()
        editor = (
            os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
        )
        try:
            subprocess.run([*shlex.split(editor), str(home.profile)], check=False)
        except (OSError, ValueError):
            raise UsageError(
                f"Cannot start the editor {editor}. Set EDITOR, or open {home.profile}"
            ) from None
    facts = Profile(History(home)).read() if home.folder.exists() else {}
    if args.json:
        print_json(facts)
    elif not facts:
        say(f"Nothing is known about {home.user} yet. Start with `headway chat`.")
    for label, own in groupby([] if args.json else facts_of(facts), lambda fact: fact.label):
        say(f"{label}: {shown([fact.value for fact in own])}", to=sys.stdout)


def _print_timeline(history: History, args: Namespace) -> None:
    Profile(history).read()
    for fact, since, until, ending in sorted(timeline(history.changes()), key=lambda span: span.since):
        if args.json:
            print_json(fact._asdict() | {"since": since, "until": until, "ending": ending or None})
        else:
            end, why = (date.fromtimestamp(until), f'  "{excerpt(ending, 80)}"') if until else ("now", "")
            say(f"{date.fromtimestamp(since)} to {end!s:10}  {fact}{why}", to=sys.stdout)


def _print_changes(changes: list[Change], args: Namespace) -> None:
    for change in changes:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(change.time))
        if args.json:
            print_json({name: getattr(change, name) for name in ("id", "time", "key", "old", "new", "words")})
        else:
            say(
                f"{change.id:>3}  {when}  {describe_change(change)}  {excerpt(change.words, 80)}",
                to=sys.stdout,
            )
    if not changes:
        say("There are no changes.")


def _forget(history: History, args: Namespace) -> None:
    from headway.apps.chat.forgetting import find_target, forget

    target = find_target(history, *args.words)
    gone, key = forget(history, target), target.facts[0].label
    if args.json:
        print_json({"key": key, "turns": gone.turns, "still_in": gone.still_in})
    else:
        say(f"Forgot {key}, and {count(gone.turns, 'turn')} that it came from.", to=sys.stdout)
    if gone.still_in:
        say(f"The same words are also under {', '.join(gone.still_in)}. Forget that too to be rid of them.")
