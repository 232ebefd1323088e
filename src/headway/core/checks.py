"""Checks of settings, shared by the command and the library."""

import math

from headway.core.errors import UsageError


def check_number(name: str, value: object, low: float, high: float = math.inf, whole: bool = False) -> None:
    """Refuse anything but None or a finite number from `low` to `high`."""
    if value is None:
        return
    if isinstance(value, int if whole else int | float) and not isinstance(value, bool):
        assert isinstance(value, int | float)
        if low <= value <= high and value != math.inf:
            return
    span = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
    flag = "--" + name.replace("_", "-")
    raise UsageError(f"{flag} must be a {'whole ' * whole}number {span}, not {value!r}.")


def check_setting(name: str, value: object, low: int, high: int) -> None:
    """The same, for a whole number that is a task's setting."""
    if value is not None and (type(value) is not int or not low <= value <= high):
        raise UsageError(
            f"The setting {name} must be a whole number from {low:,} to {high:,}, not {value!r}."
        )
