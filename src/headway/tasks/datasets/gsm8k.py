"""GSM8K, by Cobbe and others (MIT licence)."""

from __future__ import annotations

import re
from pathlib import Path

from headway.files.caching import cached_reader
from headway.files.rows import read_rows
from headway.files.table import row_error
from headway.tasks.datasets.download import fetched
from headway.tasks.qa.base import CaseTask
from headway.tasks.qa.cases import Case, Cases, cases_of

SOURCE = (
    "https://raw.githubusercontent.com/openai/grade-school-math/"
    "3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data"
)
_NUMBER = re.compile(r"(?<![\w.])-?\$?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?!\w)")


class Gsm8k(CaseTask):
    """Grade-school word problems, each with one number as its answer."""

    instructions = "Solve the problem. Your answer is one number, and you have one try."
    action_form = r"-?[0-9]{1,12}(?:\.[0-9]{1,4})?"

    def __init__(self, data: Path | None = None) -> None:
        path = Path(data or fetched("gsm8k", SOURCE, ["test.jsonl"])[0])
        super().__init__(path, _read(path))


@cached_reader
def _read(path: Path) -> Cases:
    cases = []
    for row in read_rows(path, "data file", ("question", "answer")):
        question, worked = (str(row.values.get(name) or "") for name in ("question", "answer"))
        answer = worked.rpartition("####")[2].strip()
        if not question:
            raise row_error(path, row.line, "The question is missing.")
        if not _NUMBER.fullmatch(answer):
            raise row_error(path, row.line, "The answer must be a number, or end in #### and a number.")
        cases.append(Case(row.line, question, (answer,), row={"answer": answer}))
    return cases_of(cases)
