"""A request that a program sent, on its way through Headway."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from headway.core.messages import Envelope, Request

GENERATING = ("chat/completions", "responses", "messages")


class ReplyStream(Protocol):
    """Where a reply's events go as they arrive."""

    def push(self, events: str) -> None: ...

    def start_over(self) -> None:
        """The stream was cut, and the call is made again."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ProxiedRequest(Envelope):
    """Only the envelope's own fields are stored. Its `kind` is the path, such as chat/completions."""

    # The whole body, or None for a GET. `data` is its bytes, while it is as the program sent it.
    body: Mapping[str, Any] | None = field(default=None, compare=False)
    data: bytes | None = field(default=None, compare=False)
    query: str = field(default="", compare=False)
    headers: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    # Whether the program gave its key as x-api-key, and not as a bearer token.
    has_key_header: bool = field(default=False, compare=False)
    stream: ReplyStream | None = field(default=None, compare=False)

    @property
    def path(self) -> str:
        return self.kind

    @property
    def is_billed(self) -> bool:
        return self.is_generation or self.path == "embeddings"


def proxied_in(request: Request) -> ProxiedRequest | None:
    """None for one of Headway's own requests, and for one that was read from the store."""
    return request.envelope if isinstance(request.envelope, ProxiedRequest) else None


def as_proxied(request: Request) -> ProxiedRequest:
    assert isinstance(request.envelope, ProxiedRequest)
    return request.envelope
