"""The tasks whose marking has changed since, each with what differed."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from headway.core.context import Context
from headway.core.patterns import is_found
from headway.core.records import Feedback
from headway.files.caching import cached_reader
from headway.files.rows import column_key, read_rows
from headway.tasks.datasets import gaia, gsm8k, mmlu
from headway.tasks.lateral import game
from headway.tasks.qa import task
from headway.tasks.qa.base import CaseTask
from headway.tasks.qa.cases import Case, Cases, cases_of, compiled_pattern, milestones_in, text_in, texts_in
from headway.tasks.qa.dataset import Layout
from headway.tasks.version1.answers import same_answer
from headway.tasks.version1.world import World

_NUMBER = re.compile(r"(?<![\w.])-?\$?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?!\w)")
_CHOICE = re.compile(
    r"(?i:(?:the )?(?:correct |right |final )?(?:answer|option|choice)(?: is)?:? )?"
    r"\W*(?:boxed\W)?([A-Da-d])(?:[^\w\s]+(?: (?P<rest>.*))?| - (?P<dashed>.*))?",
    re.DOTALL,
)
_SECOND_THOUGHT = re.compile(r"\b(?:or|and|wait|maybe|actually),? \(?[A-D]\b(?:[).]|$)|^\(?[A-D][).:]")


class _Marking(CaseTask):
    marking_version = 1
    action_is_answer = False

    async def step(self, action: str, context: Context) -> Feedback:
        case = self._case
        if case.pattern:
            is_right = is_found(case.pattern, action)
        elif case.scorer == "function":
            is_right = await self._ask_function(action, context)
        elif case.scorer == "value":
            is_right = any(self.matches(action, expected) for expected in case.answers)
        else:
            is_right, _ = await self._ask_judge(action, context)
        return (
            Feedback("Right.", solved=True) if is_right else Feedback(f"Wrong.{self._expected()}", done=True)
        )

    def matches(self, given: str, expected: str) -> bool:
        return same_answer(given, expected)


class QuestionsAndAnswers(_Marking, task.QuestionsAndAnswers):
    def read(self, path: Path, layout: Layout) -> Cases:
        return _read(path, layout)


class Gsm8k(_Marking, gsm8k.Gsm8k):
    def matches(self, given: str, expected: str) -> bool:
        numbers = _NUMBER.findall(given := given.rpartition("####")[2].replace("\u2212", "-"))
        scaled = re.search(r"\b(?:hundred|thousand|[mb]illion|not|than|least|most)\b", given, re.IGNORECASE)
        return same_answer(given, expected) or (
            len(numbers) == 1 and not scaled and same_answer(numbers[0], expected)
        )


class Mmlu(_Marking, mmlu.Mmlu):
    def matches(self, given: str, expected: str) -> bool:
        found = _CHOICE.fullmatch(given.replace("*", "").strip())
        rest = (found["rest"] or found["dashed"] or "") if found else ""
        return found is not None and found[1].upper() == expected and not _SECOND_THOUGHT.search(rest)


class Gaia(_Marking, gaia.Gaia):
    def matches(self, given: str, expected: str) -> bool:
        given = re.sub(r"(?is).*final answer:", "", given)
        if _number(expected) is not None:
            return _number(re.sub("[$%,]", "", given)) == _number(expected)
        parts, wanted = re.split("[,;]", given), re.split("[,;]", expected)
        if len(wanted) > 1:
            return len(parts) == len(wanted) and all(map(self.matches, parts, wanted))
        return (
            re.sub(r"[\W_]", "", given.lower()) == (re.sub(r"[\W_]", "", expected.lower()) or None)
            or given.strip() == expected
        )


class Lateral(game.Lateral):
    marking_version = 1


TASKS: dict[str, Any] = {
    "qa": QuestionsAndAnswers,
    "gsm8k": Gsm8k,
    "mmlu": Mmlu,
    "gaia": Gaia,
    "lateral": Lateral,
    "world": World,
}


def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"\s*[-+]?(?:\d+\.?\d*|\.\d+)\s*", text) else None


@cached_reader
def _read(path: Path, layout: Layout) -> Cases:
    """The rows were checked when the run was made, and the digest shows whether they have changed."""
    question, answer = column_key(layout.question or "question"), column_key(layout.answer or "answer")
    cases = []
    for row in read_rows(path, "data file", (question, answer)):
        values = row.values
        pattern, answers = text_in(values, "pattern"), texts_in(values, answer)
        usual = "pattern" if pattern else layout.scorer or layout.usual_scorer
        scorer = text_in(values, "scorer").lower() or usual
        compiled = compiled_pattern(pattern or "|".join(answers)) if scorer == "pattern" else None
        cases.append(
            Case(
                row.line, text_in(values, question), answers, scorer, compiled, milestones_in(values), values
            )
        )
    return cases_of(cases)
