"""The cache of models that were converted from safetensors."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from headway.core.errors import UsageError, unknown_name
from headway.core.text import excerpt
from headway.files.atomic import staged
from headway.files.places import cache_folder

Say = Callable[[str], object]
# Part of every converted file's name. Raise it when the converter's output changes.
_CONVERSION = 1
# A converted file's size, as a share of that of 16-bit weights, with a little to spare.
_SIZES = {"q8_0": 0.55, "q4_0": 0.35}
# A smaller model is converted before anyone would wonder.
_LARGE = 500_000_000


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    label: str
    files: Sequence[str]
    # Gives the folder that then holds those files.
    fetch: Callable[[Sequence[str]], Path]
    # Gives their size, and the bytes that fetching them would add to a folder.
    sizes: Callable[[Sequence[str]], tuple[int, dict[Path, int]]]


def converted_before(label: str, choice: str | None) -> Path | None:
    quantization = _quantization(label, choice)
    return target if quantization in _SIZES and (target := _target(label, quantization)).exists() else None


def converted(source: Source, choice: str | None, say: Say) -> Path:
    weights = [file for file in source.files if re.fullmatch(r"model[^/]*\.safetensors", file)]
    if not weights or not {"config.json", "tokenizer.json"} <= set(source.files):
        raise UsageError(
            f"{source.name} has no GGUF model, and no safetensors with config.json and tokenizer.json."
        )
    if (quantization := _quantization(source.label, choice)) not in _SIZES:
        raise unknown_name("quantization", quantization, _SIZES)
    target = _target(source.label, quantization)
    return convert_once(source.name, target, lambda: _convert(source, weights, quantization, target, say))


def convert_once(name: str, target: Path, convert: Callable[[], None]) -> Path:
    """Of several processes that want one model, the first converts it and the others wait."""
    from filelock import FileLock

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                convert()
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise UsageError(f"Cannot convert {name} into {target.parent}: {excerpt(str(error))}.") from None
    return target


def check_space(name: str, wanted: Sequence[tuple[Path, int]]) -> None:
    """Folders on one disk share its space."""
    places = [(next(one for one in (path, *path.parents) if one.exists()), size) for path, size in wanted]
    for folder, _ in places:
        needed = sum(size for other, size in places if other.stat().st_dev == folder.stat().st_dev)
        if needed > (free := shutil.disk_usage(folder).free):
            raise UsageError(
                f"{name} needs {_gigabytes(needed)} on the disk of {folder}, which has {_gigabytes(free)} "
                "free. Make room, or point HF_HOME (downloads) or HEADWAY_CACHE (converted models) elsewhere."
            )


def _convert(source: Source, weights: list[str], quantization: str, target: Path, say: Say) -> None:
    from headway.models.local.convert import convert, read_config

    small = [
        one for one in source.files if re.fullmatch(r"tokenizer(_config)?\.json|chat_template\.\w+", one)
    ]
    # The configuration says whether the weights are worth their download.
    config = read_config(source.fetch(["config.json"]), source.name)
    size, downloads = source.sizes(weights)
    is_wide = (config.get("dtype") or config.get("torch_dtype")) == "float32"
    result = round(size * _SIZES[quantization] / (2 if is_wide else 1))
    check_space(source.name, [*downloads.items(), (target.parent, result)])
    say(f"Fetching {source.name} ({_gigabytes(size)}) and converting it for llama.cpp. This is done once.")
    said = 0

    def show(done: int, total: int) -> None:
        nonlocal said
        if total > _LARGE and (fifths := 5 * done // total) > said:
            said = fifths
            say(f"Converting: {20 * fifths}% of {_gigabytes(total)}")

    with staged(target) as partial:
        convert(source.fetch(small + weights), config, partial, quantization, show)


def _quantization(label: str, choice: str | None) -> str:
    """Stored runs name their model without one, so the default for a model can never change."""
    return choice.lower() if choice else "q4_0" if "smollm3" in label.lower() else "q8_0"


def _target(label: str, quantization: str) -> Path:
    return cache_folder("models") / f"{label}.v{_CONVERSION}.{quantization}.gguf"


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB"
