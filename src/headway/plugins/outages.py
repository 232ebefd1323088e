"""Tell an exception that means an outage from one that means a fault in the user's code."""

from headway.core.errors import ModelError, StoreError

# An agent may call a provider through a client of its own. These are the bases of the errors with which
# the OpenAI and Anthropic SDKs, httpx, requests and aiohttp say that no answer came.
_NO_ANSWER = frozenset(
    {"APIConnectionError", "TransportError", "ConnectionError", "Timeout", "ClientConnectionError"}
)
_NOT_THE_CALLERS_FAULT = frozenset({401, 402, 403, 408, 429, *range(500, 600)})
_DEEPEST_CAUSE = 10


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
