"""Runs one script and then ends every process that it started, however they hid.

This file is a program: `python supervisor.py SCRIPT [ARGUMENT]...`. When its standard input closes, as it
does when Headway gives up on the script or is itself killed, it ends the script too.
"""

import os
import select
import signal
import sys

_PR_SET_CHILD_SUBREAPER = 36
CANNOT_START = 127


def adopt_orphans() -> None:
    """On Linux, a process whose parent ends becomes our child, even from a session of its own."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def end_all(script: int) -> int:
    """Kill the script's group and then each generation of orphans. Returns the script's wait status."""
    status, doomed = 0, [script]
    while doomed:
        for pid in doomed:
            for kill in (os.killpg, os.kill):
                try:
                    kill(pid, signal.SIGKILL)
                except OSError:
                    continue
        for pid in doomed:
            ended = os.waitpid(pid, 0)[1]
            status = ended if pid == script else status
        doomed = children()
    return status


def main(command: list[str]) -> int:
    adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for heard in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(heard, lambda *_: None)
    try:
        script = os.posix_spawn(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,
            setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
        )
    except OSError as error:
        print(f"It cannot be started: {error.strerror}.", file=sys.stderr)
        return CANNOT_START
    # The script is left unreaped, so that its id cannot go to another process before its group is killed.
    while 0 not in select.select([0, woken], [], [])[0]:
        if set(os.read(woken, 4096)) != {signal.SIGCHLD}:
            break
        if not hasattr(os, "waitid") or os.waitid(os.P_PID, script, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            break
    code = os.waitstatus_to_exitcode(end_all(script))
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
