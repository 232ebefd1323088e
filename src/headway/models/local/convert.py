"""Convert a Llama-family model from safetensors to a quantized GGUF file, without torch."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from headway.core.errors import UsageError
from headway.models.local.template import SMOLLM3_TEMPLATE

Kind = gguf.GGMLQuantizationType
_ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "mistral": gguf.MODEL_ARCH.LLAMA,
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
}
_BLOCK = 32
_VALUES_AT_ONCE = 1 << 17
Type = gguf.TokenType


@dataclass(frozen=True, slots=True)
class _Tensor:
    """Stands in for an array, so that only a few of its rows are ever in memory."""

    name: str
    source: LocalTensor
    kind: Kind
    head_size: int

    @property
    def nbytes(self) -> int:
        return math.prod(gguf.quant_shape_to_byte_shape(self.source.shape, self.kind))

    def tofile(self, target: IO[bytes]) -> None:
        stored = {"BF16": np.uint16, "F16": np.float16, "F32": np.float32}[self.source.dtype]
        width, left = self.source.shape[-1], math.prod(self.source.shape)
        is_rotated = ".q_proj." in self.name or ".k_proj." in self.name
        if len(self.source.shape) == 1:
            width = 1
        at_once = max(_VALUES_AT_ONCE // (width * self.head_size), 1) * width * self.head_size
        with self.source.data_range.filename.open("rb") as file:
            file.seek(self.source.data_range.offset)
            while left:
                count = min(at_once, left)
                values, left = _as_float(np.fromfile(file, stored, count)), left - count
                if is_rotated:
                    # llama.cpp rotates neighbouring rows of a head, where the original rotates its halves.
                    values = values.reshape(-1, 2, self.head_size // 2, width).transpose(0, 2, 1, 3)
                target.write(gguf.quantize(values.reshape(count // width, width), self.kind).tobytes())


def read_config(folder: Path, name: str) -> dict[str, Any]:
    """The model's configuration, if it is one that can be converted."""
    config: dict[str, Any] = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    kind, scaling = config.get("model_type"), _rope(config).get("rope_type", "default")
    if (
        kind not in _ARCHITECTURES
        # llama.cpp takes it for granted that every fourth layer has no rotary embedding.
        or config.get("no_rope_layer_interval", 4) != 4
        or scaling not in ("default", "llama3")
        or "quantization_config" in config
    ):
        raise UsageError(
            f"{name} is a {kind} model, and only plain Llama and SmolLM safetensors are converted. "
            "Name a GGUF file or a repository of GGUF files instead."
        )
    return config


def convert(
    folder: Path,
    config: dict[str, Any],
    target: Path,
    quantization: str = "q8_0",
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> None:
    architecture = _ARCHITECTURES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization.upper()}"])
    _add_shape(writer, config)
    template = SMOLLM3_TEMPLATE.read_text("utf-8") if config["model_type"] == "smollm3" else None
    add_vocabulary(writer, folder, config["vocab_size"], template)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = [
        _Tensor(name, source, _kind_of(name, source, quantization), _head_size(config))
        for file in sorted(folder.glob("model*.safetensors"))
        for name, source in SafetensorsLocal(file).tensors.items()
        if not name.endswith("inv_freq")
    ]
    # The sizes go first, and the weights follow.
    for tensor in tensors:
        known = names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
        if known is None:
            raise ValueError(f"llama.cpp has no place for the tensor {tensor.name}")
        writer.add_tensor_info(known, tensor.source.shape, np.dtype(np.float32), tensor.nbytes, tensor.kind)
    stretch = _rope_stretch(config)
    if stretch is not None:
        writer.add_tensor_info("rope_freqs.weight", stretch.shape, stretch.dtype, stretch.nbytes)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        done, total = 0, sum(tensor.nbytes for tensor in tensors)
        for tensor in tensors:
            writer.write_tensor_data(tensor)  # type: ignore[arg-type]
            on_progress(done := done + tensor.nbytes, total)
        if stretch is not None:
            writer.write_tensor_data(stretch)
    finally:
        writer.close()


def _kind_of(name: str, source: LocalTensor, quantization: str) -> Kind:
    if len(source.shape) != 2 or source.shape[1] % _BLOCK:
        return Kind.F32
    # The layer that scores the next token loses most at four bits, and is often the embedding too.
    return (
        Kind.Q8_0
        if "embed_tokens" in name or "lm_head" in name
        else gguf.GGMLQuantizationType[quantization.upper()]
    )


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads") or config["num_attention_heads"])
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(_rope(config)["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _as_float(values: NDArray[Any]) -> NDArray[np.float32]:
    if values.dtype == np.uint16:  # bfloat16 is the upper half of a float32.
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def _head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {
        "rope_theta": config.get("rope_theta", 10_000),
        "rope_type": given.get("type", "default"),
        **given,
    }


def _rope_stretch(config: dict[str, Any]) -> NDArray[np.float32] | None:
    """Llama 3 slows its long wavelengths by a factor, leaves the short ones, and blends those between."""
    rope, size = _rope(config), _head_size(config)
    if rope["rope_type"] != "llama3":
        return None
    wavelengths = 2 * np.pi * float(rope["rope_theta"]) ** (np.arange(0, size, 2) / size)
    turns = rope["original_max_position_embeddings"] / wavelengths
    unscaled = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return np.asarray(1 / (unscaled + (1 - unscaled) / rope["factor"]), np.float32)


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int, template: str | None) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    model = tokenizer["model"]
    if model.get("type", "BPE") != "BPE":
        raise ValueError(f"its tokenizer is {model['type']}, not BPE")
    pieces = bool(model.get("byte_fallback"))
    tokens, types = [f"[unused {number}]" for number in range(size)], [Type.UNUSED] * size
    for text, number in model["vocab"].items():
        is_byte = pieces and len(text) == 6 and text.startswith("<0x")
        tokens[number], types[number] = text, Type.BYTE if is_byte else Type.NORMAL
    for added in tokenizer.get("added_tokens", ()):
        tokens[added["id"]] = added["content"]
        types[added["id"]] = Type.CONTROL if added.get("special") else Type.USER_DEFINED
    writer.add_tokenizer_model("llama" if pieces else "gpt2")
    writer.add_tokenizer_pre("default" if pieces else _splitting_rule(tokenizer.get("pre_tokenizer")))
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    if pieces:  # SentencePiece numbers its pieces in the order in which it merges them.
        writer.add_token_scores([-float(number) for number in range(size)])
    special = gguf.SpecialVocab(folder, load_merges=not pieces, n_vocab=size)
    special.add_special_token.setdefault("bos", pieces)
    special.chat_template = template or special.chat_template
    special.add_to_gguf(writer, quiet=True)


def _splitting_rule(pre_tokenizer: dict[str, Any] | None) -> str:
    """llama.cpp's name for how this tokenizer splits text before merging."""
    steps = (pre_tokenizer or {}).get("pretokenizers") or [pre_tokenizer or {}]
    kinds = [step.get("type") for step in steps]
    if kinds == ["Digits", "ByteLevel"]:
        return "smollm"
    if kinds == ["ByteLevel"]:
        return "gpt-2"
    if kinds == ["Split", "ByteLevel"] and r"\p{N}{1,3}" in steps[0]["pattern"].get("Regex", ""):
        return "llama-bpe"
    raise ValueError("its tokenizer splits text in a way that is not known here")
