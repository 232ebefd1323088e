"""Prompts that ship as text files."""

from functools import cache
from pathlib import Path

from headway.core.messages import Message


class Prompts:
    """Those in the folder `prompts` beside a module."""

    def __init__(self, module_file: str) -> None:
        self._folder = Path(module_file).with_name("prompts")

    def text(self, name: str) -> str:
        return _read(self._folder / f"{name}.txt")

    def examples(self, name: str) -> list[Message]:
        """Questions and answers in turn, with a line of three dashes between each two."""
        turns = self.text(name).split("\n---\n")
        return [Message("assistant" if place % 2 else "user", text) for place, text in enumerate(turns)]


@cache
def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8").strip()
