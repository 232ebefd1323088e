"""Convert safetensors for CTranslate2 with numpy alone. Its own converter needs PyTorch."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from headway.files.atomic import staged
from headway.files.places import cache_folder
from headway.models.local.converted import convert_once
from headway.models.local.hub import hub_file

# Part of every converted folder's name. Raise it when the output changes.
_CONVERSION = 1


class Checkpoint:
    """A model's published files, and ways to copy its tensors into the parts of a CTranslate2 spec."""

    def __init__(self, repository: str) -> None:
        from safetensors.numpy import load_file

        self.repository = repository
        self.config = self.read_json("config.json")
        self._tensors = load_file(hub_file(repository, "model.safetensors"))

    def __getitem__(self, name: str) -> Any:
        return self._tensors[name].astype(np.float32)

    def read_json(self, file: str) -> Any:
        return json.loads(hub_file(self.repository, file).read_text(encoding="utf-8"))

    def vocabulary(self) -> list[str]:
        tokenizer = self.read_json("tokenizer.json")
        known = {number: token for token, number in tokenizer["model"]["vocab"].items()}
        known |= {added["id"]: added["content"] for added in tokenizer["added_tokens"]}
        return [known.get(number, f"<unused {number}>") for number in range(self.config["vocab_size"])]

    def fill_linear(self, part: Any, *names: str) -> None:
        """Several layers that read one input become one."""
        weights = [self[f"{name}.weight"] for name in names]
        biases = [
            self[f"{name}.bias"] if f"{name}.bias" in self._tensors else np.zeros(len(weight), np.float32)
            for name, weight in zip(names, weights, strict=True)
        ]
        part.weight, part.bias = np.concatenate(weights), np.concatenate(biases)

    def fill_norm(self, part: Any, name: str) -> None:
        part.gamma, part.beta = self[f"{name}.weight"], self[f"{name}.bias"]


def converted(repository: str, describe: Callable[[Checkpoint, Path], Any]) -> Path:
    """The folder of the converted model. `describe` gives its spec, and may leave more files there."""
    source = Path(repository).expanduser()
    label = re.sub(r"[/\\:]", "--", str(source.resolve()) if source.is_dir() else repository)
    target = cache_folder("models") / f"{label}.v{_CONVERSION}.ct2"

    def convert() -> None:
        with staged(target) as partial:
            partial.mkdir()
            spec = describe(Checkpoint(repository), partial)
            spec.validate()
            spec.optimize(quantization="int8")
            spec.save(str(partial))
            shutil.copyfile(hub_file(repository, "tokenizer.json"), partial / "tokenizer.json")

    return target if target.exists() else convert_once(repository, target, convert)
