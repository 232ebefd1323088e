"""Parse TOML within limits. tomllib's time and memory grow with the square of a key's parts."""

from __future__ import annotations

import re
import tomllib
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError

DEEPEST_TOML = 64
# Each makes a table, which costs tomllib about a kilobyte.
MOST_TABLES = 50_000

# A closing quote is optional, so that no text is scanned twice.
_PART = re.compile(r"""[A-Za-z0-9_-]++|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?""")
_TOKEN = re.compile(
    r"#[^\n]*+"
    r'|"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{0,5}'
    r"|'''(?:[^']|'(?!''))*+'{0,5}"
    r"|(?P<header>^[ \t]*+\[[ \t\[]*+)?"
    rf"(?P<key>(?:{_PART.pattern})(?:[ \t]*+\.[ \t]*+(?:{_PART.pattern}))*+)(?P<end>[ \t]*+[=\]])?",
    re.MULTILINE,
)


def parse_toml(path: Path, text: str) -> dict[str, Any]:
    _check_keys(path, text)
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_hint(error, text)}") from None
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError:
        raise UsageError(f"{path} holds too long a number.") from None
    _check_depth(path, document)
    return document


def _check_keys(path: Path, text: str) -> None:
    tables = 0
    for token in _TOKEN.finditer(text):
        key, end = token["key"] or "", token["end"] or ""
        dots = len(_PART.findall(key)) - 1 if "." in key else 0
        if dots >= DEEPEST_TOML:
            line = text.count("\n", 0, token.start()) + 1
            raise UsageError(f"{path}, line {line}: This key is over the limit of {DEEPEST_TOML} parts.")
        if token["header"] and end.endswith("]"):
            tables += dots + 1
        elif end.endswith("="):
            tables += dots
        if tables > MOST_TABLES:
            raise UsageError(f"{path} has more than the limit of {MOST_TABLES:,} tables and dots in keys.")


def _check_depth(path: Path, document: dict[str, Any]) -> None:
    """What tomllib can read may still be too deep to check or to store."""
    level: list[Any] = [document]
    for _ in range(DEEPEST_TOML):
        values = (value for held in level for value in (held.values() if isinstance(held, dict) else held))
        level = [value for value in values if isinstance(value, dict | list)]
    if level:
        raise _too_deep(path)


def _too_deep(path: Path) -> UsageError:
    return UsageError(f"{path} is nested too deeply. The limit is {DEEPEST_TOML} levels.")


def _hint(error: tomllib.TOMLDecodeError, text: str) -> str:
    if re.search("escape|hex", str(error), re.IGNORECASE):
        return " Write a Windows path with / or in 'single quotes'."
    if re.search("[\u00a0\u201c\u201d]", text):
        return " It has no-break spaces or curly quotes, as a word processor leaves them."
    return ""
