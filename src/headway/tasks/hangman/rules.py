"""What Hangman shows of its word."""

from __future__ import annotations

from collections.abc import Collection
from string import ascii_lowercase

LETTERS = tuple(ascii_lowercase)


def masked(word: str, tried: Collection[str]) -> str:
    return "".join(letter if letter in tried else "_" for letter in word)
