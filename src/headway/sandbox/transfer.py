"""Copy a file or folder from one sandbox to another. It passes through memory, never this machine's disk."""

from __future__ import annotations

import io
import posixpath
import shlex
import tarfile
from collections.abc import Sequence

from headway.sandbox.base import Launch, SandboxError
from headway.sandbox.episode import EpisodeSandbox, why_it_failed
from headway.sandbox.files import MOST_BYTES

_ROOT = "0"


async def transfer(path: str, exclude: Sequence[str], source: EpisodeSandbox, target: EpisodeSandbox) -> None:
    """Replace what `target` has at an absolute path. If `source` has nothing there, do nothing."""
    quoted, (parent, name) = shlex.quote(path), posixpath.split(path)
    found = await source.launch(Launch(f"[ -e {quoted} ] && echo; [ -d {quoted} ]", user=_ROOT))
    if not found.output:
        return
    words = [
        "tar",
        "-c",
        "-f",
        "-",
        *(f"--exclude={pattern}" for pattern in exclude),
        "-C",
        parent,
        f"./{name}",
    ]
    archive = await _output_of(Launch(shlex.join(words), user=_ROOT), source, path)
    # A folder is emptied rather than removed, since a process may be working in it.
    empty = f"mkdir -p {quoted}; find {quoted} -mindepth 1 -delete; chmod 777 {quoted}"
    clear = empty if found.ok else f"mkdir -p {shlex.quote(parent)}"
    unpack = Launch(f"{clear}; tar -x --no-same-owner -f - -C {shlex.quote(parent)}", user=_ROOT)
    if not (result := await target.launch(unpack, _made_safe(archive, name, path))).ok:
        raise SandboxError(f"{path} cannot be copied: {why_it_failed(result)}")


async def _output_of(launch: Launch, sandbox: EpisodeSandbox, path: str) -> bytes:
    packed = bytearray()

    def keep(data: bytes) -> None:
        if len(packed) > MOST_BYTES:
            child.kill()
        else:
            packed.extend(data)

    child = await sandbox.start_child(launch, keep, lambda _: None)
    try:
        child.send(b"", is_last=True)
        ended = await child.wait()
    finally:
        child.kill()
    if len(packed) > MOST_BYTES:
        raise SandboxError(f"{path} is over the limit of {MOST_BYTES >> 20} MB.")
    # With status 1, a file changed while it was read.
    if ended.status > 1:
        raise SandboxError(f"{path} cannot be read: tar ended with status {ended.status}.")
    return bytes(packed)


def _made_safe(archive: bytes, name: str, path: str) -> bytes:
    """An agent made the archive. Drop special files, set-id bits, and whatever leads out of `name`."""

    def is_inside(place: str) -> bool:
        return f"{posixpath.normpath(place)}/".startswith(f"{name}/")

    def is_kept(entry: tarfile.TarInfo) -> bool:
        if entry.issym() or entry.islnk():
            base = posixpath.dirname(entry.name) if entry.issym() else ""
            return is_inside(posixpath.join(base, entry.linkname))
        # The top folder is there already, and may have another owner.
        return entry.isfile() or (entry.isdir() and posixpath.normpath(entry.name) != name)

    safe = io.BytesIO()
    try:
        with (
            tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as given,
            tarfile.open(fileobj=safe, mode="w") as kept,
        ):
            for entry in given:
                if is_inside(entry.name) and is_kept(entry):
                    entry.mode = 0o755 if entry.isdir() else entry.mode & 0o755 | 0o644
                    kept.addfile(entry, given.extractfile(entry) if entry.isfile() else None)
    except tarfile.TarError as error:
        raise SandboxError(f"{path} cannot be read: {error}.") from None
    return safe.getvalue()
