"""The kinds of sandbox: which one a run gets, and making it ready."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from headway.core.errors import UsageError
from headway.core.options import RunOptions
from headway.sandbox import containers, host
from headway.sandbox.base import Backend, Spec

CONTAINERS = ("podman", "docker")
INSTALL = {
    "bwrap": "sudo apt install bubblewrap" if sys.platform == "linux" else "it needs Linux",
    "podman": "brew install podman" if sys.platform == "darwin" else "sudo apt install podman",
    "docker": "brew install --cask docker" if sys.platform == "darwin" else "sudo apt install docker.io",
}


def choose_kind(given: str | None, task: str) -> str:
    """Never `none`, unless that is given."""
    if given:
        return given
    for kind in INSTALL:
        if shutil.which(kind):
            return kind
    raise UsageError(
        f"{task} runs a model's code, so it needs a sandbox, and no sandbox program is installed. Install "
        f"one: {INSTALL['bwrap' if sys.platform == 'linux' else 'podman']}. "
        "Or, to run that code unprotected on this machine: --sandbox none"
    )


def check_installed(kind: str) -> None:
    if os.name != "posix":
        raise UsageError("A sandbox needs Linux or macOS. On Windows, run Headway in WSL.")
    if kind in INSTALL and not shutil.which(kind):
        raise UsageError(f"The sandbox program {kind} is not installed. Install it: {INSTALL[kind]}")


def spec_of(options: RunOptions) -> Spec:
    return Spec(
        memory=options.sandbox_memory,
        disk=options.sandbox_disk,
        processes=options.sandbox_processes,
        network=options.sandbox_network,
        image=options.sandbox_image,
        mounts=tuple(map(Path, options.sandbox_mount)),
    )


def new_backend(kind: str, spec: Spec) -> Backend:
    if kind in CONTAINERS:
        return containers.Container(kind, spec)
    if kind == "none":
        return host.Host(spec)
    from headway.sandbox.bwrap import Bubblewrap

    return Bubblewrap(spec)


async def prepare(kind: str, spec: Spec, has_own_images: bool = False) -> None:
    """Before anything is paid for: remove what a killed run left, and see that a sandbox starts."""
    check_installed(kind)
    host.remove_leftovers()
    if kind in CONTAINERS:
        await containers.remove_leftovers(kind)
        if has_own_images and not spec.image:
            return
        await containers.pull_image(kind, spec.image or containers.DEFAULT_IMAGE)
    await try_to_start(kind, spec)


async def try_to_start(kind: str, spec: Spec) -> None:
    backend = new_backend(kind, spec)
    try:
        await backend.start()
    finally:
        await backend.close()
