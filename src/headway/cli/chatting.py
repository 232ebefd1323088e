"""The commands `chat` and `profile`."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import time
from argparse import Namespace
from pathlib import Path

from headway.analysis.results import load
from headway.apps.chat.channel import Channel, Terminal
from headway.apps.chat.facts import Edit, edited, gist, key_meant, shown, values_of
from headway.apps.chat.history import Change, History
from headway.apps.chat.home import Home
from headway.apps.chat.profile import BY_HAND, Profile
from headway.apps.chat.session import Remarks, describe_change
from headway.apps.chat.settings import TEMPLATE, read_settings
from headway.cli.options import options_of
from headway.cli.output import count, print_json, say
from headway.core.errors import UsageError, unknown_name
from headway.core.text import excerpt, printable
from headway.files.atomic import write_atomically
from headway.runner.background import wait_for
from headway.runner.batch import STOPPING
from headway.runner.scheduler import RunListener

_ARGUMENTS = {
    "show": "",
    "path": "",
    "edit": "",
    "history": "[KEY]",
    "undo": "[NUMBER]",
    "set": "KEY VALUE",
    "add": "KEY VALUE",
    "remove": "KEY [VALUE]",
    "forget": "KEY [VALUE]",
}


class _Screen(RunListener):
    """Keeps a remark off the line that is being written."""

    def __init__(self) -> None:
        self._open_line = ""

    def show(self, piece: str) -> None:
        print(printable(piece), end="", flush=True)
        self._open_line = (self._open_line + piece).rpartition("\n")[2]

    def notice(self, text: str) -> None:
        again = self._open_line if self._open_line.endswith(": ") else ""
        self.show("\n" * bool(self._open_line))
        if text != STOPPING:
            say(text)
            self.show(again)
        elif again != "You: ":  # Otherwise only the user was being waited for.
            say(text)

    def waiting(self, text: str, seconds: float) -> None:
        if seconds >= 5:
            self.notice(text)


def chat(args: Namespace) -> int:
    from headway.apps.chat.service import Chat

    os.umask(0o077)
    words = {word.lower() for word in args.words}
    for word in words - {"novoice", "debug"}:
        raise unknown_name("word", word, ["novoice", "debug"])
    home = Home(args.user)
    if args.source:
        return _move_in(Path(args.source), home)
    history, screen = History(home), _Screen()
    if not args.config and not home.settings.exists():
        write_atomically(home.settings, TEMPLATE)
    settings = read_settings(Path(args.config or home.settings))
    channel: Channel
    channel = terminal = Terminal(screen.show, sys.stdin.isatty() and sys.stdout.isatty())
    if not (args.no_voice or "novoice" in words):
        from headway.apps.chat.voice.channel import Spoken

        channel = Spoken(terminal, settings, screen.notice, args.listen_to or (), args.speak_to)
    elif args.listen_to or args.speak_to:
        raise UsageError("--listen-to and --speak-to need the voice. Leave out --no-voice.")
    remarks = Remarks(screen.notice, screen.notice if args.debug or "debug" in words else None)
    talk = Chat(history, settings, channel, remarks, args.model, options_of(args))
    wait_for(talk.run(screen), talk.batch.interrupt)
    run = load(talk.batch.runs[0], db=home.runs)
    for problem in run.problems:
        screen.notice(f"headway: {problem}")
    return int(run.status != "finished")


def profile(args: Namespace) -> int:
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
    elif args.action in ("forget", "undo", "remove", "history") and not home.folder.exists():
        raise UsageError(f"There is no user {home.user}. Start with `headway chat`, or give --user.")
    elif args.action == "forget":
        _forget(History(home), args)
    elif args.action in ("show", "edit"):
        _show(home, args)
    else:
        _print_changes(_changes(History(home), args.action, *args.words), args)
    return 0


def _move_in(source: Path, home: Home) -> int:
    from headway.apps.chat.importing import move_in

    moved = move_in(source, home)
    for heading, lines in (("Took:", moved.took), ("Left:", moved.left)):
        say("\n  ".join([heading, *(lines or ["nothing"])]), to=sys.stdout)
    say(f"It is all in {home.folder}. Start with `headway chat`.", to=sys.stdout)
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
    for key, value in {} if args.json else facts.items():
        say(f"{key}: {shown(value)}", to=sys.stdout)


def _changes(
    history: History, action: str, first: str | None = None, value: str | None = None
) -> list[Change]:
    profile = Profile(history)
    facts = profile.read()
    if action == "history":
        log = history.changes()
        return [one for one in log if first is None or one.key == key_meant(first, {one.key: None})]
    if action == "undo":
        if first is not None and not first.isdecimal():
            raise UsageError(f"Write the number of a change, not {first!r}. See `headway profile history`.")
        return profile.undo(None if first is None else int(first))
    key = key_meant((first or "").strip(), facts)
    if not key or value == "":
        raise UsageError("A key and a value cannot be empty. To take one out: headway profile remove KEY")
    if action != "remove":
        edit = Edit("set" if action == "set" else "add", key, _typed(value or ""))
        return profile.change(lambda now: edited(now, [edit]), BY_HAND)
    if key not in facts:
        raise unknown_name("key", key, facts)
    held = [one for one in values_of(facts[key]) if value is None or gist(one) == gist(value)]
    if not held:
        raise UsageError(f"{key} does not hold {value!r}. It holds: {shown(facts[key])}.")
    return profile.change(lambda now: edited(now, [Edit("drop", key, one) for one in held]), BY_HAND)


def _typed(value: str) -> object:
    """A number or a list is kept as one, if nothing is lost by that."""
    try:
        parsed = json.loads(value)
    except (ValueError, RecursionError):
        return value
    return parsed if isinstance(parsed, list) or (type(parsed) is int and str(parsed) == value) else value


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
    from headway.apps.chat.forgetting import forget

    gone = forget(history, *args.words)
    if args.json:
        print_json({"key": gone.key, "turns": gone.turns, "still_in": gone.still_in})
    else:
        say(f"Forgot {gone.key}, and {count(gone.turns, 'turn')} that it came from.", to=sys.stdout)
    if gone.still_in:
        say(f"The same words are also under {', '.join(gone.still_in)}. Forget that too to be rid of them.")
