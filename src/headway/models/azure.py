"""Azure calls a model by the name of its deployment, which need not show what model it is."""

from __future__ import annotations

from headway.core.errors import ModelError, UsageError
from headway.core.messages import Reply, Request
from headway.core.options import ModelSettings
from headway.models.adapted import AdaptedModel
from headway.wire.failures import Unsupported
from headway.wire.quirks import Quirks


def split_deployment(name: str) -> tuple[str, str]:
    """The two parts of `DEPLOYMENT:MODEL`. With one part, the deployment is named for its model."""
    deployment, colon, model = name.partition(":")
    if colon and not (deployment and model):
        raise UsageError("Write azure/DEPLOYMENT:MODEL, such as azure/prod:gpt-6-luna.")
    return deployment, model or deployment


class Deployment(AdaptedModel):
    def __init__(
        self, deployment: str, model: str, url: str, key: str | None, quirks: Quirks, settings: ModelSettings
    ) -> None:
        super().__init__(deployment, url, key, quirks, settings)
        self.price_name = (quirks.prices, model)
        self._deployment = deployment
        self._model = model

    async def complete(self, request: Request) -> Reply:
        try:
            return await super().complete(request)
        except Unsupported as error:
            raise ModelError(
                f"{error} The request was written for a model named {self._model}. "
                f"If the deployment is another, name it: azure/{self._deployment}:MODEL."
            ) from None
