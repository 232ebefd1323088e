"""The built-in hosted providers: where each is, and which key may go there."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from headway.core.errors import ModelError, UsageError
from headway.core.messages import Reply, Request
from headway.core.options import ModelSettings, checked_url, origin
from headway.models.adapted import AdaptedModel
from headway.models.keys import find_key, find_variable, keys_are_elsewhere
from headway.models.remote import RemoteModel
from headway.wire.failures import Unsupported
from headway.wire.quirks import OLLAMA_CLOUD, PROVIDERS, Quirks, quirks_of


def locate(provider: str, name: str, settings: ModelSettings) -> tuple[str, str | None, Quirks]:
    """Where this model is, the key that may be sent there, and how it differs from others."""
    own_url = PROVIDERS[provider].url
    elsewhere = settings.base_url is not None and origin(settings.base_url) != origin(own_url)
    quirks = quirks_of(provider, name, elsewhere)
    if provider == "ollama" and urlsplit(settings.base_url or "").hostname == "ollama.com":
        # There every model is a cloud model, and its name does not say so.
        quirks = replace(quirks, **OLLAMA_CLOUD)
    return _address(provider, quirks, settings), _key(provider, quirks, settings, elsewhere), quirks


def _connect(provider: str, name: str, settings: ModelSettings) -> RemoteModel:
    if provider == "azure":
        deployment, model = _split_deployment(name)
        return _Deployment(deployment, model, *locate(provider, model, settings), settings)
    return AdaptedModel(name, *locate(provider, name, settings), settings)


def _split_deployment(name: str) -> tuple[str, str]:
    """The two parts of `DEPLOYMENT:MODEL`. With one part, the deployment is named for its model."""
    deployment, colon, model = name.partition(":")
    if colon and not (deployment and model):
        raise UsageError("Write azure/DEPLOYMENT:MODEL, such as azure/prod:gpt-6-luna.")
    return deployment, model or deployment


class _Deployment(AdaptedModel):
    """Azure calls a model by the name of its deployment, which need not show what model it is."""

    def __init__(
        self, deployment: str, model: str, url: str, key: str | None, quirks: Quirks, settings: ModelSettings
    ) -> None:
        super().__init__(deployment, url, key, quirks, settings)
        self.price_name = (quirks.prices, model)
        self._model = model

    async def complete(self, request: Request) -> Reply:
        try:
            return await super().complete(request)
        except Unsupported as error:
            raise ModelError(
                f"{error} The request was written for a model named {self._model}. "
                f"If the deployment is another, name it: azure/{self._name}:MODEL."
            ) from None


def _address(provider: str, quirks: Quirks, settings: ModelSettings) -> str:
    url = settings.base_url or quirks.url or find_variable(quirks.url_variable or "")
    if url is None:
        raise UsageError(f"{provider} needs an address. Set {quirks.url_variable}, or give --base-url.")
    parts = urlsplit(checked_url(url))
    if not parts.path and provider != "openai":
        parts = parts._replace(path=urlsplit(quirks.url).path if quirks.url else "/openai/v1")
    return parts.geturl()


def _key(provider: str, quirks: Quirks, settings: ModelSettings, elsewhere: bool) -> str | None:
    # A key that was given in place of its variable's name is still refused, or it would be stored.
    if keys_are_elsewhere.get() and re.fullmatch(r"[A-Z_][A-Z_\d]*|", settings.api_key_env or ""):
        return None
    if settings.api_key_env is not None:
        # Not echoed: the likeliest mistake is to give the key itself.
        if not re.fullmatch(r"[A-Za-z_]\w*", settings.api_key_env) or not (
            key := find_key([settings.api_key_env])
        ):
            raise UsageError(
                "The variable that --api-key-env names is unset or empty. Give its name, not the key, "
                "and set it in the environment or as NAME=... in .env here."
            )
        return key
    if elsewhere or not quirks.needs_key:
        return None
    if key := find_key(quirks.key_variables):
        return key
    variable = quirks.key_variables[0]
    raise UsageError(
        f"{provider} needs a key. Set {variable} in the environment, or add {variable}=... to .env here."
    )


def __getattr__(provider: str) -> partial[RemoteModel]:
    """Each row of the table is an entry point."""
    name = provider.replace("_", "-")
    if name not in PROVIDERS:
        raise AttributeError(provider)
    factory = partial(_connect, name)
    factory.__doc__ = PROVIDERS[name].summary
    return factory
