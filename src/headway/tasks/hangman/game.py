"""Hangman as a task."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING, Any

from headway.core.errors import check_setting
from headway.core.records import Feedback
from headway.core.text import excerpt
from headway.tasks.hangman.rules import LETTERS, masked
from headway.tasks.words.lists import checked_length, secrets

if TYPE_CHECKING:
    from headway.tasks.hangman.solver import HangmanSolver


class Hangman:
    """Find a secret word letter by letter, with six wrong letters at most."""

    version = 1
    max_steps = 40
    blocking = False
    state_key = "always the same"
    action_form = LETTERS

    def __init__(self, length: int | None = None, lives: int = 6, secret: str | None = None) -> None:
        check_setting("lives", lives, 1, 26)
        self._length = checked_length(length, secret, 6)
        self._lives = lives
        self._fixed = secret and secret.lower()
        self.instructions = (
            "Find my secret English word. An action is one letter. If the word has it, I show where. "
            f"If not, you lose one of your {lives} lives."
        )

    def reset(self, seed: int) -> str:
        return self.begin(self._fixed or Random(seed).choice(secrets(self._length)))

    def begin(self, secret: str) -> str:
        """Start on any word in lower case, whether the list has it or not."""
        self.secret = secret
        self._tried: list[str] = []
        return self._standing()

    @property
    def shown(self) -> str:
        return masked(self.secret, self._tried)

    def step(self, action: str) -> Feedback:
        letter = action.strip().lower()
        if letter not in LETTERS:
            return Feedback(f'"{excerpt(action, 40)}" is not one letter from a to z.', valid=False)
        if letter in self._tried:
            return Feedback(f"You have tried {letter} already. {self._standing()}", valid=False)
        self._tried.append(letter)
        hidden = self.shown.count("_")
        text = f"The word has {'' if letter in self.secret else 'no '}{letter}. {self._standing()}"
        if not hidden:
            return Feedback(f"{text} You won!", solved=True)
        lost = len(self._wrong()) == self._lives
        return Feedback(
            text + (f" You lost. It was {self.secret}." if lost else ""),
            1 - hidden / len(self.secret),
            done=lost,
        )

    def board(self) -> dict[str, Any]:
        shown, wrong = self.shown, "".join(self._wrong()).ljust(self._lives)
        tones = ["".join("." if letter == "_" else "g" for letter in shown), "b" * len(wrong.strip())]
        return {"rows": [shown.replace("_", " "), wrong], "tones": tones}

    @staticmethod
    def solver() -> HangmanSolver:
        from headway.tasks.hangman.solver import HangmanSolver

        return HangmanSolver()

    def _wrong(self) -> list[str]:
        return [letter for letter in self._tried if letter not in self.secret]

    def _standing(self) -> str:
        shown, wrong = " ".join(self.shown), self._wrong()
        return (
            f"Word: {shown}. Wrong letters: {' '.join(wrong) or 'none'}. Lives: {self._lives - len(wrong)}."
        )
