"""Fetch and load the small models that search and speak."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError
from headway.core.text import excerpt


def hub_file(repository: str, file: str) -> Path:
    """`repository` may also be a folder. What was downloaded before needs no network."""
    if (folder := Path(repository).expanduser()).is_dir():
        if not (folder / file).is_file():
            raise UsageError(f"The folder {folder} has no {file}.")
        return folder / file
    import huggingface_hub

    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, file)
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(repository, file))
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        raise UsageError(f"Cannot download {file} of {repository}: {excerpt(str(error))}") from None


def turn_off_onnx_telemetry() -> None:
    """Before onnxruntime is imported. It would report to its maker, and keep an id for this machine."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def onnx_session(weights: Path) -> Any:
    turn_off_onnx_telemetry()
    import onnxruntime

    onnxruntime.set_seed(0)  # A voice draws noise, and the same words should give the same sound.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # It usually shares the cores with a language model.
    options.log_severity_level = 3
    try:
        return onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors have no common base.
        raise UsageError(f"Cannot load {weights}: {excerpt(str(error))}") from None
