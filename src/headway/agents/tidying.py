"""Take an action out of its code fence or other wrapping, without making a right action of a wrong one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from headway.core.forms import Form

_OPENING = re.compile(r"(`{3,}|~{3,})[ \t]*([\w+#.-]{0,20})")
_LINE = re.compile(r"^.*$", re.MULTILINE)
_EMPHASIS = (("```", "```"), ("**", "**"), ("`", "`"))
_QUOTES = (*_EMPHASIS, ("“", "”"), ("[", "]"), ("<", ">"), ("(", ")"), *((mark, mark) for mark in "\"'*_"))
# Where an action may end and a remark begin. "1,000" and "12 + 30" have no such place.
_BREAK = re.compile(r"[,;.!] |\s[(#]|\s-\s(?=[^\W\d])|\s?[\u2013\u2014]|\s?<\||\sbecause\s")
_DOUBT = re.compile(
    r"\b(?:or|wait|maybe|perhaps|actually|else|instead|either|wrong|thousand|\w+illion)\b|^\W*(?:no|not)\b",
    re.IGNORECASE,
)
_LIST_MARK = re.compile(r"^(?:[*•-]|\d{1,2}[.)]) +")
_SENTENCE = re.compile(r"[(*_]*[A-Z](?:[a-z']| [a-z]).*[.!?:](?:[)*_]*| .*)")
_LONGEST_SEARCHED = 400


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


def tidy(written: str, form: Form | None, with_remark: bool = True) -> str:
    """The task's form tells an action from a remark after it. A second candidate is no remark."""
    plain = _unwrap(written, _EMPHASIS)
    if form is None or form.fits(plain):
        return plain
    if form.fits(written):
        return written
    breaks = list(_BREAK.finditer(written, 0, _LONGEST_SEARCHED)) if with_remark else []
    for end in (len(written), *(found.start() for found in reversed(breaks))):
        if action := _spelling(written[:end], form):
            return action if _is_remark(written[end:], form) else plain
    return plain


def first_action(block: str, form: Form) -> tuple[str, bool]:
    """The action in one or more lines, and whether further actions were dropped.

    Lines that are neither actions nor sentences about it belong to it, so then it stays whole.
    """
    whole = tidy(block, form, with_remark="\n" not in block)
    if "\n" not in block or form.fits(whole):
        return whole, False
    lines = [line.strip() for line in block.split("\n") if line.strip()]
    if all(map(_LIST_MARK.match, lines[:2])):
        lines = [_LIST_MARK.sub("", line) for line in lines]
    first, *rest = lines
    talk = [line for line in rest if not form.fits(tidy(line, form))]
    if all(map(_SENTENCE.fullmatch, talk)) and not any(_DOUBT.match(line) for line in talk):
        return tidy(first, form), len(talk) < len(rest)
    return whole, False


def _is_remark(rest: str, form: Form) -> bool:
    clauses = re.split(r"[,;.!()#]|\s-\s|[\u2013\u2014]|\b(?:and|then)\b", rest[:_LONGEST_SEARCHED])
    return not _DOUBT.search(rest) and not any(_spelling(clause.strip(), form) for clause in clauses)


def _spelling(written: str, form: Form) -> str | None:
    bare = _unwrap(_unwrap(written.rstrip(".!,; "), _QUOTES).rstrip(".!"), _QUOTES)
    listed = next((choice for choice in form.choices if choice.casefold() == bare.casefold()), bare.lower())
    return next((spelling for spelling in (bare, listed) if spelling and form.fits(spelling)), None)


def _unwrap(text: str, pairs: tuple[tuple[str, str], ...]) -> str:
    for left, right in pairs * 2 if text and not text[0].isalnum() else ():
        inner = text[len(left) : -len(right)]
        if text.startswith(left) and text.endswith(right) and inner and right not in inner:
            text = inner.strip()
    return text
