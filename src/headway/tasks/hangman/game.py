"""Hangman as a task, with its reference player."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache
from random import Random
from string import ascii_lowercase
from typing import Any, NamedTuple

from headway.core.errors import check_setting
from headway.core.records import Feedback, Observation
from headway.core.text import excerpt
from headway.tasks.words.lists import accepted, checked_length, secrets

LETTERS = tuple(ascii_lowercase)
_STANDING = re.compile(r"Word: ([a-z_ ]+)\. Wrong letters: ([a-z ]+)\.")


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
        return HangmanSolver()

    def _wrong(self) -> list[str]:
        return [letter for letter in self._tried if letter not in self.secret]

    def _standing(self) -> str:
        shown, wrong = " ".join(self.shown), self._wrong()
        return (
            f"Word: {shown}. Wrong letters: {' '.join(wrong) or 'none'}. Lives: {self._lives - len(wrong)}."
        )


def masked(word: str, tried: Collection[str]) -> str:
    return "".join(letter if letter in tried else "_" for letter in word)


class Standing(NamedTuple):
    shown: str
    tried: frozenset[str]


class HangmanSolver:
    """It knows which words may be secrets, and tries the likeliest letter."""

    blocking = False

    def act(self, observation: Observation) -> str:
        self._standing: Standing = standing_in(observation.text) or self._standing
        return best_letter(self._standing)


def standing_in(text: str) -> Standing | None:
    for shown, wrong in _STANDING.findall(text)[-1:]:
        return Standing(shown.replace(" ", ""), frozenset([*shown.split(), *wrong.split()]) & set(LETTERS))
    return None


@lru_cache(maxsize=4096)
def candidates(standing: Standing) -> list[str]:
    """A secret that was set by hand may be any word, so those come in once the usual ones are ruled out."""
    length = len(standing.shown)
    usual = [word for word in secrets(length) if masked(word, standing.tried) == standing.shown]
    return usual or [word for word in accepted(length) if masked(word, standing.tried) == standing.shown]


def best_letter(standing: Standing) -> str:
    untried = (letter for letter in LETTERS if letter not in standing.tried)
    return max(untried, key=lambda letter: sum(letter in word for word in candidates(standing)))
