"""What a case brings to its sandbox: the columns `files`, `setup` and `test_files`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import excerpt
from headway.sandbox.episode import EpisodeSandbox, why_it_failed
from headway.sandbox.files import FileTree, paths_in, read_file
from headway.tasks.qa.cases import text_in

_PRIVATE = re.compile(r"(?:^|/)(?:\.env(?:\.[^/]*)?$|\.headway/)")
_HOW = 'Give names of files or folders with ; between them, or a JSON object such as {"app.py": "its text"}.'


def check_case(row: Mapping[str, Any], cases: Path) -> None:
    text_in(dict(row), "setup")
    _files_and_tests(row, cases)


async def set_up(sandbox: EpisodeSandbox, row: Mapping[str, Any], cases: Path) -> None:
    files, sandbox.test_files = map(_read, _files_and_tests(row, cases))
    await sandbox.write_async(files)
    if setup := text_in(dict(row), "setup").replace("\r\n", "\n"):
        result = await sandbox.run_async(setup)
        if not result.ok:
            raise UsageError(f"The case's setup, {excerpt(setup, 60)}, failed: {why_it_failed(result)}")


def _files_and_tests(row: Mapping[str, Any], cases: Path) -> list[dict[str, str | Path]]:
    """A folder under `files` may also hold the tests and the answers."""
    files, tests = (_sources(row, column, cases.parent) for column in ("files", "test_files"))
    hidden = {one.resolve() for one in (cases, *tests.values()) if isinstance(one, Path)}
    shown = {name: one for name, one in files.items() if isinstance(one, str) or one.resolve() not in hidden}
    return [shown, tests]


def _read(sources: Mapping[str, str | Path]) -> FileTree:
    return {name: read_file(one) if isinstance(one, Path) else one for name, one in sources.items()}


def _sources(row: Mapping[str, Any], column: str, folder: Path) -> dict[str, str | Path]:
    """By path in the working folder, a text or the file to copy. A folder's content goes to the top."""
    value = row.get(column) or []
    if isinstance(value, str):
        try:
            is_json = value.lstrip().startswith(("{", "["))
            value = json.loads(value, strict=False) if is_json else re.split(r"[;\n]", value)
        except (ValueError, RecursionError):
            raise UsageError(f"The cell under {column} is not valid JSON. {_HOW}") from None
    if isinstance(value, dict) and all(isinstance(text, str) for text in value.values()):
        for name in value:
            if not name.strip("./ ") or name.startswith("/") or ".." in name.split("/") or "\0" in name:
                raise UsageError(f"{name!r:.80} under {column} must be a path inside the working folder.")
        return dict(value)
    if not isinstance(value, list) or not all(isinstance(name, str) and "\0" not in name for name in value):
        raise UsageError(f"The cell under {column} cannot be read. {_HOW}")
    found: dict[str, str | Path] = {}
    for name in filter(None, map(str.strip, value)):
        source = folder / name.replace("\\", "/")
        if source.is_dir():
            found |= {at: one for at, one in paths_in(source, ".", folder).items() if not _PRIVATE.search(at)}
        else:
            found |= paths_in(source, source.name, folder)
    return found
