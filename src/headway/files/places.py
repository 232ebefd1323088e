"""Where Headway keeps what can be fetched or made again."""

import os
from pathlib import Path


def cache_folder(kind: str) -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("HEADWAY_CACHE") or shared / "headway") / kind
