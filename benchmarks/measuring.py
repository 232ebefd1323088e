"""Whole processes against the loopback server: their CPU, memory and stored bytes. Needs Linux."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_NO_TELEMETRY = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1"}
_UNSET = ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH")


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_megabytes: float
    stored_bytes: int


@dataclass(frozen=True)
class Workload:
    origin: str
    episodes: int = 200
    steps: int = 30
    concurrency: int = 64

    @property
    def calls(self) -> int:
        return self.episodes * self.steps

    def of_script(self, python: Path | str, script: str) -> Cost:
        return self._measured([python, HERE / script, f"--steps={self.steps}", "--log-dir=logs"])

    def of_headway(self, python: Path | str) -> Cost:
        words = ["run", f"{HERE / 'endless.py'}:Endless", "--model=openai/stub-model", "--json"]
        return self._measured([python, "-m", "headway", *words, f"--max-steps={self.steps}"])

    def _measured(self, command: list[Path | str]) -> Cost:
        sizes = [f"--episodes={self.episodes}", f"--concurrency={self.concurrency}"]
        before = paid_calls(self.origin)
        cost = cost_of([*command, f"--base-url={self.origin}/v1", *sizes])
        if (made := paid_calls(self.origin) - before) != self.calls:
            sys.exit(f"{command[1]} made {made} calls, not {self.calls}.")
        return cost


def cost_of(command: Sequence[Path | str]) -> Cost:
    """User and system time, start-up included, and what is left in an empty working folder."""
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET} | _NO_TELEMETRY
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command[:3]} ended with status {status}.")
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, size_of(Path(folder)))


def size_of(folder: Path) -> int:
    return sum(file.lstat().st_size for file in folder.rglob("*") if file.is_file())


def paid_calls(origin: str) -> int:
    with _DIRECT.open(f"{origin}/stats") as reply:
        return json.load(reply).get("paid", 0)


@contextmanager
def stub_server(latency: float = 0) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    origin = f"http://127.0.0.1:{port}"
    command = [sys.executable, HERE / "stub_server.py", f"--port={port}", f"--latency={latency}"]
    with subprocess.Popen(command) as server:
        try:
            for _ in range(200):
                try:
                    paid_calls(origin)
                    break
                except OSError:
                    time.sleep(0.05)
            yield origin
        finally:
            server.terminate()


def held_to(targets: Sequence[tuple[str, float, float]]) -> int:
    """Print each figure beside its ceiling, and give the exit status."""
    for name, figure, most in targets:
        print(f"{'met   ' if figure <= most else 'MISSED'} {name}: {figure:.3f} (at most {most:.3g})")
    return int(any(figure > most for _, figure, most in targets))
