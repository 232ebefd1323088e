"""Get from a model's name to a GGUF file on this machine."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

from headway.core.errors import HeadwayError, UsageError, unknown_name
from headway.core.text import excerpt
from headway.models.local.converted import Say, Source, check_space, converted, converted_before

KNOWN_MODELS = (
    *(f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")),
    "HuggingFaceTB/SmolLM3-3B",
)
_PREFERRED_QUANTIZATIONS = ("q4_k_m", "q8_0", "q5_k_m", "q4_0")
_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:[:/](.+))?")
_SPLIT_PART = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
# Beside a model lie vision projectors, drafts for speculative decoding, and an importance matrix.
_EXTRA_KINDS = "mmproj|imatrix|mtp|draft|eagle3|dflash|dspark"
_NAMES_AN_EXTRA = re.compile(rf"(?<![a-z\d])(?:{_EXTRA_KINDS})(?![a-z\d])", re.IGNORECASE)
_QUANTIZATION = re.compile(r"q\d", re.IGNORECASE)


def split_path(name: str) -> tuple[Path, str | None] | None:
    """The file or folder that it names, if it names one, and the `:choice` after a folder."""
    if (path := Path(name).expanduser()).exists():
        return path, None
    before, _, choice = name.rpartition(":")
    return (path, choice) if before and (path := Path(before).expanduser()).is_dir() else None


def find_weights(name: str, say: Say) -> Path:
    """`name` is a GGUF file, or else a folder or a hub repository with an optional `:choice`."""
    if found := split_path(name):
        path, choice = found
        return _checked(path) if path.is_file() else _from_folder(path, choice, say)
    match = _REPOSITORY.fullmatch(name)
    if match is None or match[1].endswith(".gguf"):
        if name.endswith(".gguf"):
            path = Path(name).expanduser().resolve()
            raise UsageError(f"There is no file {path}. For an absolute path, write local//path.")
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
    if choice and models:
        raise unknown_name("GGUF file", choice, models)
    return []


def _is_extra(file: str) -> bool:
    name = Path(file).name.lower()
    if "mmproj" in name or _NAMES_AN_EXTRA.match(name):
        return True
    return "imatrix" in name and not _QUANTIZATION.search(name)


def _from_folder(folder: Path, choice: str | None, say: Say) -> Path:
    files = sorted(file.name for file in folder.iterdir())
    if chosen := choose_gguf(files, choice):
        return _checked(folder / chosen[0])
    stamp = [(str(file.resolve()), file.stat().st_mtime_ns) for file in sorted(folder.glob("*.safetensors"))]
    label = f"{folder.resolve().name}-{blake2b(repr(stamp).encode(), digest_size=6).hexdigest()}"

    def sizes(names: Sequence[str]) -> tuple[int, dict[Path, int]]:
        return sum((folder / name).stat().st_size for name in names), {}

    return converted(Source(str(folder), label, files, lambda _: folder, sizes), choice, say)


def _from_hub(repository: str, choice: str | None, say: Say) -> Path:
    label = repository.replace("/", "--")
    if ready := converted_before(label, choice):
        return ready
    import huggingface_hub as hub

    def fetch(files: Sequence[str]) -> Path:
        with _hub_errors(repository):
            paths = [hub.hf_hub_download(repository, file) for file in files]
        return Path(paths[0]).parents[files[0].count("/")]

    def sizes(files: Sequence[str]) -> tuple[int, dict[Path, int]]:
        with _hub_errors(repository):
            found = [hub.hf_hub_download(repository, file, dry_run=True) for file in files]
        missing = sum(one.file_size or 0 for one in found if one.will_download)
        return sum(one.file_size or 0 for one in found), {Path(hub.constants.HF_HUB_CACHE): missing}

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
        check_space(repository, list(sizes(chosen)[1].items()))
        return _checked(fetch(chosen) / chosen[0])
    return converted(Source(repository, label, files, fetch, sizes), choice, say)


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
