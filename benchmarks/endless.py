"""The shared workload as a Headway task."""

from dataclasses import replace

from headway import Context, Feedback
from headway.tasks.mastermind.game import Mastermind


class Endless(Mastermind):
    """Mastermind that a win does not end, so that every harness makes the same number of calls."""

    def reset(self, seed: int, context: Context) -> str:
        super().reset(seed)
        return f"Game {context.episode} has started. Make your first guess."

    def step(self, action: str) -> Feedback:
        feedback = super().step(action)
        return replace(feedback, progress=None, solved=False) if feedback.solved else feedback
