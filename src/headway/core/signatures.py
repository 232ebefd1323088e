"""Tell how a user's function or method can be called."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any


def has_member(target: object, name: str) -> bool:
    return fits(getattr(target, name, None), 0)


def fits(member: object, arguments: int) -> bool:
    """False also for a method that takes other arguments: the user means something else by that name."""
    if not callable(member):
        return member is not None and not arguments
    if inspect.ismethod(member):
        return _can_call_method(member.__func__, arguments + 1)
    return can_call(member, arguments)


def can_call(function: Callable[..., Any], arguments: int) -> bool:
    return why_uncallable(function, arguments) is None


def why_uncallable(function: Callable[..., Any], arguments: int) -> str | None:
    """None if it takes that many arguments, beside any `context` and `actor`."""
    extras = {name: None for name in ("context", "actor") if takes(function, name)}
    try:
        inspect.signature(function).bind(*[None] * arguments, **extras)
    except TypeError as error:
        return str(error)
    except ValueError:  # It does not tell its signature.
        pass
    return None


_can_call_method = lru_cache(maxsize=512)(can_call)


def is_built_in(target: object) -> bool:
    made = target.func if isinstance(target, partial) else target
    return str(getattr(made, "__module__", "")).startswith("headway.")


def is_instance(target: Any, method: str) -> bool:
    return not inspect.isclass(target) and hasattr(target, method)


def takes(function: Callable[..., Any], parameter: str) -> bool:
    return parameter in shape_of(function)[1]


def shape_of(function: Callable[..., Any]) -> tuple[bool, frozenset[str]]:
    """Whether the function is async, and its parameters' names."""
    plain = getattr(function, "__func__", function)
    return _function_shape(plain) if inspect.isfunction(plain) else _function_shape.__wrapped__(plain)


@lru_cache(maxsize=512)
def _function_shape(function: Callable[..., Any]) -> tuple[bool, frozenset[str]]:
    try:
        parameters = frozenset(inspect.signature(function).parameters)
    except ValueError:  # Some built-in functions do not tell.
        parameters = frozenset()
    return inspect.iscoroutinefunction(function), parameters
