"""Find columns that look like expectations and that nothing reads. An idle agent could pass their cases."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from headway.files.rows import row_error
from headway.tasks.qa.cases import Case

_CHECKING = ("expected_calls", "checked_tools", "pattern", "milestones")
_NEARLY_THE_SAME = 0.85
_EXPECTS = re.compile(
    r"expect|(?:^|[_.])(?:exp|must|should|required?|forbidden|assert\w*|gold(?:en)?|ground_?truth|desired"
    r"|want(?:ed)?|correct|reference|target|ideal)(?:$|[_.]|tool|call|action)|^(?:tool|function)_?calls?$"
)
_OF_CALLS = re.compile(r"(?:tool|call|function|action)s?(?:$|[_.\W\d]|call|use)|trajectory")


def unread_columns(cases: list[Case], read: Collection[str]) -> dict[str, str | None]:
    """Each such column that has a value, with the column that it may stand for."""
    import difflib

    filled = {name for case in cases for name in case.row if _has_value(case, name)}
    unread: dict[str, str | None] = {}
    for name in sorted(filled - {*read, *_CHECKING}):
        if near := difflib.get_close_matches(name, _CHECKING, 1, _NEARLY_THE_SAME):
            unread[name] = near[0]
        elif _EXPECTS.search(name):
            calls = "checked_tools" if re.search("forbid|(?:^|_)not?_", name) else "expected_calls"
            unread[name] = calls if _OF_CALLS.search(name) else None
    return unread


def unchecked_cases(path: Path, cases: list[Case], unread: dict[str, str | None]) -> Iterator[str]:
    """Why each case cannot be marked, if what it seems to expect would go unchecked."""
    for case in cases:
        for name, meant in unread.items():
            is_checked = case.scorer == "function" or (
                not meant and (case.marks_answer or case.expected_calls)
            )
            if _has_value(case, name) and not is_checked:
                fix = f"Did you mean {meant}?" if meant else f"If it is the answer, add --set answer={name}."
                otherwise = "Otherwise rename it, or check it with --scorer success=SOURCE"
                yield str(row_error(path, case.line, f"Nothing checks the column {name}. {fix} {otherwise}"))


def _has_value(case: Case, name: str) -> bool:
    return case.row.get(name) not in (None, "", [], {}, "[]")
