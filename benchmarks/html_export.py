"""The CPU that exporting 100 random games of Mastermind as HTML takes, with their reviews."""

import sys
import tempfile
from pathlib import Path

from measuring import cost_of

EPISODES = 100


def main() -> None:
    headway = [sys.executable, "-m", "headway"]
    with tempfile.TemporaryDirectory() as folder:
        db = f"--db={Path(folder, 'runs.db')}"
        cost_of([*headway, "run", "mastermind", "--agent=random", f"--episodes={EPISODES}", db])
        export = cost_of([*headway, "export", "-o", "run.html", db])
    print(f"{export.cpu_seconds:.1f} CPU seconds for {export.stored_bytes / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
