"""What can go wrong, sorted by who has to act on it, and the errors that many places raise."""

import math
from collections.abc import Iterable


class HeadwayError(Exception):
    """A failure whose message names the cause, and is shown without a traceback."""


class UsageError(HeadwayError):
    """A wrong name, setting or file."""


class StoreError(HeadwayError):
    """The run database cannot be read or written."""


class ModelError(HeadwayError):
    """A model gave no usable answer. The episode ends as `error` and is not scored."""


class AccessDenied(ModelError):
    """No call can succeed until a person acts, as with a bad key or a spent quota."""


class ContextOverflow(ModelError):
    """The request is longer than the model's context."""


class NoVerdict(ModelError):
    """A judge answered, but never with a verdict. A resume drops its `calls`, so that it is asked again."""

    def __init__(self, message: str, calls: int) -> None:
        super().__init__(message)
        self.calls = calls


class OutcomeUnknown(HeadwayError):
    """A call with side effects was started earlier and left no result."""


class Interruption(BaseException):
    """Unwinds an episode. Not an `Exception`, so that an agent's own handlers let it pass."""


class Paused(Interruption):
    """The run is stopping. The episode stays unfinished and unscored."""


class OutOfTokens(BaseException):
    """An agent asks after its episode's tokens are spent. Not an `Exception`, or a retry loop would spin."""


class Diverged(Interruption):
    """The episode no longer does what its journal says that it did."""

    def __init__(self, step: int, difference: str) -> None:
        super().__init__(f"step {step}: {difference}" if step else f"the start: {difference}")
        self.step = step
        self.difference = difference


def first_cause(error: BaseException) -> BaseException:
    """The first exception inside any groups that task groups have wrapped around it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def unknown_name(kind: str, name: str, known: Iterable[str], hint: str = "") -> UsageError:
    """The error for a misspelt name: the nearest valid ones, then all of them."""
    import difflib

    names = sorted(known)
    folded = {known_name.lower(): known_name for known_name in names}
    nearest = [folded[match] for match in difflib.get_close_matches(name.lower(), folded)]
    parts = [f"Unknown {kind} {name!r}."]
    if nearest:
        parts.append(f"Did you mean {' or '.join(nearest)}?")
    parts.append(f"Choose from: {', '.join(names)}." if names else "There are none to choose from.")
    return UsageError(" ".join([*parts, hint]).strip())


def missing_extra(extra: str, purpose: str) -> UsageError:
    return UsageError(
        f"{purpose} needs the extra '{extra}'. In Headway's folder, run: pip install \".[{extra}]\""
    )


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
    raise UsageError(f"{flag} must be a {'whole number' if whole else 'number'} {span}, not {value!r}.")


def check_setting(name: str, value: object, low: int, high: int) -> None:
    """The same, for a whole number that is a task's setting."""
    if value is not None and (type(value) is not int or not low <= value <= high):
        raise UsageError(
            f"The setting {name} must be a whole number from {low:,} to {high:,}, not {value!r}."
        )
