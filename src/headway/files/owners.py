"""Name a temporary thing after its process, so that a later process can tell what a kill left behind."""

import os
import secrets
import socket
from hashlib import blake2b


def new_tag() -> str:
    return f"{_machine()}-{os.getpid()}-{secrets.token_hex(4)}"


def has_ended(tag: str) -> bool:
    """Whether a process of this machine made the tag, and has ended."""
    machine, _, rest = tag.partition("-")
    pid = rest.partition("-")[0]
    # On Windows, signal 0 is Ctrl-C.
    if os.name != "posix" or machine != _machine() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    except OSError:  # It is another user's.
        pass
    return False


def _machine() -> str:
    """Machines, and containers on one, may share a folder or a Docker engine but not their process ids."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.islink("/proc/self/ns/pid") else ""
    return blake2b(f"{socket.gethostname()} {namespace}".encode(), digest_size=4).hexdigest()
