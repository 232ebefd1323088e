"""The table of formats, and what is looked up in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal

from headway.core.messages import RawReply
from headway.core.text import to_json
from headway.wire.chat import CHAT
from headway.wire.codec import Codec
from headway.wire.decoding import WRONG_SHAPE, table
from headway.wire.incoming import Turn, read_turns
from headway.wire.messages import MESSAGES
from headway.wire.queries import EMBEDDINGS, MODELS
from headway.wire.responses import RESPONSES

# A provider's first format gives the form of its errors.
CODECS: dict[str, Codec] = {codec.name: codec for codec in (CHAT, RESPONSES, MESSAGES)}

Purpose = Literal["generate", "count", "embed", "list"]
POSTS: dict[str, tuple[Codec, Purpose]] = {
    **{codec.path: (codec, "generate") for codec in CODECS.values()},
    EMBEDDINGS: (CHAT, "embed"),
    **{codec.counting_path: (codec, "count") for codec in CODECS.values() if codec.counting_path},
}
_LISTING = re.compile(MODELS + r"(?:/\w[\w.:@-]*){0,3}")


def route_of(method: str, path: str) -> tuple[Codec, Purpose] | None:
    """None for a request that is none of the formats'."""
    if method == "GET" and _LISTING.fullmatch(path):
        return CHAT, "list"
    return POSTS.get(path) if method == "POST" else None


def provider_of(path: str, headers: Iterable[str]) -> str:
    """Name the provider that a request was meant for, even if nobody serves its path."""
    names = set(map(str.lower, headers))
    marked = (codec for codec in CODECS.values() if codec.header)
    return next(
        (codec for codec in marked if path.startswith(codec.path) or codec.header in names), CHAT
    ).provider


def error_reply(provider: str, status: int, message: str, code: str | None = None) -> RawReply:
    """Write an error in the provider's own form, so that its clients show it and do not retry."""
    codec = next(codec for codec in CODECS.values() if codec.provider == provider)
    return RawReply(to_json(codec.write_error(status, f"Headway: {message}", code)), status)


def overflow_reply(provider: str, cause: str) -> RawReply:
    """In the words by which frameworks know that they must shorten the conversation."""
    return error_reply(provider, 400, f"prompt is too long. {cause}", "context_length_exceeded")


def read_log(messages: Any, system: Any = None) -> list[Turn]:
    """Read a conversation from a file, which does not say what format it has."""
    turns = read_turns(messages, system)
    for turn in turns:
        if counts := table(turn.figures.pop("usage", None)):
            turn.figures |= _tokens_in(counts)
    return turns


def _tokens_in(counts: Mapping[str, Any]) -> dict[str, int]:
    """Two formats name the input alike, but one counts cached tokens apart. So the larger reading holds."""
    tokens: dict[str, int] = {}
    for codec in CODECS.values():
        with suppress(*WRONG_SHAPE):
            usage = codec.read_usage({"usage": counts})
            read = {"input_tokens": usage.input, "output_tokens": usage.output}
            for (name, number), field in zip(read.items(), codec.token_fields, strict=True):
                if type(counts.get(field)) is int and counts[field] >= 0:
                    tokens[name] = max(tokens.get(name, 0), number)
    return tokens
