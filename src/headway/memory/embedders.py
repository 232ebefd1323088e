"""Turn texts into vectors of length one: with a local MiniLM, or at a provider's endpoint."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from headway.core.errors import UsageError, missing_extra, unknown_name
from headway.core.text import excerpt
from headway.core.threads import in_thread
from headway.models.quirks import PROVIDERS
from headway.models.settings import ModelSettings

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


@cache
def _load_minilm() -> tuple[Any, Any]:
    import huggingface_hub
    import onnxruntime
    import tokenizers

    def fetch(file: str) -> str:
        cached = huggingface_hub.try_to_load_from_cache(MINILM, file)
        return cached if isinstance(cached, str) else os.fspath(huggingface_hub.hf_hub_download(MINILM, file))

    try:
        vocabulary, weights = fetch("tokenizer.json"), fetch("onnx/model.onnx")
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        raise UsageError(f"Cannot download {MINILM}: {excerpt(str(error))}") from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # It usually shares the cores with a language model.
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    return tokenizers.Tokenizer.from_file(vocabulary).compile(), session


class Endpoint:
    """A provider's `/embeddings`, with the same keys and retries as its language models."""

    def __init__(self, provider: str, name: str, settings: ModelSettings) -> None:
        from headway.models.embeddings import EmbeddingModel

        self.name = f"{provider}/{name}"
        self._model = EmbeddingModel(provider, name, settings)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        batches = [await self._model.embed(texts[at : at + _BATCH]) for at in range(0, len(texts), _BATCH)]
        return _unit(np.concatenate(batches))

    async def close(self) -> None:
        await self._model.close()


def _unit(vectors: NDArray[Any]) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)
