"""Name what a sandbox leaves on the host after its process, so that a later run can tell a leftover."""

import os
import secrets
import socket
from hashlib import blake2b

PREFIX = "headway-sandbox-"


def new_name() -> str:
    return f"{PREFIX}{_machine()}-{os.getpid()}-{secrets.token_hex(4)}"


def is_left_over(name: str) -> bool:
    """Whether a process of this machine made it, and has ended."""
    machine, _, rest = name.removeprefix(PREFIX).partition("-")
    pid = rest.partition("-")[0]
    if not name.startswith(PREFIX) or machine != _machine() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    except OSError:  # It is another user's.
        pass
    return False


def _machine() -> str:
    """Machines, and containers on one, may share a Docker engine but not their process ids."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.islink("/proc/self/ns/pid") else ""
    return blake2b(f"{socket.gethostname()} {namespace}".encode(), digest_size=4).hexdigest()
