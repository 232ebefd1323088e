"""Keep stored data from the machine's other users, and out of git."""

import stat
from contextlib import suppress
from pathlib import Path

# In a project, only a folder of this name is Headway's. Any other is the user's, and is left as it is.
OWN_FOLDER = ".headway"
_OTHERS = 0o077


def make_folder(folder: Path) -> None:
    """Make the folder for a store, or for what is kept beside one."""
    if folder.name == OWN_FOLDER:
        make_private_folder(folder)
    else:
        folder.mkdir(parents=True, exist_ok=True)


def make_private_folder(folder: Path) -> None:
    """Make a folder that is its owner's alone and ignores itself. Tighten what an old one holds."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    ignore_in_git(folder)
    _tighten(folder.resolve())
    _tighten_within(folder)


def ignore_in_git(folder: Path) -> None:
    rules = folder / ".gitignore"
    with suppress(PermissionError):
        create_private(rules)
        if not rules.stat().st_size:
            rules.write_text("*\n")


def create_private(file: Path) -> None:
    """Create an empty file if there is none. SQLite gives a database's -wal and -shm files its mode."""
    # Closing a file that exists would drop the locks that SQLite holds on it in this process.
    with suppress(FileExistsError):
        file.touch(0o600, exist_ok=False)


def _tighten_within(folder: Path) -> None:
    for path in folder.iterdir():
        if _tighten(path) and path.is_dir():
            _tighten_within(path)


def _tighten(path: Path) -> bool:
    # It may have gone since it was listed, or be another user's, or be on a disk that has no permissions.
    with suppress(OSError):
        mode = path.lstat().st_mode
        if mode & _OTHERS and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_OTHERS)
            return True
    return False
