"""Word search. It is ranked here, not by the database, so that every store gives the same order."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from typing import TypeVar

K = TypeVar("K")
_LONGEST_TERM = 40
# Chinese and Japanese are written without spaces, so each character stands as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_COMMON = re.compile(
    "a|an|and|are|as|at|be|by|did|do|does|for|from|had|has|have|how|in|is|it|of|on|or|s|that|the|this|to"
    "|was|were|what|when|where|which|who|with"
)
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ies|ied|ing|ed|es|(?<![su])s|e|y)$")
# BM25's usual constants: how fast repeats of a word stop counting, and how much length matters.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75


def terms_of(text: str) -> list[str]:
    """The words that matter, without case, accents or English endings."""
    plain = text.casefold()
    if not plain.isascii():
        plain = "".join(
            char for char in unicodedata.normalize("NFKD", plain) if not unicodedata.combining(char)
        )
    return [_stem(word)[:_LONGEST_TERM] for word in _WORD.findall(plain) if not _COMMON.fullmatch(word)]


def _stem(word: str) -> str:
    stem = _ENDING.sub("", word)
    doubled = (
        word in (f"{stem}ing", f"{stem}ed")
        and len(stem) > 3
        and stem[-1] == stem[-2]
        and stem[-1] not in "lsfz"
    )
    return stem[:-1] if doubled else stem


def bm25(
    query: Collection[str], matches: Mapping[K, list[str]], count: int, total_length: int
) -> dict[K, float]:
    """Scores for `matches`, which must be all of the `count` texts that have any term of the query."""
    found = {key: Counter(term for term in terms if term in query) for key, terms in matches.items()}
    holders = Counter(term for counts in found.values() for term in counts)
    rarity = {term: math.log(1 + (max(count - n, 0) + 0.5) / (n + 0.5)) for term, n in holders.items()}
    scores = {}
    for key, counts in found.items():
        relative_length = len(matches[key]) * count / max(total_length, 1)
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_length)
        scores[key] = sum(rarity[term] * n / (n + damping) for term, n in counts.items())
    return scores
