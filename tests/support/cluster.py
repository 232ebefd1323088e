"""A real Dask scheduler and workers, each a process of its own.

With HEADWAY_TEST_NAMESPACES set, each worker has its own network namespace and cannot see the tests' files.
That rewires the network, so set it only inside `unshare`, as docs/architecture.md shows.
"""

import os
import socket
import subprocess
import sys
from itertools import count

from distributed import Client

from support import wait_until

IN_NAMESPACES = bool(os.environ.get("HEADWAY_TEST_NAMESPACES"))
HOST = "10.77.0.1" if IN_NAMESPACES else "127.0.0.1"
KEY = "sk-known-only-to-the-workers"
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def _shell(script):
    subprocess.run(script, shell=True, check=True)


class Cluster:
    def __init__(self, hidden):
        self._hidden, self._numbers, self.workers = hidden, count(2), []
        if IN_NAMESPACES:
            _shell("ip link set lo up && ip link add hub type bridge && ip link set hub up")
            _shell(f"ip address add {HOST}/24 dev hub")
        with socket.create_server((HOST, 0)) as probe:
            port = probe.getsockname()[1]
        self.address = f"tcp://{HOST}:{port}"
        flags = f"--host {HOST} --port {port} --no-dashboard --dashboard-address {HOST}:0".split()
        self._scheduler = subprocess.Popen([sys.executable, "-m", "dask", "scheduler", *flags], **_QUIET)

    def fill(self, size=2):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) > size:
            with self.workers.pop() as spare:
                spare.kill()
        self.workers += [self._worker() for _ in range(size - len(self.workers))]
        with Client(self.address, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == size)

    def busy_workers(self):
        with Client(self.address, set_as_default=False) as client:
            return sum(client.run(lambda dask_worker: len(dask_worker.active_keys)).values())

    def close(self):
        for process in [*self.workers, self._scheduler]:
            process.kill()
            process.wait()

    def _worker(self):
        number = next(self._numbers)
        own = f"10.77.0.{number}" if IN_NAMESPACES else HOST
        command = [sys.executable, "-m", "dask", "worker", self.address, "--no-nanny", "--nthreads=1"]
        command += [f"--host={own}", "--no-dashboard", f"--dashboard-address={own}:0"]
        options = {"env": os.environ | {"WORKER_KEY": KEY}, "cwd": "/", **_QUIET}
        if not IN_NAMESPACES:
            return subprocess.Popen(command, **options)
        inside = f"""echo; read wired; mount -t tmpfs none {self._hidden}; ip link set lo up
            ip address add {own}/24 dev in{number}; ip link set in{number} up; exec "$@" """
        options |= {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        worker = subprocess.Popen(
            ["unshare", "--net", "--mount", "sh", "-ec", inside, "-", *command], **options
        )
        worker.stdout.readline()
        _shell(f"ip link add out{number} master hub up type veth peer name in{number} netns {worker.pid}")
        worker.stdin.write(b"\n")
        worker.stdin.close()
        return worker
