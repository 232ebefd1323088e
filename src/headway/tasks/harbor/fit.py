"""Tell whether a sandbox can run a task as Harbor would. One that cannot must give it no mark."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from headway.core.errors import UsageError
from headway.core.text import excerpt
from headway.sandbox.files import paths_in
from headway.tasks.harbor.dockerfile import USE_A_CONTAINER, Run, read_recipe
from headway.tasks.harbor.folders import NO_NETWORK, Definition, LeftOut, TaskFolder

_FLAGS = r"(?:\s+-\S+)*\s+"
_COMMAND_START = r"(?:^|[;&|(]|\b(?:sudo|then|do|if|RUN)\s|-m\s)\s*(?:\w+=\S*\s+)*(?:/[\w/]+/)?"
_SYSTEM_INSTALL = rf"(?:apt|apt-get|apk|dnf|yum|microdnf|zypper){_FLAGS}(?:install|update|add|upgrade)\b"
_NEEDS_ROOT = re.compile(rf"{_COMMAND_START}({_SYSTEM_INSTALL})", re.MULTILINE)
_DOWNLOADS = re.compile(
    rf"{_COMMAND_START}({_SYSTEM_INSTALL}|uvx\b|uv\s+(?:add|sync)\b"
    rf"|(?:(?:uv\s+)?pip3?|npm|conda|cargo|gem){_FLAGS}(?:install|ci)\b(?!.*--(?:no-index|offline))"
    r"|(?:curl|wget|git\s+clone)\b.*https?://(?!localhost|127\.|0\.0\.0\.0|\$)[\w-]+\.)",
    re.MULTILINE,
)
# What a program says when the sandbox, rather than the agent, may be at fault.
_LACKS_PROGRAM = re.compile(
    r".*(?:command not found|: not found|No module named|Read-only file system|Operation not permitted).*"
)
_LACKS_NETWORK = re.compile(r".*(?:Could not resolve|failure (?:in name )?resol|Network is unreachable).*")
# Images with nothing but a shell, the usual tools and perhaps Python.
_PLAIN_IMAGES = ("alpine", "bash", "busybox", "debian", "python", "ubuntu")
_PROGRAM_OF_IMAGE = {
    **{name: name for name in ("gcc", "julia", "node", "perl", "php", "ruby")},
    "golang": "go",
    "rust": "cargo",
    "openjdk": "java",
    "eclipse-temurin": "java",
    "r-base": "R",
}


def why_unfit(folder: TaskFolder, kind: str, has_network: bool) -> str | None:
    """Give the first reason that the task's files show, before anything has run."""
    try:
        return next(_reasons(folder, kind, has_network), None)
    except LeftOut as reason:
        return str(reason)
    except (UsageError, OSError) as error:
        return f"its files cannot be copied: {error}"


def sign_of_lack(folder: TaskFolder, kind: str, has_network: bool, output: str) -> str | None:
    """Quote the line of a failure's output that names something which Harbor might have supplied."""
    found = _LACKS_PROGRAM.search(output) if kind == "bwrap" else None
    if not found and folder.tests_network != NO_NETWORK and not _tests_are_online(folder, has_network):
        found = _LACKS_NETWORK.search(output)
    return excerpt(found[0].strip(), 200) if found else None


def unknown_image(folder: TaskFolder) -> str | None:
    """Name an image of the task that may hold more than this machine's programs do."""
    images = map(_image_of, filter(None, (folder.environment, folder.verifier)))
    return next((image for image in images if image and _short_name(image) not in _PLAIN_IMAGES), None)


def _reasons(folder: TaskFolder, kind: str, has_network: bool) -> Iterator[str]:
    definitions = list(filter(None, (folder.environment, folder.verifier)))
    for part in ("tests", "solution"):
        is_built = part == "tests" and folder.verifier and folder.verifier.has_tests
        if (folder.path / part).is_dir() and not is_built:
            paths_in(folder.path / part, "", folder.path)
    for definition in definitions:
        if definition.has_loose_files:
            paths_in(definition.context, "", folder.path)
        if kind == "bwrap":
            yield from _beyond_bubblewrap(definition, has_network)
    if has_network:
        yield from _network_rules(folder)
    agent_is_online = has_network and folder.environment.network != NO_NETWORK
    for script, network, is_online in (
        ("tests/test.sh", folder.tests_network, _tests_are_online(folder, has_network)),
        ("solution/solve.sh", folder.environment.network, agent_is_online),
    ):
        if network == NO_NETWORK:  # A download fails under Harbor too.
            continue
        text = _commands_in(folder.path / script)
        if kind == "bwrap" and (found := _NEEDS_ROOT.search(text)):
            yield f"its {script} runs {found[1]}. {USE_A_CONTAINER}"
        if not is_online and (found := _DOWNLOADS.search(text)):
            fix = "which its agent may not have" if has_network else "which --sandbox-network allows"
            yield f"its {script} runs {excerpt(found[1], 60)}. That needs a network, {fix}."
    if kind == "bwrap":
        for phase in (folder.config.agent, folder.config.verifier):
            if phase.user_name not in (None, "root", "0"):
                yield f"it needs the user {phase.user_name}. {USE_A_CONTAINER}"
        if (image := unknown_image(folder)) and not folder.solution.is_file():
            yield f"it has no solution to show that this machine can stand in for {image}. {USE_A_CONTAINER}"


def _beyond_bubblewrap(definition: Definition, has_network: bool) -> Iterator[str]:
    from headway.sandbox.bwrap import search_path

    if definition.dockerfile.is_file():
        is_online = has_network and definition.network != NO_NETWORK
        for step in read_recipe(definition.dockerfile, "").steps:
            command = step.command if isinstance(step, Run) else ""
            if found := (_NEEDS_ROOT if is_online else _DOWNLOADS).search(command):
                yield f"its Dockerfile runs {excerpt(found[1], 60)}. {USE_A_CONTAINER}"
    elif definition.has_tests:
        yield f"its tests are in the image {definition.config.docker_image}. {USE_A_CONTAINER}"
    image = _image_of(definition)
    if (program := _PROGRAM_OF_IMAGE.get(_short_name(image))) and not shutil.which(
        program, path=search_path()
    ):
        yield f"it needs the image {image}, and this machine has no {program}. {USE_A_CONTAINER}"


def _network_rules(folder: TaskFolder) -> Iterator[str]:
    """A sandbox has the whole network or none, for all its life."""
    agents, tests = folder.environment.network, folder.tests_network
    if "allowlist" in (agents, tests):
        yield "it allows only some hosts, and --sandbox-network would allow all."
    # Tests that do not ask for a network of their own go without, as they do in a run with no network.
    elif (
        not folder.verifier
        and agents != tests
        and (agents != NO_NETWORK or folder.config.verifier.network_mode)
    ):
        yield f"its agent ({agents}) and its tests ({tests}) need different networks in one sandbox."


def _tests_are_online(folder: TaskFolder, has_network: bool) -> bool:
    return has_network and (folder.verifier or folder.environment).network != NO_NETWORK


def _commands_in(script: Path) -> str:
    text = script.read_text(encoding="utf-8", errors="replace") if script.is_file() else ""
    return re.sub(r"(?m)^\s*#.*|\\\n", " ", text)


def _image_of(definition: Definition) -> str:
    if definition.dockerfile.is_file():
        return read_recipe(definition.dockerfile, "").image
    return definition.config.docker_image or ""


def _short_name(image: str) -> str:
    """An official image's name, without its registry and tag."""
    return re.sub(r"^(?:docker\.io/|(?:.*/)?library/)+|[:@][^/]*$", "", image)
