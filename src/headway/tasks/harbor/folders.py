"""Read a task's folder: `instruction.md`, `task.toml`, `environment/`, `tests/` and `solution/`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from headway.core.errors import UsageError
from headway.core.validation import complaints
from headway.files.text import read_bytes, read_text
from headway.files.toml_parsing import parse_toml
from headway.sandbox.files import MOST_BYTES, paths_in

_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)*", re.IGNORECASE)
_HOST_VARIABLE = re.compile(r"\$\{(\w+)(?::-(.*))?\}")
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}


class Phase(BaseModel):
    timeout_sec: float | None = None
    user: str | int | None = None
    env: dict[str, str] = {}
    network_mode: str | None = None
    environment_mode: str | None = None
    environment: dict[str, Any] | None = None

    @property
    def user_name(self) -> str | None:
        return None if self.user is None else str(self.user)


class Healthcheck(BaseModel):
    command: str
    interval_sec: float = 5
    timeout_sec: float = 30
    start_period_sec: float = 0
    retries: int = 3


class Environment(BaseModel):
    build_timeout_sec: float = 600
    docker_image: str | None = None
    os: str = "linux"
    memory_mb: int | None = None
    storage_mb: int | None = None
    # The earlier spellings, such as "2G".
    memory: str | None = None
    storage: str | None = None
    gpus: int | None = None
    tpu: Any = None
    mcp_servers: list[Any] = []
    env: dict[str, str] = {}
    healthcheck: Healthcheck | None = None
    workdir: str | None = None
    network_mode: str | None = None
    allow_internet: bool | None = None

    @property
    def wants_network(self) -> bool:
        return self.network_mode != "no-network" if self.network_mode else self.allow_internet is not False


class Config(BaseModel):
    """What Headway reads of `task.toml`."""

    metadata: dict[str, Any] = {}
    agent: Phase = Phase()
    verifier: Phase = Phase()
    solution: Phase = Phase()
    environment: Environment = Environment()
    steps: list[Any] | None = None


@dataclass(frozen=True, slots=True)
class TaskFolder:
    path: Path
    instruction: str
    config: Config
    digest: str
    # Of `environment/` alone, which names its image.
    environment_digest: str

    @property
    def dockerfile(self) -> Path:
        return self.path / "environment" / "Dockerfile"


def read_folders(data: Path) -> tuple[list[TaskFolder], list[str]]:
    """One task, or the tasks below a folder. With them comes why each of the others is left out."""
    if not data.is_dir():
        raise UsageError(f"There is no folder {data}. Give one task's folder, or a folder of them.")
    paths = next(filter(None, (sorted(data.glob("*/" * depth + "task.toml")) for depth in range(3))), [])
    if not paths:
        older = " Convert its task.yaml with: harbor tasks migrate" if any(data.glob("**/task.yaml")) else ""
        raise UsageError(f"{data} has no task: a folder with task.toml and instruction.md.{older}")
    folders, left_out = [], []
    for path in paths:
        config = _read_config(path)
        if need := next(_unmet_needs(path.parent, config), None):
            left_out.append(f"{path.parent.name} is left out, since it needs {need}.")
        else:
            folders.append(_read_folder(path.parent, config))
    if not folders:
        raise UsageError(f"No task in {data} can be run. {left_out[0]}")
    return folders, left_out


def variables_of(given: dict[str, str]) -> dict[str, str]:
    """Harbor fills ${NAME} from the host. Here it takes its default, so that no key gets in."""
    return {
        name: found[2] if (found := _HOST_VARIABLE.fullmatch(value)) else value
        for name, value in given.items()
    }


def megabytes(stated: int | None, text: str | None) -> int | None:
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([KMG])B?\s*", (text or "").upper())
    return stated or (int(float(found[1]) * _MEGABYTES[found[2]]) if found else None)


def _read_config(path: Path) -> Config:
    try:
        return Config.model_validate(parse_toml(path, read_text(path, "task file")))
    except ValidationError as error:
        raise UsageError(f"{path}: {complaints(error)}") from None


def _unmet_needs(folder: Path, config: Config) -> Iterator[str]:
    environment, verifier = config.environment, config.verifier
    needs = {
        "several steps": config.steps,
        "Docker Compose": any(folder.glob("environment/docker-compose.y*ml")),
        "Windows": environment.os != "linux",
        "a GPU or a TPU": environment.gpus or environment.tpu,
        "MCP servers": environment.mcp_servers,
        "a separate container for its tests": verifier.environment_mode == "separate"
        or (verifier.environment is not None and verifier.environment_mode is None),
    }
    yield from (need for need, is_needed in needs.items() if is_needed)
    for value in (*environment.env.values(), *verifier.env.values(), *config.solution.env.values()):
        if (found := _HOST_VARIABLE.fullmatch(value)) and found[2] is None:
            yield f"the variable {found[1]} of this machine"


def _read_folder(folder: Path, config: Config) -> TaskFolder:
    if not (folder / "tests" / "test.sh").is_file():
        raise UsageError(f"{folder} has no tests/test.sh, so nothing would mark it.")
    text = read_text(folder / "instruction.md", "instruction").replace("\r\n", "\n")
    instruction = _CANARY.sub("", text).strip()
    if not instruction:
        raise UsageError(f"{folder / 'instruction.md'} is empty.")
    environment = _digest(folder, "environment")
    whole = f"{instruction}{config.model_dump(exclude={'metadata'})}{environment}{_digest(folder, 'tests')}"
    return TaskFolder(
        folder, instruction, config, blake2b(whole.encode(), digest_size=6).hexdigest(), environment
    )


def _digest(folder: Path, part: str) -> str:
    digest = blake2b(digest_size=8)
    for name, path in paths_in(folder / part, part, folder).items() if (folder / part).exists() else ():
        digest.update(name.encode(errors="replace") + b"\0" + read_bytes(path, "task's file", MOST_BYTES))
    return digest.hexdigest()
