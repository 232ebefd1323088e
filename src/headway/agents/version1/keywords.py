"""Read a keyword message, in which a tool's input is one line."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from headway.agents.keywords import STOP, Said
from headway.core.messages import ToolSpec
from headway.models.reasoning import split_reasoning

# One line, with the list that it opens if it ends in a colon.
_INPUT = re.compile(r"\s*+(?:[^\n]*:(?:\s*\n *(?:[-*•]|\d+[.)]) [^\n]*)+|[^\n]*)")
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)


def read_keyword(reply: str, tools: Sequence[ToolSpec]) -> Said | None:
    """The first keyword message outside the reasoning."""
    text, reasoning = split_reasoning(reply)
    starting, inline = _patterns(tuple(tool.name.upper() for tool in tools))
    found = next((one for one in starting.finditer(text) if one["keyword"].upper() != "RESPONSE"), None)
    found = inline.search(text, 0, found.start() if found else len(text)) or found
    if found is None:
        return None
    keyword, before = found["keyword"].upper(), _FENCE.sub("", text[: found.start()]).strip()
    body = _body(text[found.end() :], keyword, tools)
    value = body.strip()
    if text[: found.start()].count("```") % 2:
        value = value.partition("```")[0].strip()
    for mark in ("**", "`"):
        if found[0].count(mark) % 2:
            value = value.removesuffix(mark).strip()
    kept = text[: found.end() + len(body)].rstrip()
    if keyword == STOP and not value:  # The answer came first, and STOP after it.
        return Said(keyword, before, reasoning or None, kept)
    return Said(keyword, value, before or reasoning or None, kept)


def _body(rest: str, keyword: str, tools: Sequence[ToolSpec]) -> str:
    """An answer runs on until the model plainly begins another message. A tool's input is one line."""
    words = "|".join(re.escape(word) for word in (STOP, "RESPONSE", *(tool.name.upper() for tool in tools)))
    rest = re.split(rf"\n[*`]{{0,3}}(?:{words})(?![\w'-])", rest, maxsplit=1)[0]
    if keyword == STOP:
        return rest
    if rest.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return rest[: json.JSONDecoder(strict=False).raw_decode(rest, rest.index("{"))[1]]
    line = _INPUT.match(rest)
    return re.split(r" RESPONSE |(?<=[.?!]) STOP ", line[0], maxsplit=1)[0] if line else ""


@lru_cache(maxsize=64)
def _patterns(keywords: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    words = "|".join(map(re.escape, (*keywords, STOP)))
    # In other letters than capitals it needs a colon: "Stop by the shop" is not the keyword.
    keyword = rf"(?P<keyword>(?:{words}|RESPONSE)(?![\w'-])|(?i:{words}|RESPONSE)(?=[*_`]{{0,3}}:))"
    tail = r"(?:[*_`]{0,3}:(?:[*_]{1,3}(?=\s))?|[*_`]{1,3}(?=\s|$)|[.!]$)?"
    start = r"^[ \t]{0,16}(?:[-*>#]{1,3} |\d{1,2}[.)] |(?i:action): )?[*_`]{0,3}"
    inline = rf"(?<=[.!?:]) {{1,4}}[*_`]{{0,3}}(?P<keyword>(?:{words})(?![\w'-]))"
    return re.compile(start + keyword + tail, re.MULTILINE), re.compile(inline + tail)
