"""Print a share as a percentage. The viewer's `percent`, in format.js, follows the same rule."""

# Sums of floats miss 0 and 1 by less than this, and no count of episodes comes so near.
_NOISE_DIGITS = 12


def percent(share: float, digits: int = 0, *, signed: bool = False) -> str:
    """Only all is 100% and only none is 0%. A share near either gets more decimals: 99.6%, 0.04%."""
    size = abs(share) * 100
    if round(abs(share), _NOISE_DIGITS) in (0, 1):
        size = round(size)
    while size not in (0, 100) and round(size, digits) in (0, 100):
        digits += 1
    sign = "-" if share < 0 and size else "+" if signed else ""
    return f"{sign}{size:.{digits}f}%"
