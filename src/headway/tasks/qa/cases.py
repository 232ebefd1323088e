"""Read and check a file of cases, all of it, before any is played."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError, unknown_name
from headway.core.text import clean, to_json
from headway.files.rows import Row, column_key, read_rows, row_error
from headway.files.text import stamp_of

SCORERS = ("value", "pattern", "function", "judge")


@dataclass(frozen=True, slots=True)
class Case:
    line: int
    question: str
    # Any one of them is right.
    answers: tuple[str, ...]
    scorer: str = "value"
    pattern: re.Pattern[str] | None = None
    # Each is "tool" and a tool's name, or "text" and a text.
    milestones: tuple[tuple[str, str], ...] = ()
    row: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Cases:
    cases: tuple[Case, ...]
    # Changes with what is asked and expected, and not with how the file was saved.
    digest: str


def read_cases(path: Path, question: str, answer: str, scorer: str) -> Cases:
    return _read(path, stamp_of(path), column_key(question), column_key(answer), scorer)


@lru_cache(maxsize=8)
def _read(path: Path, _stamp: object, question: str, answer: str, scorer: str) -> Cases:
    try:
        rows = read_rows(path, "data file", (question, answer))
    except UsageError as error:
        hint = " Name other columns with --set question=NAME --set answer=NAME." * ("no header" in str(error))
        raise UsageError(f"{error}{hint}") from None
    cases = []
    for row in rows:
        try:
            cases.append(_case(row, question, answer, scorer))
        except UsageError as error:
            raise row_error(path, row.line, str(error)) from None
    return cases_of(cases)


def cases_of(cases: list[Case]) -> Cases:
    essence = [
        (c.question, c.answers, c.scorer, c.pattern and c.pattern.pattern, c.milestones) for c in cases
    ]
    return Cases(tuple(cases), blake2b(to_json(essence).encode(), digest_size=4).hexdigest())


def _case(row: Row, question: str, answer: str, default_scorer: str) -> Case:
    values = row.values
    pattern = _text(values, "pattern")
    scorer = _text(values, "scorer").lower() or ("pattern" if pattern else default_scorer)
    if scorer not in SCORERS:
        raise unknown_name("scorer", scorer, SCORERS)
    needs_answer = scorer != "function" and not (scorer == "pattern" and pattern)
    for setting, column in (("question", question), ("answer", answer))[: 1 + needs_answer]:
        if column not in values:
            raise unknown_name("column", column, filter(None, values), f"Name it with --set {setting}=NAME.")
    answers = _texts(values, answer)
    if not _text(values, question):
        raise UsageError("The question is empty.")
    if needs_answer and not answers:
        raise UsageError("The answer is empty.")
    try:
        compiled = re.compile(pattern or "|".join(answers), re.IGNORECASE) if scorer == "pattern" else None
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"The pattern is not a regular expression: {error}.") from None
    return Case(row.line, _text(values, question), answers, scorer, compiled, _milestones(values), values)


def _milestones(values: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    listed = _texts(values, "milestones")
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


def _texts(values: dict[str, Any], column: str) -> tuple[str, ...]:
    value = values.get(column)
    listed = value if isinstance(value, list) else [value]
    return tuple(filter(None, (_text({column: one}, column) for one in listed)))


def _text(values: dict[str, Any], column: str) -> str:
    value = values.get(column)
    if isinstance(value, list | dict):
        raise UsageError(f"The {column} must be text or a number.")
    return "" if value is None else clean(str(value).lower() if isinstance(value, bool) else value).strip()
