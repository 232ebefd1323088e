"""Describe an exception from a user's code, and tell whether it means an outage."""

import sysconfig
import traceback
from pathlib import Path

from headway.core.errors import HeadwayError, ModelError, StoreError, first_cause
from headway.core.text import clean, excerpt

_LONGEST = 600
# An agent may call a provider through a client of its own. These are the bases of the errors with which
# the OpenAI and Anthropic SDKs, httpx, requests and aiohttp say that no answer came.
_NO_ANSWER = frozenset(
    {"APIConnectionError", "TransportError", "ConnectionError", "Timeout", "ClientConnectionError"}
)
_NOT_THE_CALLERS_FAULT = frozenset({401, 402, 403, 408, 429, *range(500, 600)})
_DEEPEST_CAUSE = 10


def describe(error: BaseException) -> str:
    error = first_cause(error)
    if isinstance(error, HeadwayError):
        return clean(str(error))
    line = excerpt(f"{type(error).__name__}: {error}" if str(error) else type(error).__name__, _LONGEST)
    if isinstance(error, SyntaxError | ModuleNotFoundError):
        return line
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename[0] != "<"]
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), str(Path(__file__).parents[1]))
    frames = [frame for frame in frames if not frame.filename.startswith(libraries)] or frames
    return f"{line} (at {Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else line


def is_outage(error: BaseException) -> bool:
    """It, or an exception that it was raised from, says that a server could not be used."""
    cause: BaseException | None = error
    for _ in range(_DEEPEST_CAUSE):
        if cause is None:
            break
        if isinstance(cause, ModelError | StoreError) or _status_of(cause) in _NOT_THE_CALLERS_FAULT:
            return True
        if any(kind.__name__ in _NO_ANSWER for kind in type(cause).__mro__):
            return True
        reason = getattr(cause, "reason", None)  # Where urllib keeps it.
        cause = reason if isinstance(reason, BaseException) else cause.__cause__
    return False


def _status_of(error: BaseException) -> int | None:
    holder = getattr(error, "response", error)
    status = getattr(holder, "status_code", None) or getattr(error, "status", None)
    return status if isinstance(status, int) else None
