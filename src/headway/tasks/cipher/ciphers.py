"""Six classical ciphers, on lower-case letters. Those that only replace letters keep the spaces."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import cycle
from string import ascii_lowercase

# The factors by which the alphabet can be multiplied and divided again.
FACTORS = (1, 3, 5, 7, 9, 11, 15, 17, 19, 21, 23, 25)
RAILS = range(2, 7)
_LABELS = "adfgvx"


def letters_of(text: str) -> str:
    return re.sub("[^a-z0-9]", "", text.lower())


def affine(text: str, factor: int, shift: int, undo: bool = False) -> str:
    """Caesar's has the factor 1, and Atbash is the factor 25 with the shift 25."""
    moved = "".join(ascii_lowercase[(factor * place + shift) % 26] for place in range(26))
    return text.translate(
        str.maketrans(moved, ascii_lowercase) if undo else str.maketrans(ascii_lowercase, moved)
    )


def vigenere(text: str, key: str, undo: bool = False) -> str:
    shifts = cycle(map(ascii_lowercase.index, key))
    return "".join(affine(char, 1, next(shifts), undo) if char.isalpha() else char for char in text)


def rail_fence(text: str, rails: int, undo: bool = False) -> str:
    text, period = letters_of(text), 2 * rails - 2
    return _reordered(text, [min(place % period, -place % period) for place in range(len(text))], undo)


def adfgvx(text: str, square: str, key: str, undo: bool = False) -> str:
    """`square` has the 36 letters and digits, row by row."""
    text = letters_of(text)
    if not undo:
        text = "".join(_LABELS[part] for char in text for part in divmod(square.index(char), 6))
    text = _reordered(text, [(key[place % len(key)], place % len(key)) for place in range(len(text))], undo)
    if not undo:
        return text
    pairs = zip(text[::2], text[1::2], strict=True)
    return "".join(square[6 * _LABELS.index(row) + _LABELS.index(column)] for row, column in pairs)


def _reordered(text: str, ranks: Sequence[int] | Sequence[tuple[str, int]], undo: bool) -> str:
    order = sorted(range(len(text)), key=ranks.__getitem__)
    return (
        "".join(char for _, char in sorted(zip(order, text, strict=True)))
        if undo
        else "".join(text[at] for at in order)
    )
