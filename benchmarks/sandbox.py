"""What a command in bubblewrap costs beside a bare `bwrap` call, and whether 64 episodes run at once."""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import held_to

import headway

BARE = ["bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--proc", "/proc"]
BARE += ["--dev", "/dev", "--tmpfs", "/tmp", "bash", "-c"]


class Commands:
    needs_sandbox = True

    def reset(self, seed: int) -> str:
        return "Go."

    def step(self, action: str) -> headway.Feedback:
        return headway.Feedback("Done.", solved=True)


def bare_seconds(commands: int) -> float:
    started = time.perf_counter()
    for number in range(commands):
        subprocess.run([*BARE, f"echo {number}"], check=True, capture_output=True)
    return (time.perf_counter() - started) / commands


def headway_seconds(commands: int, episodes: int, db: Path) -> float:
    """A whole run, one episode at a time: with each sandbox's start and end, the loop and the store."""

    def agent(observation: headway.Observation) -> str:
        if observation.step > 1 and not observation.text.endswith(str(observation.step - 1)):
            raise RuntimeError(observation.text)
        return f"BASH echo {observation.step}" if observation.step <= commands else "done"

    started = time.perf_counter()
    sizes = {"episodes": episodes, "max_steps": commands + 1, "concurrency": 1}
    run = headway.run(Commands, agent=agent, sandbox="bwrap", db=db, **sizes)
    if run.success.mean != 1:
        sys.exit(f"The run failed: {run.problems}")
    return (time.perf_counter() - started) / (commands * episodes)


def together(episodes: int, db: Path) -> tuple[int, float]:
    """No episode goes on until all have a sandbox. Each must then find its own file, and no other."""
    barrier = asyncio.Barrier(episodes)

    async def agent(observation: headway.Observation, context: headway.Context) -> str:
        if observation.step == 1:
            return f"BASH touch file{context.episode}"
        if observation.step == 2:
            await asyncio.wait_for(barrier.wait(), 120)
            return "BASH ls"
        if observation.results != (f"file{context.episode}",):
            raise RuntimeError(observation.text)
        return "done"

    started = time.perf_counter()
    run = headway.run(Commands, agent=agent, sandbox="bwrap", db=db, episodes=episodes, concurrency=episodes)
    return round((run.success.mean or 0) * run.scored), time.perf_counter() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=int, default=30, help="in each episode")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--at-once", type=int, default=64)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "runs.db")
        headway_seconds(1, 1, db)  # For the imports.
        rounds = [
            (bare_seconds(args.commands * 10), headway_seconds(args.commands, 10, db))
            for _ in range(args.rounds)
        ]
        finished, seconds = together(args.at_once, db)
    bare, own = (statistics.median(column) for column in zip(*rounds, strict=True))
    print(f"A command: {bare * 1000:.1f} ms by a bare bwrap call, {own * 1000:.1f} ms in Headway")
    print(f"{finished} of {args.at_once} episodes ran at once, in {seconds:.1f} s")
    ratio = statistics.median(own / bare for bare, own in rounds)
    return held_to([("A command, against bwrap", ratio, 1.5), ("Episodes lost", args.at_once - finished, 0)])


if __name__ == "__main__":
    sys.exit(main())
