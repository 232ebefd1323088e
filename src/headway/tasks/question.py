"""One question with no known answer, as `headway ask` puts it."""

from headway.core.errors import UsageError
from headway.core.records import Feedback

INSTRUCTIONS = "Answer this question. Your final action is the answer alone."


class Question:
    """One question, which any answer solves."""

    version = 1
    max_steps = 10
    episodes = 1
    blocking = False
    instructions = INSTRUCTIONS
    actors: tuple[str, ...] = ()

    def __init__(self, question: str, earlier: str | None = None) -> None:
        if not isinstance(question, str) or not question.strip():
            raise UsageError("The question is empty.")
        self._question = f"{earlier}\n\n{question}" if earlier else question
        self.answer: str | None = None

    def reset(self, seed: int) -> str:
        return self._question

    def step(self, action: str) -> Feedback:
        self.answer = action
        return Feedback("Answered.", solved=True)
