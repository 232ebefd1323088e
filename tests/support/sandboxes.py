"""The sandboxes that the tests use. No image is pulled: Podman's is made of this machine's programs."""

import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

import headway
from support import column
from support.needs import need_program

IMAGE = "localhost/headway-test:1"
# Podman takes seconds where bubblewrap takes milliseconds.
KINDS = ["bwrap", pytest.param("podman", marks=pytest.mark.slow)]
_PROGRAMS = "bash sh cat chmod cksum date env find grep head ls mkdir rm sleep sort tar touch xargs yes"


def options_for(kind):
    need_program(kind)
    return {"sandbox": kind} | ({"sandbox_image": image()} if kind == "podman" else {})


def flags_for(kind):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options_for(kind).items()]


@cache
def image():
    if subprocess.run(["podman", "image", "exists", IMAGE]).returncode == 0:
        return IMAGE
    python = Path("/usr/bin/python3").resolve()
    library = Path("/usr/lib", python.name)
    programs = {name: shutil.which(name, path="/usr/bin:/bin") for name in _PROGRAMS.split()} | {
        "python3": python
    }
    linked = subprocess.run(
        ["ldd", *programs.values(), *library.glob("lib-dynload/*.so")], capture_output=True, text=True
    ).stdout
    with tempfile.NamedTemporaryFile(suffix=".tar") as file:
        with tarfile.open(file.name, "w", dereference=True) as archive:
            for name, path in programs.items():
                archive.add(path, f"usr/bin/{name}")
            for path in {*re.findall(r"(/\S+) \(0x", linked), str(library)}:
                archive.add(
                    path, filter=lambda one: None if re.search("/(test|config-.*)$", one.name) else one
                )
            link, temporary = tarfile.TarInfo("bin"), tarfile.TarInfo("tmp")
            link.type, link.linkname = tarfile.SYMTYPE, "usr/bin"
            temporary.type, temporary.mode = tarfile.DIRTYPE, 0o1777
            archive.addfile(link)
            archive.addfile(temporary)
        subprocess.run(["podman", "import", "--quiet", file.name, IMAGE], check=True, capture_output=True)
    return IMAGE


def containers():
    listed = ["podman", "ps", "--all", "--filter", "name=headway-sandbox-", "--format", "{{.Names}}"]
    return subprocess.run(listed, capture_output=True, text=True, check=True).stdout.split()


def doing(*actions):
    """An agent that takes these actions, and then answers."""
    return lambda observation: [*actions, "done"][min(observation.step - 1, len(actions))]


def call(tool, **arguments):
    return f"{tool} {json.dumps(arguments)}"


def results_of(kind, *actions, **options):
    """What comes back for each action, in one episode that goes on to its end."""
    settings = {"question": "Go."}
    options = options_for(kind) | options if kind != "none" else {"sandbox": kind, **options}
    run = headway.run("question", settings=settings, agent=doing(*actions), max_steps=50, **options)
    assert run.outcomes["solved"] == 1, run.problems
    return [text.removeprefix("RESPONSE ") for text in column(run, "observation")[:-1]]
