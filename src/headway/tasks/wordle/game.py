"""Wordle as a task."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING, Any

from headway.core.errors import check_setting
from headway.core.records import Feedback
from headway.core.text import excerpt
from headway.tasks.wordle.rules import ABSENT, ELSEWHERE, IN_PLACE, marks
from headway.tasks.words.lists import accepted, checked_length, secrets

if TYPE_CHECKING:
    from headway.tasks.wordle.solver import WordleSolver

_TONES = {IN_PLACE: "g", ELSEWHERE: "n", ABSENT: "b"}
_STEPS_FOR_EACH_GUESS = 3


class Wordle:
    """Find a secret word in six guesses, from the marks on each guess's letters."""

    version = 1
    blocking = False
    state_key = "always the same"

    def __init__(self, length: int | None = None, guesses: int = 6, secret: str | None = None) -> None:
        check_setting("guesses", guesses, 1, 1000)
        self._length = length = checked_length(length, secret, 5)
        self._guesses = guesses
        self._fixed = secret and secret.lower()
        self.max_steps = _STEPS_FOR_EACH_GUESS * guesses
        self.action_form = f"[a-z]{{{length}}}"
        self.instructions = (
            f"Find my secret English word of {length} letters in {guesses} guesses. I mark each letter of a "
            f"guess {IN_PLACE} (in place), {ELSEWHERE} (elsewhere in the word) or {ABSENT} (not in the "
            f"word, or not that often). An action is one English word of {length} letters."
        )

    def reset(self, seed: int) -> str:
        return self.begin(self._fixed or Random(seed).choice(secrets(self._length)))

    def begin(self, secret: str) -> str:
        """Start on any word of this length in lower case, whether the list has it or not."""
        self.secret = secret
        self._left = self._guesses
        self.board: dict[str, Any] | None = None
        return "Make your first guess."

    def step(self, action: str) -> Feedback:
        guess, self.board = action.strip().lower(), None
        if guess != self.secret and guess not in accepted(self._length):
            text = f'"{excerpt(action, 40)}" is not a known word of {self._length} letters. Try another.'
            return Feedback(text, valid=False)
        marked = marks(self.secret, guess)
        self._left -= 1
        self.board = {"adds": True, "rows": [guess], "tones": ["".join(map(_TONES.__getitem__, marked))]}
        text = f"Guess {guess}: {', '.join(map(' '.join, zip(guess, marked, strict=True)))}."
        if guess == self.secret:
            return Feedback(f"{text} You won!", solved=True)
        ending = f"Guesses left: {self._left}." if self._left else f"You lost. The word was {self.secret}."
        return Feedback(f"{text} {ending}", marked.count(IN_PLACE) / self._length, done=not self._left)

    @staticmethod
    def solver() -> WordleSolver:
        from headway.tasks.wordle.solver import WordleSolver

        return WordleSolver()
