"""Check a body against a TypedDict from an official SDK, more strictly than pydantic would.

Unknown fields are errors, and nothing is coerced or checked lazily.
"""

import types
from collections import abc
from functools import cache
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from anthropic.types.beta.message_create_params import MessageCreateParams as BetaMessages
from anthropic.types.message_create_params import MessageCreateParams
from openai.types.chat.completion_create_params import CompletionCreateParams
from openai.types.responses.response_create_params import ResponseCreateParams
from typing_extensions import NotRequired, Required, get_type_hints, is_typeddict  # noqa: UP035

REQUEST_TYPES = {
    "completions": CompletionCreateParams,
    "responses": ResponseCreateParams,
    "messages": MessageCreateParams,
}


def request_errors(call, without=()):
    kind = BetaMessages if "anthropic-beta" in call.request.headers else REQUEST_TYPES[call.wire]
    found = errors({name: value for name, value in call.body.items() if name not in without}, kind, "body")
    # OpenAI's types lack this field. It goes only to a server that sent it, as the fake one does.
    return [one for one in found if not one.endswith("].reasoning_content is unknown")]


@cache
def fields_of(kind):
    return get_type_hints(kind, include_extras=True)


def is_required(hint):
    return get_origin(hint) is Required or (get_origin(hint) is Annotated and is_required(get_args(hint)[0]))


def errors(value, kind, place):
    origin, args = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return []
    if origin in (Required, NotRequired, Annotated):
        return errors(value, args[0], place)
    if origin in (Union, types.UnionType):
        return min((errors(value, option, place) for option in args), key=len)
    if origin is Literal:
        return [] if value in args else [f"{place}: {value!r} is not one of {args}"]
    if is_typeddict(kind) and isinstance(value, dict):
        hints = fields_of(kind)
        found = [f"{place}.{name} is unknown" for name in value if name not in hints]
        found += [
            f"{place}.{name} is missing"
            for name, hint in hints.items()
            if is_required(hint) and name not in value
        ]
        return found + [
            one
            for name in value.keys() & hints
            for one in errors(value[name], hints[name], f"{place}.{name}")
        ]
    if origin in (dict, abc.Mapping) and isinstance(value, dict):
        return [one for name, item in value.items() for one in errors(item, args[1], f"{place}.{name}")]
    if origin in (list, abc.Iterable, abc.Sequence) and isinstance(value, list):
        return [one for at, item in enumerate(value) for one in errors(item, args[0], f"{place}[{at}]")]
    fits = type(value) is kind or (kind is float and type(value) is int)
    return [] if fits else [f"{place}: {value!r} is not a {kind}"]
