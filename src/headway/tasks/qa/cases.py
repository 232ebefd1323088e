"""A case, and what its cells hold."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import clean, to_json


@dataclass(frozen=True, slots=True)
class Case:
    line: int
    question: str
    # Any one of them is right. With choices, they are letters.
    answers: tuple[str, ...]
    scorer: str = "value"
    pattern: re.Pattern[str] | None = None
    # Each is "tool" and a tool's name, or "text" and a text.
    milestones: tuple[tuple[str, str], ...] = ()
    row: dict[str, Any] = field(default_factory=dict)
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Cases:
    cases: tuple[Case, ...]
    # Changes with what is asked and expected, and not with how the file was saved.
    digest: str
    # What was assumed in reading them.
    notices: tuple[str, ...] = ()


def cases_of(cases: list[Case], notices: tuple[str, ...] = ()) -> Cases:
    essence = [
        (c.question, c.answers, c.scorer, c.pattern and c.pattern.pattern, c.milestones) for c in cases
    ]
    return Cases(tuple(cases), blake2b(to_json(essence).encode(), digest_size=4).hexdigest(), notices)


def compiled_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern, re.IGNORECASE)
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"The pattern is not a regular expression: {error}.") from None


def milestones_in(values: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    listed = texts_in(values, "milestones")
    if isinstance(values.get("milestones"), str) and listed:
        listed = tuple(
            re.split(
                r"\s*(?:[;|\n]\s*(?=\w+\s*:)|,\s*(?=(?:tool|text)\s*:))",
                listed[0].rstrip(";| "),
                flags=re.IGNORECASE,
            )
        )
    milestones = []
    for written in listed:
        kind, _, target = (part.strip() for part in written.partition(":"))
        if kind.lower() not in ("tool", "text") or not target:
            raise UsageError(f"A milestone is tool:NAME or text:WORDS, not {written!r}.")
        milestones.append((kind.lower(), target.casefold()))
    return tuple(dict.fromkeys(milestones))


def texts_in(values: dict[str, Any], column: str) -> tuple[str, ...]:
    value = values.get(column)
    listed = value if isinstance(value, list) else [value]
    return tuple(filter(None, (text_in({column: one}, column) for one in listed)))


def text_in(values: dict[str, Any], column: str) -> str:
    value = values.get(column)
    if isinstance(value, list | dict):
        raise UsageError(f"The {column} must be text or a number.")
    return "" if value is None else clean(str(value).lower() if isinstance(value, bool) else value).strip()
