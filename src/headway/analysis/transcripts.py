"""What a question's run came to: its answer, and its plain transcript."""

from __future__ import annotations

from collections.abc import Iterator

from headway.analysis.results import Run
from headway.core.records import Step, responses
from headway.core.text import printable
from headway.store.episodes import Record
from headway.store.runs import Store

_LONGEST_CONVERSATION = 8000
WHY_ENDED = {
    "out_of_steps": "it reached its limit of {steps} steps (--max-steps)",
    "stuck": "it kept repeating itself, and the guard stopped it",
    "out_of_budget": "it reached its limit of tokens (--max-tokens-episode)",
}


def is_question(run: Run) -> bool:
    return bool(run.config.task == "question" and run.episodes == 1)


class QuestionResult:
    def __init__(self, run: Run) -> None:
        self._run = run
        with Store(run.db) as store:
            self._record: Record = store.record(int(run.id), 0)
        self.answer = self._record.past.steps[-1].action if self._record.tally.outcome == "solved" else None

    def why_no_answer(self) -> str:
        tally = self._record.tally
        if not tally.scored:
            return " ".join(self._run.problems) or "The run stopped."
        unread = sum(step.action is None for step in self._record.past.steps)
        why = WHY_ENDED.get(str(tally.outcome), str(tally.outcome)).format(steps=tally.steps)
        unreadable = f" {unread} of its replies could not be read." if unread else ""
        return f"The agent gave no answer: {why}.{unreadable}"

    def transcript(self) -> str:
        """The question, and then one line for each keyword message."""
        lines = [self._run.config.task_settings["question"]]
        for step in self._record.past.steps:
            lines += keyword_messages(step)
        return "".join(" ".join(printable(line).splitlines()) + "\n" for line in lines)

    def conversation(self) -> str:
        """With the questions before it, as many as are likely to fit a small model's context."""
        turns = [*filter(None, (self._run.config.task_settings.get("earlier") or "").split("\n\n"))]
        last = self.transcript().strip()
        turns.append(last.replace("\nSTOP ", "\nAnswer: ") if self._run.config.native else last)
        while len(turns) > 1 and sum(map(len, turns)) > _LONGEST_CONVERSATION:
            del turns[0]
        return "\n\n".join(turns)


def keyword_messages(step: Step) -> Iterator[str]:
    if step.action is None:
        return
    if not step.calls:
        yield f"STOP {step.action}"
    for call, line in zip(step.calls, step.action.split("\n", len(step.calls) - 1), strict=False):
        yield from (line, responses([call.result]))
