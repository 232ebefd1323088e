"""Which words may be secrets, and which are accepted as guesses.

The secrets are pyspellchecker's most frequent words, less inflections, names and anything offensive. They
are listed here, so that a seed keeps its secret when that package changes.
"""

from __future__ import annotations

import gzip
import json
from functools import cache
from importlib.resources import files
from pathlib import Path

from headway.core.errors import UsageError

LENGTHS = range(4, 9)


@cache
def secrets(length: int) -> tuple[str, ...]:
    listed = Path(__file__).with_name("secrets.txt").read_text(encoding="utf-8").split()
    return tuple(word for word in listed if len(word) == length)


@cache
def frequencies() -> dict[str, int]:
    counts = json.loads(gzip.decompress((files("spellchecker") / "resources/en.json.gz").read_bytes()))
    return {
        word: count for word, count in counts.items() if word.isascii() and word.isalpha() and word.islower()
    }


@cache
def accepted(length: int) -> frozenset[str]:
    return frozenset(word for word in frequencies() if len(word) == length).union(secrets(length))


def checked_length(length: int | None, secret: str | None, usual: int) -> int:
    chosen = length if length is not None else len(secret) if secret else usual
    if chosen not in LENGTHS:
        raise UsageError(f"A secret has {LENGTHS[0]} to {LENGTHS[-1]} letters, not {chosen}.")
    if secret is not None and secret.lower() not in accepted(chosen):
        raise UsageError(f"The secret must be an English word of {chosen} letters, not {secret!r}.")
    return chosen
