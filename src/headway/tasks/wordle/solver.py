"""Wordle's reference player. It knows which words may be secrets, and picks the most telling of them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from headway.core.context import Context
from headway.core.records import Observation
from headway.tasks.wordle.rules import marks
from headway.tasks.words.lists import accepted, secrets

Clues = tuple[tuple[str, tuple[str, ...]], ...]
_CLUE = re.compile(r"^Guess ([a-z]+): ([a-z, ]+)\.")


class WordleSolver:
    blocking = False

    def __init__(self) -> None:
        self._clues: Clues = ()

    def act(self, observation: Observation, context: Context) -> str:
        self._clues += clues_in(observation.text.rpartition("\n")[2])
        return best_guess(length_in(context.instructions), self._clues)


def length_in(instructions: str) -> int:
    return int(re.findall(r"of (\d) letters", instructions)[0])


def clues_in(text: str) -> Clues:
    return tuple((guess, tuple(re.findall(r"\w{4,}", marked))) for guess, marked in _CLUE.findall(text))


def fitting(words: Sequence[str], clues: Clues) -> list[str]:
    return [word for word in words if all(marks(word, guess) == marked for guess, marked in clues)]


@lru_cache(maxsize=4096)
def candidates(length: int, clues: Clues) -> list[str]:
    """A secret that was set by hand may be any word, so those come in once the usual ones are ruled out."""
    return fitting(secrets(length), clues) or fitting(sorted(accepted(length)), clues)


@lru_cache(maxsize=4096)
def best_guess(length: int, clues: Clues) -> str:
    """Ties go to a word that might win."""
    # Nothing fits if the secret came from a file, and is no known word.
    left = candidates(length, clues) or [secrets(length)[0]]
    guesses = [*left, *secrets(length)] if clues and len(left) > 2 else left
    answers = np.sort(_answers(guesses, left), axis=1)
    # Each answer's place within its run of equal ones. Their sum grows with the squares of the runs.
    places = np.arange(len(left))
    starts = np.maximum.accumulate(np.where(np.diff(answers, axis=1, prepend=-1) != 0, places, 0), axis=1)
    return guesses[int((places - starts).sum(axis=1).argmin())]


def _answers(guesses: Sequence[str], words: Sequence[str]) -> NDArray[np.int32]:
    """The marks of every guess against every word, each as one number."""
    tried, hidden = (
        np.frombuffer("".join(one).encode(), np.uint8).reshape(len(one), -1) for one in (guesses, words)
    )
    missed = tried[:, None, :] != hidden[None, :, :]
    answers = np.zeros(missed.shape[:2], np.int32)
    for place in range(tried.shape[1]):
        letter = tried[:, place, None, None]
        spare = ((hidden[None] == letter) & missed).sum(axis=2)
        used = ((tried[:, None, :place] == letter) & missed[:, :, :place]).sum(axis=2)
        answers = answers * 3 + np.where(missed[:, :, place], used < spare, 2).astype(np.int32)
    return answers
