"""Score an agent on a user's own cases."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any, Literal

from headway.core.context import Context
from headway.core.errors import UsageError
from headway.core.records import Feedback
from headway.core.text import to_json
from headway.files.rows import row_error
from headway.plugins import registry
from headway.tasks.qa.answers import same_answer
from headway.tasks.qa.cases import Case, Cases, read_cases
from headway.tasks.question import INSTRUCTIONS

_RULES_VERSION = 1


class CaseTask:
    """One case an episode, which ends at its first answer."""

    max_steps = 10
    blocking = False
    instructions = INSTRUCTIONS
    _function: Any = None
    _judge: str | None = None

    def __init__(self, path: Path, found: Cases) -> None:
        self._path, self._cases = path, found.cases
        self.episodes = self.most_episodes = len(found.cases)
        self.version = f"{_RULES_VERSION}-{found.digest}"

    def question_of(self, case: Case) -> str:
        return case.question

    def matches(self, given: str, expected: str) -> bool:
        return same_answer(given, expected)

    @property
    def model_judged(self) -> bool:
        return bool(self.models)

    def check_tools(self, tools: set[str]) -> None:
        """Once, before the run. An agent with no tools may be run as a baseline."""
        for case in self._cases:
            if case.scorer == "function" and not callable(self._function):
                raise row_error(
                    self._path, case.line, "It is scored by a function. Add: --set function=file.py:NAME"
                )
            for kind, name in case.milestones:
                if kind == "tool" and tools and name not in tools:
                    cause = (
                        f"Its milestone names the tool {name}, but the agent has {', '.join(sorted(tools))}."
                    )
                    raise row_error(self._path, case.line, cause)

    @property
    def models(self) -> list[str | None]:
        """None stands for the run's own model."""
        return [self._judge] if any(case.scorer == "judge" for case in self._cases) else []

    def reset(self, seed: int, context: Context) -> str:
        if context.episode >= len(self._cases):
            raise UsageError(f"{self._path} has only {len(self._cases)} cases.")
        self._case = self._cases[context.episode]
        self._reached: set[tuple[str, str]] = set()
        return self.question_of(self._case)

    def on_tool(self, name: str, result: str) -> float:
        for kind, target in self._case.milestones:
            if target == name.casefold() if kind == "tool" else target in result.casefold():
                self._reached.add((kind, target))
        # The right answer is the last milestone.
        return len(self._reached) / (len(self._case.milestones) + 1)

    async def step(self, action: str, context: Context) -> Feedback:
        case = self._case
        if await self._is_right(action, context):
            return Feedback("Right.", solved=True)
        expected = case.pattern.pattern if case.pattern else " or ".join(case.answers)
        return Feedback(f"Wrong. Expected: {expected}" if expected else "Wrong.", done=True)

    async def _is_right(self, given: str, context: Context) -> bool:
        case = self._case
        if case.pattern:
            return case.pattern.search(given) is not None
        if case.scorer == "function":
            return bool(await context.record_async("score", self._scoring(), given))
        if case.scorer == "value":
            return any(self.matches(given, expected) for expected in case.answers)
        from headway.models.typed import TypedCall

        texts = {"question": case.question, "reference": " or ".join(case.answers), "answer": given}
        template = Path(__file__).with_name("judge.txt").read_text(encoding="utf-8").strip()
        prompt = template.format(**{name: to_json(text) for name, text in texts.items()})
        verdict = await TypedCall[bool](bool).ask(context, prompt, self._judge)
        context.note("judge", verdict.analysis)
        return bool(verdict.conclusion)

    def _scoring(self) -> Any:
        def verdict(result: Any) -> bool:
            if result not in (True, False, None) and not hasattr(result, "group"):
                raise UsageError(f"A scoring function returns True or False, not {result!r:.60}.")
            return bool(result)

        async def score_async(given: str) -> bool:
            return verdict(await self._function(given, dict(self._case.row)))

        def score(given: str) -> bool:
            return verdict(self._function(given, dict(self._case.row)))

        return score_async if inspect.iscoroutinefunction(self._function) else score


class QuestionsAndAnswers(CaseTask):
    """Your own questions and answers, from CSV or JSON Lines."""

    def __init__(
        self,
        data: Path,
        question: str = "question",
        answer: str = "answer",
        scorer: Literal["value", "pattern", "function", "judge"] | None = None,
        function: Any = None,
        judge: str | None = None,
    ) -> None:
        default = scorer or ("function" if function else "judge" if judge else "value")
        super().__init__(Path(data), read_cases(Path(data), question, answer, default))
        # Code is named by the user, never by the data file, which may be someone else's.
        self._function = registry.load("function", function) if isinstance(function, str) else function
        self._judge = judge
        if inspect.isfunction(self._function):
            try:
                inspect.signature(self._function).bind("answer", {})
            except TypeError:
                raise UsageError(
                    "A scoring function takes two arguments: the answer, and the case's row."
                ) from None
