"""Where a program's request would have gone without Headway, and with which key."""

from __future__ import annotations

from dataclasses import replace
from urllib.parse import urlsplit

from headway.core.attachments import MEDIA_TYPES
from headway.core.errors import UsageError
from headway.core.options import ModelSettings, checked_url, origin
from headway.models.keys import find_key, find_variable
from headway.models.providers import locate
from headway.models.remote import RemoteModel
from headway.models.resolve import ResolvedModel, resolved_object
from headway.wire.proxied import ProxiedRequest
from headway.wire.quirks import PROVIDERS, Quirks, quirks_of

URL_VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
}
KEY_VARIABLES = {"openai": ("OPENAI_API_KEY",), "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")}


def own_provider(provider: str, name: str, settings: ModelSettings) -> ResolvedModel:
    """`name` is the model that the program asked for."""
    usual = _users_address(provider) or str(PROVIDERS[provider].url)
    url = _with_version(provider, settings.base_url or usual)
    price = settings.prices.get(f"{provider}/{name}") or settings.prices.get(name) or settings.price
    settings = replace(settings, base_url=url, price=price)
    is_usual = origin(url) == origin(usual) and not settings.api_key_env
    key = (find_key(KEY_VARIABLES[provider]) if is_usual else None) or locate(provider, name, settings)[1]
    model = _Unchanged(name, url, key, quirks_of(provider, name), settings)
    return resolved_object(f"{provider}/{name}", model, settings)


def users_gateway(model: ResolvedModel) -> dict[str, str]:
    """The settings that send a swapped-in model where the user's own clients reach its provider."""
    provider = model.name.partition("/")[0]
    if provider not in URL_VARIABLES or model.settings.base_url or not model.by_name:
        return {}
    if (url := _users_address(provider)) is None:
        return {}
    variable = model.settings.api_key_env or next(filter(find_variable, KEY_VARIABLES[provider]), None)
    return {"base_url": _with_version(provider, url)} | ({"api_key_env": variable} if variable else {})


def _users_address(provider: str) -> str | None:
    variable = next(filter(find_variable, URL_VARIABLES[provider]), None)
    try:
        return checked_url(find_variable(variable) or "") if variable else None
    except UsageError as error:
        raise UsageError(f"{variable} cannot be used. {error}") from None


def _with_version(provider: str, url: str) -> str:
    """Anthropic's clients take the address without its /v1."""
    parts = urlsplit(url)
    is_whole = provider != "anthropic" or parts.path.endswith("/v1")
    return url if is_whole else parts._replace(path=f"{parts.path}/v1").geturl()


class _Unchanged(RemoteModel):
    """Only settings that the user gave for the run change a request."""

    def __init__(self, name: str, url: str, key: str | None, quirks: Quirks, settings: ModelSettings) -> None:
        quirks = replace(quirks, sampling="always", attachment_types=MEDIA_TYPES)
        super().__init__(name, url, None, quirks, settings)
        self._key, self._has_key = key, key is not None
        self._is_token = key is not None and key == find_variable("ANTHROPIC_AUTH_TOKEN")

    def _as_sent(self, proxied: ProxiedRequest) -> ProxiedRequest:
        headers = dict(proxied.headers)
        if self._key and proxied.has_key_header and not self._is_token:
            headers["x-api-key"] = self._key
        elif self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        return replace(proxied, headers=headers).with_settings(self._writers[proxied.codec])
