"""Follow a Dockerfile in bubblewrap, which has no images: the host's programs stand in for its FROM."""

from __future__ import annotations

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from headway.core.errors import UsageError
from headway.core.text import excerpt
from headway.files.text import read_text
from headway.sandbox.base import Launch
from headway.sandbox.episode import EpisodeSandbox, why_it_failed
from headway.sandbox.files import paths_in, read_file
from headway.tasks.harbor.folders import LeftOut

USE_A_CONTAINER = "bubblewrap has no images and no root, so use --sandbox podman or --sandbox docker."
_READ_ONLY = re.compile(r"/(?:usr|s?bin|lib(?:32|64)?)/")
_ARCHIVE = re.compile(r"\.(?:tar(?:\.\w+)?|t[gbx]z)$")


@dataclass(frozen=True, slots=True)
class Run:
    command: str
    folder: str
    environment: dict[str, str]


@dataclass(frozen=True, slots=True)
class Copy:
    source: Path
    target: str
    # The files to copy, by their paths in the sandbox.
    files: dict[str, Path]
    mode: str | None


@dataclass(slots=True)
class Recipe:
    image: str = ""
    folder: str = "/"
    environment: dict[str, str] = field(default_factory=dict)
    entrypoint: list[str] = field(default_factory=list)
    steps: list[Copy | Run] = field(default_factory=list)


def read_recipe(dockerfile: Path, search_path: str) -> Recipe:
    recipe, arguments = Recipe(), {"PATH": search_path}
    for instruction, rest in _instructions(dockerfile):
        known = arguments | recipe.environment
        try:
            is_later_stage = instruction == "FROM" and recipe.image
            if is_later_stage or (instruction in ("COPY", "ADD") and re.search("--from|<<|://", rest)):
                raise ValueError("It needs a real build.")
            if instruction == "RUN":
                if re.search(r"--mount=\S*(?:type=bind|from=|source=)", rest):
                    raise ValueError("It needs a real build.")
                command = shlex.join(_words(rest)) if _is_list(rest) else re.sub(r"^(--\S+ +)+", "", rest)
                recipe.steps.append(Run(command, recipe.folder, known))
            elif instruction == "ENTRYPOINT":
                recipe.entrypoint = _words(rest) if _is_list(rest) else ["/bin/sh", "-c", rest]
            elif instruction in ("FROM", "WORKDIR", "ENV", "ARG", "COPY", "ADD"):
                words = [Template(word).safe_substitute(known) for word in _words(rest)]
                _follow(recipe, arguments, instruction, words, dockerfile.parent)
        except (ValueError, IndexError, UsageError) as error:
            where = f"{instruction} {excerpt(rest, 60)}"
            raise LeftOut(f"its Dockerfile has {where}: {error} {USE_A_CONTAINER}") from None
    return recipe


def base_images(dockerfile: Path) -> Iterator[str]:
    """Name the images that a build starts from, where the Dockerfile states them plainly."""
    stages = {"scratch"}
    for instruction, rest in _instructions(dockerfile):
        if instruction == "FROM" and (words := rest.split()):
            if words[0] not in stages and not re.search(r"^--|\$", words[0]):
                yield words[0]
            stages.add(words[-1])


async def follow_recipe(recipe: Recipe, sandbox: EpisodeSandbox, timeout: float) -> None:
    for step in recipe.steps:
        if isinstance(step, Copy):
            await _copy(step, sandbox)
            continue
        folder = shlex.quote(step.folder)
        launch = Launch(f"mkdir -p {folder}; cd {folder}\n{step.command}", step.environment)
        if not (result := await sandbox.launch(launch, timeout=timeout)).ok:
            raise LeftOut(
                f"its Dockerfile's RUN {excerpt(step.command, 60)} failed: {why_it_failed(result)} "
                + USE_A_CONTAINER
            )


async def _copy(step: Copy, sandbox: EpisodeSandbox) -> None:
    files, target = step.files, shlex.quote(step.target)
    if step.source.is_dir():
        await sandbox.launch(Launch(f"mkdir -p {target}"))
    elif (await sandbox.launch(Launch(f"[ -d {target} ]"))).ok:
        files = {posixpath.join(step.target, step.source.name): step.source}
    await sandbox.write_async({name: read_file(path) for name, path in files.items()})
    if step.mode and files:
        await sandbox.launch(Launch(f"xargs -0 chmod {shlex.quote(step.mode)}"), "\0".join(files))


def _follow(
    recipe: Recipe, arguments: dict[str, str], instruction: str, words: list[str], context: Path
) -> None:
    if instruction == "FROM":
        recipe.image = [word for word in words if not word.startswith("--")][0]  # noqa: RUF015
    elif instruction == "WORKDIR":
        recipe.folder = posixpath.normpath(posixpath.join(recipe.folder, words[0]))
        recipe.steps.append(Run(":", recipe.folder, {}))
    elif instruction == "ENV" and "=" not in words[0]:
        recipe.environment[words[0]] = " ".join(words[1:])
    elif instruction in ("ENV", "ARG"):
        values = recipe.environment if instruction == "ENV" else arguments
        values.update(word.partition("=")[::2] for word in words)
    else:
        recipe.steps += _copies(instruction, words, recipe.folder, context)


def _copies(instruction: str, words: list[str], folder: str, context: Path) -> Iterator[Copy]:
    *patterns, target = (word for word in words if not word.startswith("--"))
    mode = next((word.partition("=")[2] for word in words if word.startswith("--chmod=")), None)
    is_folder, target = target.endswith(("/", ".")), posixpath.normpath(posixpath.join(folder, target))
    if _READ_ONLY.match(f"{target}/"):
        raise ValueError("That folder is this machine's, and read-only.")
    for pattern in (posixpath.normpath(pattern.lstrip("/") or ".") for pattern in patterns):
        has_wildcard = re.search(r"[*?\[]", pattern)
        for source in sorted(context.glob(pattern)) if has_wildcard else [context / pattern]:
            is_filtered = (has_wildcard or source.is_dir()) and (context / ".dockerignore").is_file()
            if is_filtered or (instruction == "ADD" and _ARCHIVE.search(source.name)):
                raise ValueError("Only a real build reads .dockerignore or unpacks an archive.")
            place = posixpath.join(target, source.name) if is_folder and source.is_file() else target
            yield Copy(source, place, paths_in(source, place, context), mode)


def _is_list(text: str) -> bool:
    return bool(re.match(r'\[\s*["\]]', text))


def _words(text: str) -> list[str]:
    return list(map(str, json.loads(text))) if _is_list(text) else shlex.split(text)


def _instructions(dockerfile: Path) -> Iterator[tuple[str, str]]:
    lines, line = iter(read_text(dockerfile, "Dockerfile").splitlines()), ""
    for part in lines:
        if not part.strip() or part.lstrip().startswith("#"):
            continue
        line += part.rstrip().removesuffix("\\")
        if part.rstrip().endswith("\\"):
            continue
        instruction, rest, line = *[*line.split(maxsplit=1), "", ""][:2], ""
        if document := re.search(r"""<<-?["']?(\w+)["']?""", rest):
            body = []
            while (inner := next(lines, document[1])).strip() != document[1]:
                body.append(inner)
            rest = "\n".join(body if rest == document[0] else [rest, *body, document[1]])
        yield instruction.upper(), rest
