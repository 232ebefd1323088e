"""Where one user's files are."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headway.core.errors import UsageError
from headway.sandbox.owners import PREFIX, is_left_over, new_name
from headway.store.privacy import make_private_folder

DEFAULT_USER = "default"


class Home:
    def __init__(self, user: str | None = None, elsewhere: Path | None = None) -> None:
        self.user = (DEFAULT_USER if user is None else user).casefold()
        if not re.fullmatch(r"\w[\w.@-]{0,39}", self.user):
            raise UsageError(f"A user's name is 1 to 40 letters, digits, dots and dashes, not {user!r:.60}.")
        shared = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        root = Path(os.environ.get("HEADWAY_HOME") or shared / "headway").expanduser().resolve()
        self.folder = folder = elsewhere or root / "chat" / self.user
        self.is_temporary = elsewhere is not None
        self.settings = folder / "chat.toml"
        self.profile = folder / "profile.json"
        self.history = folder / "history.db"
        self.runs = folder / "runs.db"
        self.transcripts = folder / "transcripts"

    def create(self) -> Home:
        make_private_folder(self.folder)
        self.transcripts.mkdir(mode=0o700, exist_ok=True)
        return self

    def index(self, embedder: str | None) -> Path:
        """An index refuses any embedder but its own, so each has a file. All can be rebuilt."""
        return self.folder / f"index-{re.sub(r'[^A-Za-z0-9]+', '-', embedder or 'words')}.db"

    def indexes(self) -> list[Path]:
        return sorted(self.folder.glob("index-*.db"))


@contextmanager
def temporary_copy(home: Home) -> Iterator[Home]:
    """What a chat reads, in a folder that goes with the chat, or after a SIGKILL with the next such one."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*-chat"):
        if is_left_over(folder.name):
            shutil.rmtree(folder, ignore_errors=True)
    copy = Home(home.user, Path(tempfile.gettempdir(), f"{new_name()}-chat")).create()
    try:
        for file in (
            one for name in ("profile.json", "history.db*", "index-*") for one in home.folder.glob(name)
        ):
            shutil.copy(file, copy.folder)
        yield copy
    finally:
        shutil.rmtree(copy.folder)
