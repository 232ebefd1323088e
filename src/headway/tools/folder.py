"""A file reader that cannot leave its folder."""

from collections.abc import Callable
from pathlib import Path

from headway.core.errors import UsageError
from headway.files.text import decode
from headway.tools.base import BadCall

_LARGEST_FILE = 16 << 20


def file_reader(folder: Path, most_characters: int) -> Callable[..., str]:
    root = folder.resolve()
    if not root.is_dir():
        raise UsageError(f"There is no folder {root} for the file reader.")

    def files(path: str, start: int = 0) -> str:
        """Read a text file or list a folder. The top folder is '.'.

        Args:
            start: The character to start from, in a long file.
        """
        try:
            text = _contents(root, path.strip().strip("\"'`"))[max(start, 0) :]
        except (OSError, ValueError, RuntimeError) as error:
            raise BadCall(
                f"Cannot read that: {getattr(error, 'strerror', None) or 'it is not a path'}."
            ) from None
        shown = max(most_characters - 60, 1)
        if len(text) <= most_characters:
            return text
        return f"{text[:shown]}\n(There is more, from start {max(start, 0) + shown}.)"

    return files


def _contents(root: Path, path: str) -> str:
    # Links are followed first, so that one which leads outside is refused like any other way out.
    target = (root / path).resolve()
    if not target.is_relative_to(root):
        raise BadCall("That is outside the folder.")
    if any(part.startswith(".") for part in target.relative_to(root).parts):
        raise BadCall("Hidden files are not shown.")  # They are where keys are kept.
    if target.is_dir():
        entries = (entry for entry in sorted(target.iterdir()) if not entry.name.startswith("."))
        return (
            "\n".join(entry.name + ("/" if entry.is_dir() else "") for entry in entries)
            or "(an empty folder)"
        )
    if not target.is_file():
        raise BadCall("There is no such file. Give '.' to list the folder.")
    if target.stat().st_size > _LARGEST_FILE:
        raise BadCall(f"That file is larger than {_LARGEST_FILE >> 20} MB.")
    text = decode(target.read_bytes())
    if text is None:
        raise BadCall("That is not a text file.")
    return text
