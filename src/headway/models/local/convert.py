"""Convert a Llama-family model from safetensors to an 8-bit GGUF file, without torch."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from headway.core.errors import UsageError
from headway.models.local.vocabulary import add_vocabulary

_Q8 = gguf.GGMLQuantizationType.Q8_0
_Q8_BLOCK = 32
_ROWS_AT_ONCE = 256


def read_config(folder: Path, name: str) -> dict[str, Any]:
    """The model's configuration, if it is one that can be converted."""
    config: dict[str, Any] = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    kind, scaling = config.get("model_type"), _rope(config).get("rope_type", "default")
    if (
        kind not in ("llama", "mistral")
        or scaling not in ("default", "llama3")
        or "quantization_config" in config
    ):
        raise UsageError(
            f"{name} is a {kind} model, and only plain Llama-family safetensors are converted. "
            "Name a GGUF file or a repository of GGUF files instead."
        )
    return config


def convert(folder: Path, config: dict[str, Any], target: Path) -> None:
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    add_vocabulary(writer, folder, config["vocab_size"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = {
        name: tensor
        for file in sorted(folder.glob("model*.safetensors"))
        for name, tensor in SafetensorsLocal(file).tensors.items()
        if not name.endswith("inv_freq")
    }
    # The sizes go first and the weights follow one at a time, so only one is ever in memory.
    for name, tensor in tensors.items():
        known = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if known is None:
            raise ValueError(f"llama.cpp has no place for the tensor {name}")
        shape, size = tensor.shape, math.prod(tensor.shape) * 4
        if _quantized(tensor):
            shape = gguf.quant_shape_to_byte_shape(shape, _Q8)
            writer.add_tensor_info(known, shape, np.dtype(np.uint8), math.prod(shape), _Q8)
        else:
            writer.add_tensor_info(known, shape, np.dtype(np.float32), size)
    stretch = _rope_stretch(config)
    if stretch is not None:
        writer.add_tensor_info("rope_freqs.weight", stretch.shape, stretch.dtype, stretch.nbytes)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, tensor in tensors.items():
        writer.write_tensor_data(_weights(name, tensor, _head_size(config)))
    if stretch is not None:
        writer.write_tensor_data(stretch)
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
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


def _weights(name: str, tensor: LocalTensor, head_size: int) -> NDArray[Any]:
    stored = {"BF16": np.uint16, "F16": np.float16, "F32": np.float32}[tensor.dtype]
    values = np.asarray(tensor.mmap_bytes()).view(stored).reshape(tensor.shape)
    if ".q_proj." in name or ".k_proj." in name:
        # llama.cpp rotates neighbouring rows of a head, where the original rotates its two halves.
        order = np.arange(len(values)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1).ravel()
        values = values[order]
    if not _quantized(tensor):
        return _as_float(values)
    starts = range(0, len(values), _ROWS_AT_ONCE)
    return np.concatenate([gguf.quantize(_as_float(values[at : at + _ROWS_AT_ONCE]), _Q8) for at in starts])


def _as_float(values: NDArray[Any]) -> NDArray[np.float32]:
    if values.dtype == np.uint16:  # bfloat16 is the upper half of a float32.
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def _quantized(tensor: LocalTensor) -> bool:
    return len(tensor.shape) == 2 and tensor.shape[1] % _Q8_BLOCK == 0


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
