"""The rules of Mastermind."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING, Any

from headway.core.errors import UsageError
from headway.core.records import Feedback
from headway.core.text import excerpt

if TYPE_CHECKING:
    from headway.tasks.mastermind.solver import MastermindSolver

LENGTHS = range(4, 9)


def score(secret: str, guess: str) -> tuple[int, int]:
    """How many digits are in place, and how many more are right but misplaced."""
    in_place = sum(map(str.__eq__, secret, guess))
    shared = sum([min(secret.count(digit), guess.count(digit)) for digit in set(guess)])
    return in_place, shared - in_place


def _all_digits(text: str) -> bool:
    return text.isascii() and text.isdigit()


class Mastermind:
    """Find a secret number of 4 to 8 digits from counts of right and misplaced ones."""

    version = 1
    max_steps = 60
    blocking = False
    # Nothing that a guess does can make the same guess worth trying again.
    state_key = "always the same"

    def __init__(self, digits: int | None = None, secret: str | None = None) -> None:
        if secret is not None and not (
            isinstance(secret, str) and _all_digits(secret) and len(secret) in LENGTHS
        ):
            raise UsageError(f"The secret must be a string of 4 to 8 digits, such as '0918', not {secret!r}.")
        self.digits = digits if digits is not None else len(secret) if secret else 4
        if not isinstance(self.digits, int) or self.digits not in LENGTHS:
            raise UsageError(f"The setting digits must be from 4 to 8, not {digits!r}.")
        if secret and len(secret) != self.digits:
            raise UsageError(
                f"The secret {secret} has {len(secret)} digits, but digits is {digits}. Change one."
            )
        self._fixed = secret
        self.secret = secret or ""
        self.action_form = f"[0-9]{{{self.digits}}}"
        self.instructions = (
            f"Find my secret number. It has {self.digits} digits from 0 to 9, may repeat digits and may "
            "start with 0. After each guess I say how many digits are right and in place, and how many "
            f"are right but misplaced. An action is one guess of exactly {self.digits} digits."
        )

    def reset(self, seed: int) -> str:
        self.secret = self._fixed or f"{Random(seed).randrange(10**self.digits):0{self.digits}}"
        return "Make your first guess."

    def step(self, action: str) -> Feedback:
        self.board: dict[str, Any] | None = None
        if not _all_digits(action):
            return self._invalid(f'"{excerpt(action, 40)}" is not all digits')
        if len(action) != self.digits:
            return self._invalid(
                f"{excerpt(action, 40)} has {len(action)} {'digit' if len(action) == 1 else 'digits'}"
            )
        in_place, misplaced = score(self.secret, action)
        self.board = {"adds": True, "rows": [action], "asides": ["●" * in_place + "○" * misplaced]}
        if action == self.secret:
            return Feedback("You Won!", progress=1.0, solved=True)
        text = f"Guess {action}: {in_place} right and in place, {misplaced} right but misplaced."
        return Feedback(text, progress=in_place / self.digits)

    @staticmethod
    def solver() -> MastermindSolver:
        from headway.tasks.mastermind.solver import MastermindSolver

        return MastermindSolver()

    def _invalid(self, reason: str) -> Feedback:
        return Feedback(
            f"Invalid guess: {reason}. A guess is exactly {self.digits} digits, 0 to 9.", valid=False
        )
