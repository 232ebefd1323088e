"""Recognise speech with Whisper, and tell speech from silence with Silero's detector."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from headway.apps.chat.voice.audio import FRAME, Samples
from headway.core.errors import UsageError, unknown_name
from headway.models.local.ctranslate import Checkpoint, converted
from headway.models.local.engine import thread_count
from headway.models.local.hub import hub_file, turn_off_onnx_telemetry

_SIZE = re.compile(r"(?:tiny|base|small|medium)(?:\.en)?|large-v[23](?:-turbo)?")
# What the detector hears of the frame before.
_OVERLAP = 64


class Recogniser:
    """`model` is a size, a hub repository with safetensors, or a folder of either format."""

    def __init__(self, model: str, language: str) -> None:
        from faster_whisper import WhisperModel

        if not (_SIZE.fullmatch(model.lower()) or "/" in model or Path(model).is_dir()):
            raise unknown_name("Whisper model", model, ["tiny", "base", "small", "medium", "large-v3-turbo"])
        source = f"openai/whisper-{model.lower()}" if _SIZE.fullmatch(model.lower()) else model
        folder = source if Path(source, "model.bin").is_file() else str(converted(source, _describe))
        try:
            self._model = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=thread_count())
        except RuntimeError as error:
            raise UsageError(f"Cannot load the Whisper model {folder}: {error}") from None
        self._language = None if language.lower() == "auto" else language.lower()
        if self._language and self._language not in self._model.supported_languages:
            raise unknown_name("language", language, ["auto", *self._model.supported_languages])

    def words_in(self, samples: Samples) -> str:
        parts, _ = self._model.transcribe(
            samples, self._language, beam_size=1, temperature=0, without_timestamps=True, max_new_tokens=200
        )
        text = " ".join(part.text.strip() for part in parts)
        # It writes what is not speech in brackets.
        return text if re.search(r"\w", re.sub(r"[\[(*].*?[\])*]", "", text)) else ""


class SpeechDetector:
    """It follows one stream of frames."""

    def __init__(self) -> None:
        turn_off_onnx_telemetry()
        from faster_whisper.vad import get_vad_model

        self._session = get_vad_model().session
        self._state = [np.zeros((1, 1, 128), np.float32)] * 2
        self._heard = np.zeros(_OVERLAP + FRAME, np.float32)

    def likelihood(self, frame: Samples) -> float:
        self._heard = np.concatenate([self._heard[-_OVERLAP:], frame])
        inputs = {"input": self._heard[None], "h": self._state[0], "c": self._state[1]}
        result, *self._state = self._session.run(None, inputs)
        return float(result.flat[0])


def _describe(whisper: Checkpoint, folder: Path) -> Any:
    from ctranslate2.specs import WhisperSpec

    config, generation = whisper.config, whisper.read_json("generation_config.json")
    sizes = [
        config[f"{side}_{size}"] for side in ("encoder", "decoder") for size in ("layers", "attention_heads")
    ]
    spec = WhisperSpec(*sizes)
    for name in ("conv1", "conv2"):
        whisper.fill_linear(getattr(spec.encoder, name), f"model.encoder.{name}")
    for side in ("encoder", "decoder"):
        stack = getattr(spec, side)
        stack.position_encodings.encodings = whisper[f"model.{side}.embed_positions.weight"]
        whisper.fill_norm(stack.layer_norm, f"model.{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            at = f"model.{side}.layers.{number}"
            _fill_attention(whisper, layer.self_attention, f"{at}.self_attn", ["qkv"])
            if side == "decoder":
                _fill_attention(whisper, layer.attention, f"{at}.encoder_attn", ["q", "kv"])
            whisper.fill_linear(layer.ffn.linear_0, f"{at}.fc1")
            whisper.fill_linear(layer.ffn.linear_1, f"{at}.fc2")
            whisper.fill_norm(layer.ffn.layer_norm, f"{at}.final_layer_norm")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = whisper[
        "model.decoder.embed_tokens.weight"
    ]
    spec.register_vocabulary(whisper.vocabulary())
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    shutil.copyfile(
        hub_file(whisper.repository, "preprocessor_config.json"), folder / "preprocessor_config.json"
    )
    return spec


def _fill_attention(whisper: Checkpoint, part: Any, at: str, groups: list[str]) -> None:
    for linear, letters in zip(part.linear, groups, strict=False):
        whisper.fill_linear(linear, *(f"{at}.{letter}_proj" for letter in letters))
    whisper.fill_linear(part.linear[-1], f"{at}.out_proj")
    whisper.fill_norm(part.layer_norm, f"{at}_layer_norm")
