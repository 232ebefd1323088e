"""OpenAI's `/embeddings`, as the compatible servers speak it too."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from headway.core.control import current_control
from headway.core.options import ModelSettings
from headway.models.providers import locate
from headway.net.client import HttpClient
from headway.net.faults import Fault
from headway.net.retry import Retrier
from headway.wire.decoding import decode, encode
from headway.wire.failures import error_in, failure
from headway.wire.queries import EMBEDDINGS, read_vectors, write_embedding_request


class EmbeddingModel:
    def __init__(self, provider: str, name: str, settings: ModelSettings) -> None:
        self._name = name
        self._settings = settings
        self._url, self._key, self._quirks = locate(provider, name, settings)
        self._link: tuple[HttpClient, Retrier] | None = None

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if self._link is None:
            http = HttpClient(self._url, self._quirks.authorization(self._key), self._settings.timeout)
            self._link = http, Retrier(current_control(), self._settings.retries, self._settings.rpm)
        return await self._link[1].call(partial(self._attempt, *self._link, texts))

    async def close(self) -> None:
        if self._link:
            await self._link[0].close()
            self._link = None

    async def _attempt(self, http: HttpClient, retrier: Retrier, texts: Sequence[str]) -> list[list[float]]:
        await retrier.pace()
        response = await http.send(EMBEDDINGS, encode(write_embedding_request(self._name, texts)))
        payload = decode(response.body or b"")
        if response.status != 200 or error_in(payload):
            raise failure(http.origin, response, payload, self._key is not None)
        if vectors := read_vectors(payload, len(texts)):
            return vectors
        raise Fault(f"{http.origin} did not answer with one vector for each text.", "unreachable")
