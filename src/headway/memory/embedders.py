"""Turn texts into vectors of length one: with a local MiniLM, or at a provider's endpoint."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from headway.core.control import current_control
from headway.core.errors import missing_extra, unknown_name
from headway.core.options import ModelSettings
from headway.core.threads import in_thread
from headway.models.local.hub import hub_file, onnx_session
from headway.models.providers import locate
from headway.net.client import HttpClient
from headway.net.faults import Fault
from headway.net.retry import Retrier
from headway.wire.decoding import decode, encode
from headway.wire.failures import error_in, failure
from headway.wire.queries import EMBEDDINGS, read_vectors, write_embedding_request
from headway.wire.quirks import PROVIDERS

Vectors = NDArray[np.float32]
MINILM = "Xenova/all-MiniLM-L6-v2"
_BATCH = 32


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    async def embed(self, texts: Sequence[str]) -> Vectors: ...

    async def close(self) -> None: ...


def make_embedder(spec: str, settings: ModelSettings) -> Embedder:
    if spec.lower() == "minilm":
        return MiniLM()
    provider, _, name = spec.partition("/")
    able = [known for known, quirks in PROVIDERS.items() if quirks.wire == "chat"]
    if provider not in able or not name:
        raise unknown_name("embedder", spec, ["minilm", *(f"{known}/NAME" for known in able)])
    return Endpoint(provider, name, settings)


class MiniLM:
    """It reads the first 128 tokens of each text."""

    name = "minilm"

    def __init__(self) -> None:
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            raise missing_extra("embeddings", "The embedder minilm")

    async def embed(self, texts: Sequence[str]) -> Vectors:
        return await in_thread(partial(self._embed, texts))

    async def close(self) -> None:
        """The model stays loaded for the next memory."""

    def _embed(self, texts: Sequence[str]) -> Vectors:
        tokenizer, session = _load_minilm()
        pooled = []
        for start in range(0, len(texts), _BATCH):
            encoded = [tokenizer.encode(text[:10_000]) for text in texts[start : start + _BATCH]]
            mask = np.array([one.attention_mask for one in encoded], np.int64)
            longest = mask.sum(axis=1).max()
            ids, mask = np.array([one.ids[:longest] for one in encoded], np.int64), mask[:, :longest]
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            pooled.append((session.run(None, inputs)[0] * mask[..., None]).sum(axis=1))
        return _unit(np.concatenate(pooled))


def load_tokenizer(file: Path) -> Any:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(file))
    # From version 1.0 it must be compiled. The extra `voice` holds it below that.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


@cache
def _load_minilm() -> tuple[Any, Any]:
    return load_tokenizer(hub_file(MINILM, "tokenizer.json")), onnx_session(
        hub_file(MINILM, "onnx/model.onnx")
    )


class Endpoint:
    """A provider's `/embeddings`, with the same keys and retries as its language models."""

    def __init__(self, provider: str, name: str, settings: ModelSettings) -> None:
        self.name = f"{provider}/{name}"
        self._model = name
        self._settings = settings
        self._url, self._key, self._quirks = locate(provider, name, settings)
        self._link: tuple[HttpClient, Retrier] | None = None

    async def embed(self, texts: Sequence[str]) -> Vectors:
        if self._link is None:
            http = HttpClient(self._url, self._quirks.authorization(self._key), self._settings.timeout)
            self._link = http, Retrier(current_control(), self._settings.retries, self._settings.rpm)
        http, retrier = self._link
        batches = [
            await retrier.call(partial(self._attempt, http, retrier, texts[at : at + _BATCH]))
            for at in range(0, len(texts), _BATCH)
        ]
        return _unit(np.concatenate(batches))

    async def close(self) -> None:
        if self._link:
            await self._link[0].close()
            self._link = None

    async def _attempt(self, http: HttpClient, retrier: Retrier, texts: Sequence[str]) -> list[list[float]]:
        await retrier.pace()
        response = await http.send(EMBEDDINGS, encode(write_embedding_request(self._model, texts)))
        payload = decode(response.body or b"")
        if response.status != 200 or error_in(payload):
            raise failure(http.origin, response, payload, self._key is not None)
        if vectors := read_vectors(payload, len(texts)):
            return vectors
        raise Fault(f"{http.origin} did not answer with one vector for each text.", "unreachable")


def _unit(vectors: NDArray[Any]) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)
