"""`headway doctor`: what this installation can do. It asks no server, and shows no key."""

from __future__ import annotations

import platform
import re
import sqlite3
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import PackageNotFoundError, requires, version
from typing import NamedTuple

from rich.text import Text

from headway.cli import flags
from headway.cli.display.output import console, print_json
from headway.cli.display.tables import plain_table
from headway.core.errors import HeadwayError
from headway.core.text import count, printable
from headway.core.version import VERSION
from headway.models.keys import find_key
from headway.models.local.engine import thread_count
from headway.plugins.apps import installed_apps
from headway.runner.background import wait_for
from headway.sandbox import containers
from headway.sandbox.base import Spec
from headway.sandbox.episode import EpisodeSandbox, why_it_failed
from headway.sandbox.kinds import CONTAINERS, INSTALL, check_installed
from headway.store.runs import Store
from headway.store.schema import store_path
from headway.wire.quirks import PROVIDERS

_FOR_DEVELOPERS = ("test", "lint")


class Finding(NamedTuple):
    kind: str
    name: str
    found: bool
    detail: str


def add_flags(parser: ArgumentParser) -> None:
    flags.output(parser)


def main(args: Namespace) -> int:
    findings = [*_basics(args.db), *_extras(), *_keys(), *_sandboxes(), *_devices()]
    if args.json:
        for finding in findings:
            print_json(finding._asdict())
        return 0
    table, previous = plain_table("", "", "found", ""), None
    for kind, name, found, detail in findings:
        mark = Text("yes", "green") if found else Text("no", "yellow")
        table.add_row("" if kind == previous else kind, name, mark, Text(printable(detail), "dim"))
        previous = kind
    console().print(table)
    return 0


def _basics(db: str | None) -> Iterator[Finding]:
    yield Finding("base", "headway", True, f"{VERSION} on Python {platform.python_version()}")
    with closing(sqlite3.connect(":memory:")) as probe:
        searches = ("ENABLE_FTS5",) in probe.execute("PRAGMA compile_options")
    lack = "" if searches else ", without the FTS5 that memory needs"
    yield Finding("base", "sqlite", searches, sqlite3.sqlite_version + lack)
    try:
        with Store(db, read_only=True) as store:
            yield Finding("base", "store", True, f"{count(len(store.runs()), 'run')} in {store_path(db)}")
    except HeadwayError as error:
        yield Finding("base", "store", False, str(error))


def _extras() -> Iterator[Finding]:
    missing: dict[str, list[str]] = {}
    for line in requires("headway") or ():
        wanted = re.match(r"([\w.-]+).*extra == .([\w-]+).", line)
        if wanted and wanted[2] not in _FOR_DEVELOPERS:
            lacking = missing.setdefault(wanted[2], [])
            if not _is_installed(wanted[1]):
                lacking.append(wanted[1])
    for extra, lacking in missing.items():
        yield Finding("extra", extra, not lacking, f'pip install ".[{extra}]"' if lacking else "")


def _is_installed(package: str) -> bool:
    try:
        return bool(version(package))
    except PackageNotFoundError:
        return False


def _keys() -> Iterator[Finding]:
    for provider, quirks in PROVIDERS.items():
        if quirks.needs_key and quirks.key_variables:
            try:
                yield Finding("key", provider, bool(find_key(quirks.key_variables)), quirks.key_variables[0])
            except HeadwayError as error:
                yield Finding("key", provider, False, str(error))


def _sandboxes() -> Iterator[Finding]:
    for kind in INSTALL:
        problem = wait_for(problem_of(kind))
        yield Finding("sandbox", kind, not problem, problem or "it started and ran a command")


def _devices() -> Iterator[Finding]:
    yield Finding("device", "processor", True, f"{count(thread_count(), 'thread')} for a local model")
    for app in installed_apps().values():
        yield from (Finding("device", *device) for device in app.devices())


async def problem_of(kind: str) -> str | None:
    sandbox, image = EpisodeSandbox(kind, Spec()), containers.DEFAULT_IMAGE
    try:
        check_installed(kind)
        if kind in CONTAINERS:
            await containers.leftovers(kind)
            if not await containers.has_image(kind, image):
                return f"It answers, but has no image to try: {kind} pull {image}"
        result = await sandbox.run_async("python3 -c pass", timeout=60)
    except HeadwayError as error:
        return str(error)
    finally:
        await sandbox.close()
    return None if result.ok else f"It starts, but cannot run Python: {why_it_failed(result)}"
