"""Headway's CPU per step against a bare aiohttp loop's, and the bytes that it stores per step.

Both run as whole processes, start-up included, in turns against one loopback server. Needs a Unix.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
MOST_CPU_RATIO = 3
MOST_BYTES = 600
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def paid_calls(origin: str) -> int:
    with _DIRECT.open(f"{origin}/stats") as reply:
        return json.load(reply).get("paid", 0)


@contextmanager
def stub_server() -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    origin = f"http://127.0.0.1:{port}"
    with subprocess.Popen([sys.executable, HERE / "stub_server.py", "--port", str(port)]) as server:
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


def cpu_seconds(command: list[str], origin: str, calls: int, folder: Path) -> float:
    """User and system time of the process, which must make exactly this many calls."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    before = paid_calls(origin)
    process = subprocess.Popen(
        [sys.executable, *command], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    made = paid_calls(origin) - before
    if status or made != calls:
        sys.exit(f"{command[:2]} ended with status {status} after {made} of {calls} calls.")
    return usage.ru_utime + usage.ru_stime


def one_round(args: argparse.Namespace, origin: str) -> tuple[float, float, float]:
    """Per step: the floor's milliseconds, Headway's milliseconds, and Headway's bytes."""
    steps = args.episodes * args.steps
    shared = [f"--base-url={origin}/v1", f"--episodes={args.episodes}", f"--concurrency={args.concurrency}"]
    floor = [str(HERE / "run_floor.py"), f"--steps={args.steps}", *shared]
    headway = ["-m", "headway", "run", f"{HERE / 'endless.py'}:Endless", "--model=openai/stub-model"]
    headway += [f"--max-steps={args.steps}", "--db=store/runs.db", "--json", *shared]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seconds = [cpu_seconds(command, origin, steps, folder) for command in (floor, headway)]
        stored = sum(file.stat().st_size for file in (folder / "store").rglob("*") if file.is_file())
        export = subprocess.check_output(
            [sys.executable, "-m", "headway", "export", "--db=store/runs.db"], cwd=folder
        )
    if sum(bool(row["reply"] and row["thought"]) for row in map(json.loads, export.splitlines())) != steps:
        sys.exit("Headway did not record every step.")
    return seconds[0] * 1000 / steps, seconds[1] * 1000 / steps, stored / steps


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=5, help="the medians are reported")
    args = parser.parse_args()
    with stub_server() as origin:
        # The first round only fills the bytecode and file caches.
        rounds = [one_round(args, origin) for _ in range(args.rounds + 1)][1:]
    floor, headway, stored = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{args.episodes} episodes of {args.steps} steps, {args.concurrency} at once, median of {args.rounds}"
    )
    print(f"bare loop  {floor:.3f} ms of CPU a step")
    print(
        f"Headway    {headway:.3f} ms of CPU a step: {headway / floor:.2f} times (at most {MOST_CPU_RATIO})"
    )
    print(f"stored     {stored:.0f} bytes a step (at most {MOST_BYTES})")
    return int(headway > MOST_CPU_RATIO * floor or stored > MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
