"""Hangman's reference player. It knows which words may be secrets, and tries the likeliest letter."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from headway.core.records import Observation
from headway.tasks.hangman.rules import LETTERS, masked
from headway.tasks.words.lists import accepted, secrets

_STANDING = re.compile(r"Word: ([a-z_ ]+)\. Wrong letters: ([a-z ]+)\.")


class Standing(NamedTuple):
    shown: str
    tried: frozenset[str]


class HangmanSolver:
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
