"""Find keys in the environment, `.env` or `.token`, and see that they are never written down."""

import io
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from headway.core.errors import UsageError
from headway.core.secrets import watch_variables
from headway.core.text import keep_secret
from headway.files.text import read_text

# Variables that a settings file has said where to find. They come before all others.
_appointed: dict[str, str] = {}
# True while a model is only being checked, for workers that have keys of their own.
keys_are_elsewhere = ContextVar("headway_keys_are_elsewhere", default=False)


def take_key_from(file: Path, name: str) -> None:
    if not (key := read_dotenv(file).get(name)):
        raise UsageError(f"The key file {file} has no {name}.")
    keep_secret(key.strip())
    _appointed[name] = key


def find_variable(name: str) -> str | None:
    return (_appointed.get(name) or os.environ.get(name) or _dotenv().get(name) or "").strip() or None


def find_key(names: Iterable[str]) -> str | None:
    for name in names:
        if key := find_variable(name) or (name == "OPENAI_API_KEY" and _token_file()):
            keep_secret(key)
            if not re.fullmatch(r"[!-~]+", key):
                raise UsageError(f"{name} holds a space or another character that no key has. Set it again.")
            return key
    return None


def guard_known_keys(*also: str | None) -> None:
    """A user's own code may let slip a key that Headway itself never asked for."""
    variables = _every_variable()
    watch_variables(variables)
    for name, value in variables:
        if value and (name.endswith("_API_KEY") or name in ("HF_TOKEN", *also)):
            keep_secret(value.strip())


def all_variables() -> dict[str, str]:
    """The environment, over `.env`."""
    return {name: value.strip() for name, value in reversed(_every_variable()) if value and name != "_"}


def _every_variable() -> list[tuple[str, str | None]]:
    variables: list[tuple[str, str | None]] = list(os.environ.items())
    with suppress(UsageError):  # An unreadable file is reported when a key is wanted from it.
        variables += [*_dotenv().items(), ("OPENAI_API_KEY", _token_file())]
    return variables


def _token_file() -> str | None:
    return read_text(".token", "key file").strip() if Path(".token").is_file() else None


def _dotenv() -> dict[str, str | None]:
    return read_dotenv(Path(".env")) if Path(".env").is_file() else {}


def read_dotenv(file: Path) -> dict[str, str | None]:
    """Read, but not put into the environment, where every child process would inherit it."""
    from dotenv import dotenv_values

    variables = dotenv_values(stream=io.StringIO(read_text(file, "key file")), interpolate=False)
    watch_variables(variables.items())
    return variables
