"""A small cross-encoder, which reads a query beside each text and says how well they go together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from headway.core.errors import missing_extra
from headway.memory.embedders import load_tokenizer
from headway.models.local.ctranslate import Checkpoint, converted
from headway.models.local.engine import thread_count

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_LONGEST_QUERY, _LONGEST_TEXT = 64, 160
# Texts of like length go together, so that little is padding.
_BATCH = 8


def can_rerank() -> bool:
    return all(map(find_spec, ("ctranslate2", "safetensors", "tokenizers", "huggingface_hub")))


def relevance(query: str, texts: Sequence[str]) -> list[float]:
    """A logit for each text, from about -11 to 11. It blocks, and the first call may download the model."""
    tokenizer, encoder, classifier = _load()

    def tokens(text: str, most: int) -> list[int]:
        start, *body, end = tokenizer.encode(text[: most * 16]).ids
        return [start, *body[:most], end]

    asked = tokens(query, _LONGEST_QUERY)
    pairs = [asked + tokens(text, _LONGEST_TEXT)[1:] for text in texts]
    order, scores = sorted(range(len(pairs)), key=lambda place: len(pairs[place])), [0.0] * len(pairs)
    for start in range(0, len(order), _BATCH):
        places = order[start : start + _BATCH]
        batch = [pairs[place] for place in places]
        sides = [[0] * len(asked) + [1] * (len(pair) - len(asked)) for pair in batch]
        pooled = np.array(encoder.forward_batch(batch, token_type_ids=sides).pooler_output)
        for place, score in zip(places, pooled @ classifier[:-1] + classifier[-1], strict=True):
            scores[place] = float(score)
    return scores


@cache
def _load() -> tuple[Any, Any, Any]:
    if not can_rerank():
        raise missing_extra("embeddings", "The reranker")
    import ctranslate2

    folder = converted(RERANKER, _describe)
    encoder = ctranslate2.Encoder(str(folder), compute_type="int8", intra_threads=thread_count())
    return load_tokenizer(folder / "tokenizer.json"), encoder, np.load(folder / "classifier.npy")


def _describe(bert: Checkpoint, folder: Path) -> Any:
    from ctranslate2 import specs
    from ctranslate2.specs.common_spec import EmbeddingsMerge

    encoder = specs.TransformerEncoderSpec(
        bert.config["num_hidden_layers"],
        bert.config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    for part, kind in zip(encoder.embeddings, ("word", "token_type"), strict=True):
        part.weight = bert[f"bert.embeddings.{kind}_embeddings.weight"]
    encoder.position_encodings.encodings = bert["bert.embeddings.position_embeddings.weight"]
    bert.fill_norm(encoder.layernorm_embedding, "bert.embeddings.LayerNorm")
    for number, layer in enumerate(encoder.layer):
        at, attention = f"bert.encoder.layer.{number}", layer.self_attention
        bert.fill_linear(
            attention.linear[0], *(f"{at}.attention.self.{one}" for one in ("query", "key", "value"))
        )
        bert.fill_linear(attention.linear[1], f"{at}.attention.output.dense")
        bert.fill_norm(attention.layer_norm, f"{at}.attention.output.LayerNorm")
        bert.fill_linear(layer.ffn.linear_0, f"{at}.intermediate.dense")
        bert.fill_linear(layer.ffn.linear_1, f"{at}.output.dense")
        bert.fill_norm(layer.ffn.layer_norm, f"{at}.output.LayerNorm")
    spec = specs.TransformerEncoderModelSpec(encoder, pooling_layer=True)
    bert.fill_linear(spec.pooler_dense, "bert.pooler.dense")
    spec.register_vocabulary(bert.vocabulary())
    spec.config.unk_token, spec.config.layer_norm_epsilon = "[UNK]", bert.config["layer_norm_eps"]
    np.save(folder / "classifier.npy", np.append(bert["classifier.weight"], bert["classifier.bias"]))
    return spec
