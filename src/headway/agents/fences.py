"""Where an action of several lines ends, and what is inside its code fence."""

from __future__ import annotations

import re
from collections.abc import Iterator

_OPENING = re.compile(r"(`{3,}|~{3,})[ \t]*([\w+#.-]{0,20})")
_LINE = re.compile(r"^.*$", re.MULTILINE)


def end_of_action(text: str, start: int, next_message: re.Pattern[str]) -> int:
    """Where the next message begins, outside any fence. A fence around the whole reply ends it too."""
    is_enclosed = text.count("```", 0, start) % 2 == 1
    position = start
    while position < len(text):
        line = text[position : _line_end(text, position)]
        if position > start and next_message.match(line):
            return position
        # On the first line, a tool's keyword may come before the fence.
        opening = _OPENING.search(line) if position == start else _OPENING.match(line.lstrip())
        if opening and line.rstrip().endswith(opening[0].rstrip()) and line.count(opening[1]) == 1:
            if is_enclosed and not opening[2]:
                return position + line.index(opening[1])
            position = _fenced(text, position + len(line) + 1, opening[1])[1]
        position = _line_end(text, position) + 1
    return len(text)


def inside_fence(written: str) -> tuple[str, str] | None:
    """If it opens with a fence: what is inside, exactly, and what comes after."""
    first, newline, _ = (text := written.strip()).partition("\n")
    opening = _OPENING.fullmatch(first.rstrip())
    if not opening or not newline:
        return None
    content, end = _fenced(text, len(first) + 1, opening[1])
    return content.strip("\r\n"), text[end:].strip()


def has_second_fence(written: str) -> bool:
    """Whether it opens with a fence, and another block follows that one."""
    fenced = inside_fence(written)
    return fenced is not None and any(_fence_lines(fenced[1], 0, ""))


def unfenced(written: str) -> str:
    """Without a fence that holds all of it."""
    fenced = inside_fence(written)
    return fenced[0] if fenced and not fenced[1] else written


def _fenced(text: str, start: int, fence: str) -> tuple[str, int]:
    """The content, and the end of the closing fence. An inner fence that names a language nests."""
    depth = 1
    for line, mark in _fence_lines(text, start, fence):
        depth += 1 if mark[2] else -1
        if not depth:
            return text[start : line.start()], line.end()
    # Models also close a fence at the end of the last line.
    closing = re.compile(rf"{fence}[ \t\r]*$", re.MULTILINE).search(text, start)
    return (text[start : closing.start()], closing.end()) if closing else (text[start:], len(text))


def _fence_lines(text: str, start: int, fence: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    for line in _LINE.finditer(text, start):
        # One that is indented further belongs to the code, as in a docstring.
        mark = None if line[0].startswith("    ") else _OPENING.fullmatch(line[0].strip())
        if mark and mark[1].startswith(fence):
            yield line, mark


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end
