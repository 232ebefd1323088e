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
from headway.sandbox.files import FileTree, read_tree

USE_A_CONTAINER = "bubblewrap has no images and no root, so use --sandbox podman or --sandbox docker."


@dataclass(frozen=True, slots=True)
class Run:
    command: str
    folder: str
    environment: dict[str, str]


@dataclass(slots=True)
class Recipe:
    folder: str = "/app"
    environment: dict[str, str] = field(default_factory=dict)
    # Files to write and commands to run, in order.
    steps: list[FileTree | Run] = field(default_factory=list)


def read_recipe(dockerfile: Path, search_path: str) -> Recipe:
    recipe, arguments, stages = Recipe(), {"PATH": search_path}, 0
    for instruction, rest in _instructions(dockerfile):
        known = arguments | recipe.environment
        stages += instruction == "FROM"
        try:
            if stages > 1 or (instruction in ("COPY", "ADD") and re.search("--from|<<|://", rest)):
                raise ValueError(f"It needs a real build. {USE_A_CONTAINER}")
            if instruction == "RUN":
                command = (
                    shlex.join(_words(rest)) if rest.startswith('["') else re.sub(r"^(--\S+ +)+", "", rest)
                )
                recipe.steps.append(Run(command, recipe.folder, known))
            elif instruction in ("WORKDIR", "ENV", "ARG", "COPY", "ADD"):
                words = [Template(word).safe_substitute(known) for word in _words(rest)]
                _follow(recipe, arguments, instruction, words, dockerfile.parent)
        except (ValueError, IndexError) as error:
            raise UsageError(f"{dockerfile}, at {instruction} {excerpt(rest, 60)}: {error}") from None
    return recipe


async def follow_recipe(recipe: Recipe, sandbox: EpisodeSandbox, timeout: float) -> None:
    for step in recipe.steps:
        if not isinstance(step, Run):
            await sandbox.write_async(step)
            continue
        folder = shlex.quote(step.folder)
        launch = Launch(f"mkdir -p {folder}; cd {folder}\n{step.command}", step.environment)
        if not (result := await sandbox.launch(launch, timeout=timeout)).ok:
            raise UsageError(
                f"The Dockerfile's RUN {excerpt(step.command, 60)} failed: {why_it_failed(result)} "
                + USE_A_CONTAINER
            )


def _follow(
    recipe: Recipe, arguments: dict[str, str], instruction: str, words: list[str], context: Path
) -> None:
    if instruction == "WORKDIR":
        recipe.folder = posixpath.normpath(posixpath.join(recipe.folder, words[0]))
    elif instruction == "ENV" and "=" not in words[0]:
        recipe.environment[words[0]] = " ".join(words[1:])
    elif instruction in ("ENV", "ARG"):
        values = recipe.environment if instruction == "ENV" else arguments
        values.update(word.partition("=")[::2] for word in words)
    else:
        *patterns, target = (word for word in words if not word.startswith("--"))
        into = target.endswith(("/", ".")) or posixpath.join(recipe.folder, target) == recipe.folder
        target = posixpath.normpath(posixpath.join(recipe.folder, target))
        for pattern in (posixpath.normpath(one.lstrip("/") or ".") for one in patterns):
            sources = sorted(context.glob(pattern)) if re.search(r"[*?\[]", pattern) else [context / pattern]
            for source in sources:
                place = posixpath.join(target, source.name) if into and source.is_file() else target
                recipe.steps.append(read_tree(source, place, context))


def _words(text: str) -> list[str]:
    return list(map(str, json.loads(text))) if text.startswith('["') else shlex.split(text)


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
