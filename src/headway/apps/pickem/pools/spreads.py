"""The chance that a team covers a pool's line, given the present one."""

from __future__ import annotations

import numpy as np

_SPREAD_OF_MARGINS = 13.4
_MARGINS = np.arange(-80, 81)
# How much more often than a bell curve says games ended with each margin from 0 to 21, in 1999 to 2018.
_KEY_NUMBERS = (
    *(0.06, 0.74, 0.71, 2.91, 0.94, 0.65, 1.15, 1.93, 0.74, 0.36, 1.33),
    *(0.62, 0.41, 0.85, 1.43, 0.45, 0.69, 1.23, 0.87, 0.50, 1.01, 1.46),
)
_WEIGHTS = np.array([_KEY_NUMBERS[abs(one)] if abs(one) < len(_KEY_NUMBERS) else 1 for one in _MARGINS])


def cover_chances(present: float, pool: float) -> tuple[float, float, float]:
    """That the home team covers the pool's line, that the away team does, and of a push.

    The present line is taken to be right: against it, both teams have the same chance.
    """
    low, high = present - 20, present + 20
    for _ in range(40):
        home, away, _push = _against(middle := (low + high) / 2, present)
        low, high = (middle, high) if home < away else (low, middle)
    return _against(low, pool)


def _against(middle: float, line: float) -> tuple[float, float, float]:
    chances = _WEIGHTS * np.exp(-(((_MARGINS - middle) / _SPREAD_OF_MARGINS) ** 2) / 2)
    home, away, push = (
        round(float(chances[np.sign(_MARGINS - line) == sign].sum() / chances.sum()), 9)
        for sign in (1, -1, 0)
    )
    return home, away, push
