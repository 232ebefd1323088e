"""Where one user's files are."""

from __future__ import annotations

import os
import re
from pathlib import Path

from headway.core.errors import UsageError

DEFAULT_USER = "default"


class Home:
    def __init__(self, user: str | None = None) -> None:
        self.user = (DEFAULT_USER if user is None else user).casefold()
        if not re.fullmatch(r"\w[\w.@-]{0,39}", self.user):
            raise UsageError(f"A user's name is 1 to 40 letters, digits, dots and dashes, not {user!r:.60}.")
        shared = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        root = Path(os.environ.get("HEADWAY_HOME") or shared / "headway").expanduser().resolve()
        self.folder = folder = root / "chat" / self.user
        self.settings = folder / "chat.toml"
        self.profile = folder / "profile.json"
        self.history = folder / "history.db"
        self.runs = folder / "runs.db"
        self.transcripts = folder / "transcripts"

    def create(self) -> Home:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        self.transcripts.mkdir(mode=0o700, exist_ok=True)
        return self

    def index(self, embedder: str | None) -> Path:
        """An index refuses any embedder but its own, so each has a file. All can be rebuilt."""
        return self.folder / f"index-{re.sub(r'[^A-Za-z0-9]+', '-', embedder or 'words')}.db"

    def indexes(self) -> list[Path]:
        return sorted(self.folder.glob("index-*.db"))
