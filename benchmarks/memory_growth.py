"""The peak memory of `headway run` with tools, for 200 episodes and for 2,000, against the stub server.

Each episode reads the pages of a report. It is played by Headway's own loop, and by an agent on the endpoint.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measuring import HERE, Workload, cost_of, held_to, paid_calls, stub_server
from reports import write_cases

MOST_GROWTH = 1.15


def peak_of_own_loop(load: Workload) -> float:
    return load.of_headway(sys.executable).peak_megabytes


def peak_on_endpoint(load: Workload) -> float:
    before = paid_calls(load.origin)
    with tempfile.TemporaryDirectory() as folder:
        cases = write_cases(Path(folder), load.episodes, load.steps)
        command = [sys.executable, "-m", "headway", "run", "qa", f"--set=data={cases}", "--json"]
        agent = f"--agent=exec:{sys.executable} -S {HERE / 'reader.py'}"
        model = ["--model=openai/stub-model", f"--base-url={load.origin}/v1"]
        cost = cost_of([*command, agent, *model, f"--concurrency={load.concurrency}"])
    if (made := paid_calls(load.origin) - before) != load.calls:
        sys.exit(f"The agents made {made} calls, not {load.calls}.")
    return cost.peak_megabytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10, help="model calls in an episode")
    parser.add_argument("--concurrency", type=int, default=16)
    args = parser.parse_args()
    targets = []
    with stub_server() as origin:
        for name, peak_of in (("own loop", peak_of_own_loop), ("endpoint", peak_on_endpoint)):
            few, many = (
                peak_of(Workload(origin, episodes, args.steps, args.concurrency, has_tools=True))
                for episodes in (200, 2000)
            )
            print(f"{name}: {few:.1f} MB for 200 episodes, {many:.1f} MB for 2,000", flush=True)
            targets.append((f"{name}, 2,000 episodes over 200", many / few, MOST_GROWTH))
    return held_to(targets)


if __name__ == "__main__":
    sys.exit(main())
