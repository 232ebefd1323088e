"""2,000 cases that share a prompt of 20 kB: the store's size, and the CPU."""

import random
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import HERE, cost_of, held_to, stub_server

CASES, PROMPT_BYTES, ROUNDS = 2000, 20_000, 3


def write_inputs(folder: Path) -> None:
    words = random.Random(0).choices((HERE / "sentences.txt").read_text().split(), k=PROMPT_BYTES)
    (folder / "prompt.txt").write_text(" ".join(words)[:PROMPT_BYTES])
    rows = [f"What is {number} plus {number * 7}?,{number * 8}" for number in range(CASES)]
    (folder / "cases.csv").write_text("\n".join(["question,answer", *rows]))


def main() -> int:
    targets = []
    with tempfile.TemporaryDirectory() as name, stub_server() as origin:
        folder = Path(name)
        write_inputs(folder)
        words = [
            "run",
            "qa",
            f"--set=data={folder / 'cases.csv'}",
            f"--system-prompt={folder / 'prompt.txt'}",
        ]
        words += ["--model=openai/stub-model", f"--base-url={origin}/v1", "--json"]
        for agent in ("persona", "react"):
            # The server speaks THOUGHT and ACTION, so a persona's episode is held to the one call too.
            command = [*words, f"--agent={agent}", "--max-steps=1"]
            costs = [cost_of([sys.executable, "-m", "headway", *command]) for _ in range(ROUNDS + 1)]
            seconds = median(cost.cpu_seconds for cost in costs[1:])
            megabytes = costs[-1].stored_bytes / 1e6
            print(f"{agent}: {seconds:.2f} CPU seconds, and {megabytes:.1f} MB")
            targets.append((f"{agent}, MB", megabytes, 4))
    return held_to(targets)


if __name__ == "__main__":
    sys.exit(main())
