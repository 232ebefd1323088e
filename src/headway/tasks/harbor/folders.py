"""Read a task's folder: `instruction.md`, `task.toml`, `environment/`, `tests/` and `solution/`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from headway.core.errors import UsageError
from headway.core.validation import complaints
from headway.files.caching import once_a_run
from headway.files.text import read_text
from headway.files.toml_parsing import parse_toml

NO_NETWORK = "no-network"
_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*\n)*", re.IGNORECASE)
_HOST_VARIABLE = re.compile(r"\$\{(\w+)(?::-(.*))?\}")
_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}


class LeftOut(UsageError):
    """A task cannot be run as Harbor would run it, so it gets no mark. The message is the reason."""


def left_out_notice(name: str, reason: object) -> str:
    return f"{name} is left out, since {reason}"


class Artifact(BaseModel):
    """A file or folder of the agent's that a separate verifier gets."""

    source: str
    exclude: list[str] = []


class CollectHook(BaseModel):
    """A command that runs when the agent has ended, to save what is not yet in a file."""

    command: str
    timeout_sec: float = 60
    user: str | int | None = None


class Phase(BaseModel):
    timeout_sec: float | None = None
    user: str | int | None = None
    env: dict[str, str] = {}
    network_mode: str | None = None
    environment_mode: str | None = None
    environment: dict[str, Any] | None = None
    collect: list[CollectHook] = Field(default=[], exclude=True)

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
    def network(self) -> str:
        return self.network_mode or (NO_NETWORK if self.allow_internet is False else "public")


class Config(BaseModel):
    """What Headway reads of `task.toml`."""

    metadata: dict[str, Any] = {}
    agent: Phase = Phase()
    verifier: Phase = Phase()
    solution: Phase = Phase()
    environment: Environment = Environment()
    steps: list[Any] | None = None
    artifacts: list[str | Artifact] = Field(default=[], exclude=True)


@dataclass(frozen=True, slots=True)
class Definition:
    """What one sandbox of a task is made from: the agent's, or a separate verifier's."""

    config: Environment
    # The folder of its Dockerfile and files.
    context: Path
    # The digest of that folder names its image.
    digest: str
    network: str
    # A verifier's own image holds the tests, so none are copied in.
    has_tests: bool = False

    @property
    def dockerfile(self) -> Path:
        return self.context / "Dockerfile"

    @property
    def has_loose_files(self) -> bool:
        """With no Dockerfile to place them, the folder's files go into the working folder."""
        return not self.has_tests and self.context.is_dir() and not self.dockerfile.is_file()


@dataclass(frozen=True, slots=True)
class TaskFolder:
    path: Path
    instruction: str
    config: Config
    digest: str
    environment: Definition
    # None if the tests run in the agent's sandbox.
    verifier: Definition | None

    @property
    def solution(self) -> Path:
        return self.path / "solution" / "solve.sh"

    @property
    def tests_network(self) -> str:
        return self.config.verifier.network_mode or (self.verifier or self.environment).config.network


@once_a_run
def read_folders(data: Path) -> tuple[list[TaskFolder], dict[str, str]]:
    """Read one task, or the tasks below a folder. Also return, by name, why each other one is left out."""
    if not data.is_dir():
        raise UsageError(f"There is no folder {data}. Give one task's folder, or a folder of them.")
    paths = next(filter(None, (sorted(data.glob("*/" * depth + "task.toml")) for depth in range(3))), [])
    if not paths:
        older = " Convert its task.yaml with: harbor tasks migrate" if any(data.glob("**/task.yaml")) else ""
        raise UsageError(f"{data} has no task: a folder with task.toml and instruction.md.{older}")
    folders, left_out = [], {}
    for path in paths:
        try:
            config = Config.model_validate(parse_toml(path, read_text(path, "task file")))
            folders.append(_read_folder(path.parent, config))
        except LeftOut as reason:
            left_out[path.parent.name] = str(reason)
        except ValidationError as error:
            left_out[path.parent.name] = f"its task.toml is wrong: {complaints(error)}"
        except (UsageError, OSError) as error:
            left_out[path.parent.name] = f"it cannot be read: {error}"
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


def _unmet_needs(config: Config, definition: Definition) -> Iterator[str]:
    """Name what the task needs and no kind of sandbox has."""
    environment = definition.config
    needs = {
        "several steps": config.steps,
        "the services of Docker Compose": any(definition.context.glob("docker-compose.y*ml")),
        "Windows": environment.os != "linux",
        "a GPU or a TPU": environment.gpus or environment.tpu,
        "MCP servers": environment.mcp_servers,
    }
    yield from (need for need, is_needed in needs.items() if is_needed)
    for value in (*environment.env.values(), *config.verifier.env.values(), *config.solution.env.values()):
        if (found := _HOST_VARIABLE.fullmatch(value)) and found[2] is None:
            yield f"the variable {found[1]} of this machine"


def _read_folder(folder: Path, config: Config) -> TaskFolder:
    network = config.agent.network_mode or config.environment.network
    environment = Definition(
        config.environment, folder / "environment", _digest(folder, "environment"), network
    )
    tests_digest = _digest(folder, "tests")
    verifier = _separate_verifier(config, environment, tests_digest)
    for definition in filter(None, (environment, verifier)):
        for need in _unmet_needs(config, definition):
            raise LeftOut(f"it needs {need}.")
    if not (folder / "tests" / "test.sh").is_file() and not (verifier and verifier.has_tests):
        raise LeftOut("it has no tests/test.sh, so nothing would mark it.")
    text = read_text(folder / "instruction.md", "instruction").replace("\r\n", "\n")
    instruction = _CANARY.sub("", text).strip()
    if not instruction:
        raise LeftOut("its instruction.md is empty.")
    whole = f"{instruction}{config.model_dump(exclude={'metadata'})}{environment.digest}{tests_digest}"
    whole += "".join(map(repr, (*config.artifacts, *config.verifier.collect)))
    digest = blake2b(whole.encode(), digest_size=6).hexdigest()
    return TaskFolder(folder, instruction, config, digest, environment, verifier)


def _separate_verifier(config: Config, agents: Definition, tests_digest: str) -> Definition | None:
    """Its image is the one that it names, or else that of tests/Dockerfile, or else the agent's anew."""
    stated, tests = config.verifier.environment, agents.context.with_name("tests")
    if (config.verifier.environment_mode or ("shared" if stated is None else "separate")) != "separate":
        return None
    environment = agents.config if stated is None else Environment.model_validate(stated)
    network = config.verifier.network_mode or environment.network
    image = None if stated is None else environment.docker_image
    if image or (tests / "Dockerfile").is_file() or (tests / "docker-compose.yaml").is_file():
        environment = environment.model_copy(update={"docker_image": image})
        return Definition(environment, tests, tests_digest, network, has_tests=True)
    environment = environment.model_copy(update={"docker_image": agents.config.docker_image})
    return Definition(environment, agents.context, agents.digest, network)


def _digest(folder: Path, part: str) -> str:
    """A container's build takes files of any size, so they are read in pieces."""
    digest = blake2b(digest_size=8)
    for path in sorted(Path(parent, name) for parent, _, names in os.walk(folder / part) for name in names):
        if "__pycache__" in path.parts or not path.is_file():
            continue
        if not path.resolve().is_relative_to(folder.resolve()):
            raise LeftOut(f"{path} leads outside its folder.")
        digest.update(path.relative_to(folder).as_posix().encode(errors="replace") + b"\0")
        with path.open("rb") as file:
            while piece := file.read(1 << 20):
                digest.update(piece)
    return digest.hexdigest()
