"""How a model is reached and how it samples."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from headway.core.checks import check_number
from headway.core.errors import UsageError, unknown_name

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_CAP_FIELDS = frozenset({"max_tokens", "max_completion_tokens", "max_output_tokens"})
_OUTPUT_CAP = 4096
OUTPUT_CAP_WITH_REASONING = 16_000


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelSettings:
    """What is left as None is not sent, so the provider's own default holds. No key is ever kept here."""

    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    reasoning: str | None = None
    # More fields for the request's body, in the provider's spelling.
    extra: Mapping[str, Any] = field(default_factory=dict)
    constrain: bool = True
    stream: bool = False
    context_tokens: int | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    timeout: float = 600.0
    retries: int | None = None
    rpm: float | None = None
    # US dollars for a million tokens: input, output and, if it differs, cached input.
    price: tuple[float, ...] | None = None
    # The same for models by name, such as a judge.
    prices: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    cache: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "stop", (self.stop,) if isinstance(self.stop, str) else tuple(self.stop))
        check_number("temperature", self.temperature, 0)
        check_number("top_p", self.top_p, 0, 1)
        check_number("max_tokens", self.max_tokens, 1, whole=True)
        check_number("context_tokens", self.context_tokens, 64, whole=True)
        check_number("timeout", self.timeout, 0.01)
        check_number("retries", self.retries, 0, whole=True)
        check_number("rpm", self.rpm, 0.01)
        if self.reasoning is not None and self.reasoning not in _EFFORTS:
            raise unknown_name("reasoning effort", str(self.reasoning), _EFFORTS)
        if caps := sorted(self.extra.keys() & _CAP_FIELDS):
            raise UsageError(
                f"Give {caps[0]} as --max-tokens, not in --extra, so that a budget can count on it."
            )
        if not all(self.stop):
            raise UsageError("A stop string cannot be empty.")
        if self.price is not None:
            object.__setattr__(self, "price", _checked_price(self.price))
        if not isinstance(self.prices, Mapping):
            raise UsageError('Give prices by model, such as prices={"openai/NAME": (2.5, 10)}')
        object.__setattr__(self, "prices", {name: _checked_price(one) for name, one in self.prices.items()})
        if self.base_url is not None:
            object.__setattr__(self, "base_url", checked_url(self.base_url))

    def changed(self, changes: Mapping[str, Any]) -> ModelSettings:
        """A key that was named for one server does not follow a change of address."""
        settings = replace(self, **changes)
        if "prices" in changes:
            settings = replace(settings, prices={**self.prices, **settings.prices})
        moved = origin(settings.base_url) != origin(self.base_url)
        return replace(settings, api_key_env=None) if moved and "api_key_env" not in changes else settings

    @property
    def output_cap(self) -> int:
        """The most that a reply may take, where a number has to be named."""
        return self.max_tokens or (
            _OUTPUT_CAP if self.reasoning in (None, "none") else OUTPUT_CAP_WITH_REASONING
        )


MODEL_OPTIONS = frozenset(setting.name for setting in fields(ModelSettings))


def _checked_price(price: object) -> tuple[float, ...]:
    if not isinstance(price, tuple | list) or len(price) not in (2, 3):
        raise UsageError("A price is dollars for a million tokens in and out, such as --price 2.5,10")
    for part in price:
        check_number("price", part, 0)
    return tuple(price)


def origin(url: str | None) -> tuple[str, str]:
    return urlsplit((url or "").lower())[:2]


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.strip().isprintable() or " " in url.strip():
        raise UsageError(
            "The base URL must look like http://localhost:8000/v1, with http:// or https:// first."
        )
    names = [name.lower() for name, _ in parse_qsl(parts.query)]
    if "@" in parts.netloc or any(
        word in name for name in names for word in ("key", "token", "secret", "sig")
    ):
        raise UsageError(
            "The base URL is stored with the run, so it cannot hold a key or a password. "
            "Put the key in a variable, and name that with --api-key-env."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path, fragment="").geturl()
