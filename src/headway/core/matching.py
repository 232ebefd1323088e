"""Match a user's regular expression under a time limit, since some take years on a short text."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import excerpt

MOST_SECONDS = 1.0


def is_found(pattern: re.Pattern[str], text: str) -> bool:
    return _matches(_limited(pattern).search, pattern, text)


def is_full_match(pattern: re.Pattern[str], text: str) -> bool:
    return _matches(_limited(pattern).fullmatch, pattern, text)


def _matches(match: Any, pattern: re.Pattern[str], text: str) -> bool:
    try:
        return match(text, timeout=MOST_SECONDS) is not None
    except TimeoutError:
        raise UsageError(
            f"The pattern {excerpt(pattern.pattern, 80)} took more than {MOST_SECONDS:g} s on "
            f"{excerpt(text, 40)!r}. Rewrite it so that no repeated part can match one text in two ways."
        ) from None


@lru_cache(maxsize=256)
def _limited(pattern: re.Pattern[str]) -> Any:
    import regex

    # The two libraries number their flags differently.
    flags = sum(regex.RegexFlag[str(flag.name)] for flag in re.RegexFlag(pattern.flags))
    return regex.compile(pattern.pattern, flags)
