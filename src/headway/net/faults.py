"""Failures that may pass, and how long to wait before trying again."""

from __future__ import annotations

import math
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from headway.core.errors import ModelError
from headway.core.messages import NO_USAGE, Usage

# "unreachable" also covers an address where something other than a model answers.
FaultKind = Literal["unreachable", "rate_limit", "passing"]
FIRST_DELAY = 0.5
LONGEST_BACKOFF = 8.0
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?(ms|s|m(?!illi)|h)"
# Gemini writes `"retryDelay": "17s"` and "retry in 17.4s", OpenAI "try again in 1m2s",
# and Azure "retry after 6 seconds".
_DELAY = re.compile(
    rf"(?:retryDelay\W{{1,8}}|(?:retry|try again) (?:in|after) )((?:{_AMOUNT})+)", re.IGNORECASE
)


class Fault(ModelError):
    """A failure that is worth another try."""

    # What the server says that it billed all the same.
    usage: Usage = NO_USAGE
    # The request went out and its answer was lost, so it may have been billed in full.
    lost = False
    # The characters of the reply that came before it failed.
    received = 0
    # An empty reply that may be the model's own.
    empty = False

    def __init__(self, message: str, kind: FaultKind = "passing", delay: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.delay = delay


def lost(message: str) -> Fault:
    fault = Fault(message)
    fault.lost = True
    return fault


def worth_retrying(status: int, headers: Mapping[str, str]) -> bool:
    """The rule that OpenAI's and Anthropic's SDKs share."""
    told = headers.get("x-should-retry")
    return told == "true" if told in ("true", "false") else status in (408, 409, 429) or status >= 500


def asked_delay(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks for, if it says."""
    for name, in_a_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) / in_a_second
            if math.isfinite(seconds) and seconds >= 0:
                return seconds
    from email.utils import parsedate_to_datetime

    with suppress(KeyError, ValueError, OverflowError):
        seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
        if seconds > 0:
            return seconds
    return None


def delay_in_text(text: str) -> float | None:
    """The seconds that an error's body asks for. Gemini rounds `retryDelay` down, so the longest counts."""
    delays = [
        sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(_AMOUNT, found[1].lower()))
        for found in _DELAY.finditer(text)
    ]
    return max(delays, default=0) or None


def backoff(failures: int) -> float:
    return min(FIRST_DELAY * 2.0 ** min(failures - 1, 30), LONGEST_BACKOFF) * random.uniform(0.75, 1)
