"""The world's solver: on 100 generated cooperative levels, and on a hall of 22 by 7 with three characters."""

import sys
import tempfile
import time
from pathlib import Path

from measuring import HERE, held_to

import headway

HALL = HERE.parent / "tests/tasks/hall.toml"


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        lost = 0
        for characters, levels in ((2, 34), (3, 33), (4, 33)):
            settings, db = {"level": "cooperative", "characters": characters}, Path(folder, "runs.db")
            run = headway.run("world", settings=settings, agent="solver", episodes=levels, db=db)
            lost += levels - run.outcomes["solved"]
            print(f"{characters} characters: {run.outcomes['solved']} of {levels} won")
        started = time.process_time()
        hall = headway.run("world", settings={"level": str(HALL)}, agent="solver", episodes=1, db=db)
    print(f"The hall: {hall.outcomes} in {time.process_time() - started:.1f} CPU seconds")
    return held_to([("Generated levels lost", lost, 0), ("Halls lost", 1 - hall.success.mean, 0)])


if __name__ == "__main__":
    sys.exit(main())
