"""The ciphers' reference player. Without a key it tries them all, the most English result first."""

from __future__ import annotations

import math
import re

from headway.core.records import Observation
from headway.tasks.cipher import ciphers
from headway.tasks.words.lists import frequencies

_LONGEST_WORD = 10
# As logarithms: the words that were counted, and the cost of a letter that is in no word.
_ALL_WORDS, _STRAY_LETTER = 21.0, 15.0


class CipherSolver:
    blocking = False

    def __init__(self) -> None:
        self._readings: list[str] = []

    def act(self, observation: Observation) -> str:
        if not self._readings:
            ((told, text),) = re.findall(r"Cipher: (.*)\nText: (.*)", observation.text)
            self._readings = sorted(_readings(told, text), key=_strangeness)
        return self._readings.pop(0)


def _readings(told: str, text: str) -> list[str]:
    key = "".join(re.findall(r"with the key (\w+)", told))
    if told.startswith("Vigenère"):
        return [ciphers.vigenere(text, key, undo=True)]
    if told.startswith("ADFGVX"):
        return [ciphers.adfgvx(text, ciphers.letters_of(told.partition("square:")[2]), key, undo=True)]
    if told.startswith("Rail"):
        return [ciphers.rail_fence(text, rails, undo=True) for rails in ciphers.RAILS]
    return [
        ciphers.affine(text, factor, shift, undo=True) for factor in ciphers.FACTORS for shift in range(26)
    ]


def _strangeness(text: str) -> float:
    """The cost of the likeliest way to cut it into words."""
    known = frequencies()
    if " " in text:
        return sum(len(word) for word in text.split() if word not in known)
    costs = [0.0]
    for end in range(1, len(text) + 1):
        starts = (start for start in range(max(end - _LONGEST_WORD, 0), end) if text[start:end] in known)
        words = (costs[start] + _ALL_WORDS - math.log(known[text[start:end]]) for start in starts)
        costs.append(min([costs[-1] + _STRAY_LETTER, *words]))
    return costs[-1]
