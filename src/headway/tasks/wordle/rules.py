"""How Wordle marks a guess."""

from __future__ import annotations

from collections import Counter

IN_PLACE, ELSEWHERE, ABSENT = "green", "yellow", "grey"


def marks(secret: str, guess: str) -> tuple[str, ...]:
    """Each letter of the secret marks one of the guess: the one in its place, or else the leftmost."""
    spare = Counter(own for own, guessed in zip(secret, guess, strict=True) if own != guessed)
    result = []
    for own, guessed in zip(secret, guess, strict=True):
        result.append(IN_PLACE if own == guessed else ELSEWHERE if spare[guessed] > 0 else ABSENT)
        spare[guessed] -= own != guessed
    return tuple(result)
