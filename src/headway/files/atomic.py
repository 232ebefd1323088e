"""Replace a file so that a crash leaves the old one or the new, and never a part."""

import os
from pathlib import Path


def write_atomically(path: Path, data: str | bytes) -> None:
    """Two writers of one path must take turns, or accept that either may win."""
    target = path.resolve()  # A link stays a link.
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
