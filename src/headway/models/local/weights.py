"""Get from a model's name to a GGUF file on this machine."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

from headway.core.errors import HeadwayError, UsageError, unknown_name
from headway.core.text import excerpt
from headway.files.places import cache_folder

KNOWN_MODELS = tuple(f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B"))
# Part of every converted file's name. Raise it when the converter's output changes.
_CONVERSION = 1
_PREFERRED_QUANTIZATIONS = ("q4_k_m", "q8_0", "q5_k_m", "q4_0")
_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:[:/](.+))?")
_SPLIT_PART = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
# Beside a model lie vision projectors, drafts for speculative decoding, and an importance matrix.
_EXTRA_KINDS = "mmproj|imatrix|mtp|draft|eagle3|dflash|dspark"
_NAMES_AN_EXTRA = re.compile(rf"(?<![a-z\d])(?:{_EXTRA_KINDS})(?![a-z\d])", re.IGNORECASE)
_QUANTIZATION = re.compile(r"q\d", re.IGNORECASE)
Say = Callable[[str], object]


def find_weights(name: str, say: Say) -> Path:
    """`name` is a GGUF file, a folder, or a hub repository with an optional `:choice` of file."""
    path = Path(name).expanduser()
    if path.is_file():
        return _checked(path)
    if path.is_dir():
        files = sorted(file.name for file in path.iterdir())
        if chosen := choose_gguf(files, None):
            return _checked(path / chosen[0])
        stamp = [
            (str(file.resolve()), file.stat().st_mtime_ns) for file in sorted(path.glob("*.safetensors"))
        ]
        label = f"{path.resolve().name}-{blake2b(repr(stamp).encode(), digest_size=6).hexdigest()}"
        return _converted(name, label, files, lambda _: path, say)
    match = _REPOSITORY.fullmatch(name)
    if match is None or match[1].endswith(".gguf"):
        if name.endswith(".gguf"):
            raise UsageError(f"There is no file {path.resolve()}. For an absolute path, write local//path.")
        raise _unknown(name, "It is not a file, a folder or a hub repository.")
    return _from_hub(match[1], match[2], say)


def choose_gguf(files: Sequence[str], choice: str | None) -> list[str]:
    """The parts of the one model to use, first part first."""
    models = sorted(file for file in files if file.endswith(".gguf"))
    if not (choice and _NAMES_AN_EXTRA.search(choice)):
        # A whole model may be named for its MTP layers or its matrix. It is taken when no other is there.
        models = [file for file in models if not _is_extra(file)]
        models = [file for file in models if not _NAMES_AN_EXTRA.search(file)] or models
    for wanted in [choice.lower()] if choice else [*_PREFERRED_QUANTIZATIONS, ""]:
        if matching := [file for file in models if wanted in file.lower()]:
            stem = _SPLIT_PART.sub("", min(matching, key=len))
            return [file for file in matching if _SPLIT_PART.sub("", file) == stem]
    if choice:
        raise unknown_name("GGUF file", choice, models)
    return []


def _is_extra(file: str) -> bool:
    name = Path(file).name.lower()
    if "mmproj" in name or _NAMES_AN_EXTRA.match(name):
        return True
    return "imatrix" in name and not _QUANTIZATION.search(name)


def _from_hub(repository: str, choice: str | None, say: Say) -> Path:
    label = repository.replace("/", "--")
    if choice is None and _target(label).exists():
        return _target(label)
    import huggingface_hub as hub

    def fetch(files: Sequence[str]) -> Path:
        with _hub_errors(repository):
            paths = [hub.hf_hub_download(repository, file) for file in files]
        return Path(paths[0]).parents[files[0].count("/")]

    try:
        with _hub_errors(repository):
            files = hub.list_repo_files(repository)
    except UsageError:
        # Without a network, what was downloaded before still serves.
        with suppress(OSError):
            folder = Path(hub.snapshot_download(repository, local_files_only=True))
            if chosen := choose_gguf([str(file.relative_to(folder)) for file in folder.rglob("*")], choice):
                return _checked(folder / chosen[0])
        raise
    if chosen := choose_gguf(files, choice):
        return _checked(fetch(chosen) / chosen[0])
    return _converted(repository, label, files, fetch, say)


def _converted(
    name: str, label: str, files: Sequence[str], fetch: Callable[[Sequence[str]], Path], say: Say
) -> Path:
    from filelock import FileLock

    from headway.models.local.convert import convert, read_config

    target = _target(label)
    weights = [file for file in files if re.fullmatch(r"model[^/]*\.safetensors", file)]
    if not weights or not {"config.json", "tokenizer.json"} <= set(files):
        raise UsageError(f"{name} has no GGUF model, and no safetensors with config.json and tokenizer.json.")
    small = [file for file in files if re.fullmatch(r"tokenizer(_config)?\.json|chat_template\.\w+", file)]
    partial = target.with_suffix(".partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                say(f"Fetching {name} and converting it for llama.cpp. This is done once.")
                # The configuration says whether the weights are worth their download.
                config = read_config(fetch(["config.json"]), name)
                convert(fetch(small + weights), config, partial)
                partial.replace(target)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise UsageError(f"Cannot convert {name} into {target.parent}: {excerpt(str(error))}.") from None
    return target


def _target(label: str) -> Path:
    return cache_folder("models") / f"{label}.v{_CONVERSION}.q8_0.gguf"


@contextmanager
def _hub_errors(repository: str) -> Iterator[None]:
    try:
        yield
    except HeadwayError:
        raise
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
            raise _unknown(
                repository, "The hub does not have it, or it is gated and needs HF_TOKEN."
            ) from None
        raise UsageError(f"Cannot download {repository}: {excerpt(str(error))}") from None


def _unknown(name: str, why: str) -> UsageError:
    import difflib

    nearest = difflib.get_close_matches(name, KNOWN_MODELS, n=3, cutoff=0)
    return UsageError(f"Unknown model local/{name}. {why} Known to work: local/{', local/'.join(nearest)}.")


def _checked(path: Path) -> Path:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise UsageError(f"{path} is not a GGUF file. For safetensors, name the folder that holds them.")
    return path
