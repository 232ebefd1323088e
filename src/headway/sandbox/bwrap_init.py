"""The first process of a bubblewrap sandbox. It starts commands, and stops them at the limits.

This file is a program: `python -c SOURCE USER FOLDER MEMORY PROCESSES`. Its standard input is a socket, and
when that closes it exits, which ends every other process. As process 1 it cannot be killed from inside.
A message has fields with NUL between them: `run ID SERVICE COMMAND [NAME=VALUE]...` with three streams, or
`kill ID`. It answers `ready`, and then `ID STATUS LIMIT` as each command ends.
"""

import ctypes
import os
import resource
import select
import signal
import socket
import sys
import time

LONGEST_MESSAGE = 1 << 18
_SECONDS_BETWEEN_CHECKS = 0.1
# The kernel refuses a process only past the limit, so that a check still finds the limit passed.
_SPARE_PROCESSES = 16
_PR_SET_DUMPABLE = 4
_CANNOT_START = 126


class Command:
    def __init__(self, name: bytes, is_service: bool) -> None:
        self.name = name
        # One that starts on a full disk may be there to make room.
        self.stops_at_full_disk = not is_service and not is_disk_full()
        self.limit = b""


class Init:
    def __init__(self, channel: socket.socket, folder: str, memory: int, processes: int) -> None:
        self.channel = channel
        self.folder = folder
        self.memory = memory
        self.processes = processes
        # By process id, which is also that of the command's session.
        self.commands: dict[int, Command] = {}

    def serve(self) -> None:
        woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self.channel.send(b"ready")
        has_children, checked = False, 0.0
        while True:
            waiting: list[int] = [self.channel.fileno(), woken]
            ready = select.select(waiting, [], [], _SECONDS_BETWEEN_CHECKS if has_children else None)[0]
            if woken in ready:
                os.read(woken, 4096)
            if self.channel.fileno() in ready:
                message, streams, _, _ = socket.recv_fds(self.channel, LONGEST_MESSAGE, 3)
                if not message:
                    return
                self.obey(message.split(b"\0"), streams)
            if time.monotonic() - checked >= _SECONDS_BETWEEN_CHECKS:
                checked = time.monotonic()
                self.check_limits()
            has_children = self.reap()

    def obey(self, fields: list[bytes], streams: list[int]) -> None:
        if fields[0] == b"kill":
            for session in [pid for pid, command in self.commands.items() if command.name == fields[1]]:
                kill_session(session)
            return
        _, name, is_service, line, *variables = fields
        try:
            for stream in streams:
                os.set_inheritable(stream, False)
            os.makedirs(self.folder, exist_ok=True)  # A command may have removed it.
            os.chdir(self.folder)
            command = Command(name, is_service == b"1")
            self.commands[spawn(line, dict(one.split(b"=", 1) for one in variables), streams)] = command
        except OSError as error:
            os.write(streams[2], f"The command cannot start: {error.strerror}.\n".encode())
            self.channel.send(b"%s\0%d\0" % (name, _CANNOT_START))
        finally:
            for stream in streams:
                os.close(stream)

    def reap(self) -> bool:
        """Whether any process is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            if pid in self.commands:
                code = os.waitstatus_to_exitcode(status)
                if code:
                    self.check_limits()
                command = self.commands.pop(pid)
                self.channel.send(
                    b"%s\0%d\0%s" % (command.name, code if code >= 0 else 128 - code, command.limit)
                )

    def check_limits(self) -> None:
        statuses = {pid: sizes_in(f"/proc/{pid}/status") for pid in other_processes()}
        if sum(status.get(b"Threads", 0) for status in statuses.values()) > self.processes:
            for command in self.commands.values():
                command.limit = b"processes"
            kill(-1)
        elif sum(one.get(b"RssAnon", 0) + one.get(b"RssShmem", 0) for one in statuses.values()) > self.memory:
            self.kill_largest(list(statuses))
        if is_disk_full():
            for session, command in self.commands.items():
                if command.stops_at_full_disk:
                    command.limit = b"disk"
                    kill_session(session)

    def kill_largest(self, pids: list[int]) -> None:
        """Forks share pages, which this slower count does not take twice."""
        shares = {pid: sizes_in(f"/proc/{pid}/smaps_rollup") for pid in pids}
        used = {pid: one.get(b"Pss_Anon", 0) + one.get(b"Pss_Shmem", 0) for pid, one in shares.items()}
        while sum(used.values()) > self.memory:
            pid = max(used, key=used.__getitem__)
            if command := self.commands.get(session_of(pid)):
                command.limit = b"memory"
            kill(pid)
            del used[pid]


def spawn(line: bytes, environment: dict[bytes, bytes], streams: list[int]) -> int:
    return os.posix_spawnp(
        "bash",
        [b"bash", b"-c", line],
        environment,
        file_actions=[(os.POSIX_SPAWN_DUP2, stream, number) for number, stream in enumerate(streams)],
        setsid=True,
        setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
    )


def is_disk_full() -> bool:
    return os.statvfs("/").f_bavail == 0


def other_processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit() and name != "1"]


def sizes_in(path: str) -> dict[bytes, int]:
    """The numbers of a file in /proc. Sizes are in kB."""
    try:
        with open(path, "rb") as file:
            rows = [line.split() for line in file]
    except OSError:  # The process has ended.
        return {}
    return {row[0].rstrip(b":"): int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}


def session_of(pid: int) -> int:
    try:
        return os.getsid(pid)
    except OSError:
        return 0


def kill(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return


def kill_session(session: int) -> None:
    kill(-session)
    for pid in other_processes():
        if session_of(pid) == session:
            kill(pid)


def main(user: int, folder: str, memory: int, processes: int) -> None:
    if os.getpid() != 1:  # Anywhere else, kill(-1) would end all of the user's processes.
        sys.exit("This runs only as the first process of a sandbox.")
    with open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")
    if user:
        os.setgroups([])
        os.setresgid(user, user, user)
        os.setresuid(user, user, user)
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)  # So that no command can take the socket.
    limits = {
        resource.RLIMIT_NPROC: processes + _SPARE_PROCESSES,
        resource.RLIMIT_DATA: memory << 20,
        resource.RLIMIT_CORE: 0,
    }
    for kind, wanted in limits.items():
        most = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (wanted if most < 0 else min(wanted, most),) * 2)
    os.umask(0o022)
    os.makedirs(os.environ["HOME"], exist_ok=True)
    Init(socket.socket(fileno=0), folder, memory << 10, processes).serve()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
