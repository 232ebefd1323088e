"""Turn `--set KEY=VALUE` into a constructor's arguments, by its annotations."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable, Mapping
from configparser import ConfigParser
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin

from headway.core.errors import UsageError, unknown_name

_WANTED = {int: "a whole number", float: "a number", bool: "true or false"}


def parameters_of(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(factory, eval_str=True).parameters)
    except NameError:  # An annotation that only a type checker can see.
        return dict(inspect.signature(factory).parameters)
    except ValueError:
        return {}


def named_parameters(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    variable = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return {name: one for name, one in parameters_of(factory).items() if one.kind not in variable}


def bind(factory: Callable[..., Any], settings: Mapping[str, Any], task: str) -> dict[str, Any]:
    """Every argument that the task will get, its defaults included."""
    named = named_parameters(factory)
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters_of(factory).values())
    arguments = {name: one.default for name, one in named.items() if one.default is not one.empty}
    for key, value in settings.items():
        name = key.replace("-", "_")
        if name in named:
            arguments[name] = _convert(key, value, named[name]) if isinstance(value, str) else value
        elif takes_any:
            arguments[name] = value
        else:
            raise unknown_name(f"{task} setting", key, named)
    if missing := [name for name in named if name not in arguments]:
        raise UsageError(f"{task} needs the setting {missing[0]}. Add: --set {missing[0]}=VALUE")
    return arguments


def _convert(key: str, text: str, parameter: inspect.Parameter) -> Any:
    kind = parameter.annotation
    if kind is parameter.empty or isinstance(kind, str):
        kind = type(parameter.default)
    if get_origin(kind) in (Union, types.UnionType):
        kinds = [option for option in get_args(kind) if option is not types.NoneType]
        kind = str if str in kinds else kinds[0]
    if get_origin(kind) is Literal:
        choices = {str(choice).lower(): choice for choice in get_args(kind)}
        if text.lower() not in choices:
            raise unknown_name(f"value of {key}", text, choices)
        return choices[text.lower()]
    if isinstance(kind, type) and issubclass(kind, Path):
        return Path(text).expanduser().resolve()
    if kind not in _WANTED:
        return text
    try:
        return ConfigParser.BOOLEAN_STATES[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        raise UsageError(f"The setting {key} must be {_WANTED[kind]}, not {text!r}.") from None
