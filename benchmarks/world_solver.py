"""The world's solver: on 100 generated cooperative levels, and on large ones against commit 5244c5d."""

import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import HERE, held_to, source_at

import headway

HALL = (HERE.parent / "tests/tasks/hall.toml").read_text(encoding="utf-8")


def as_released(level: str) -> str:
    """Without sprites, places and repeated scenery, which that commit cannot read."""
    level = re.sub(r', sprite = "[^"]+"|\[places\][^[]*|^(?:tree|pond) = .*\n', "", level, flags=re.MULTILINE)
    return re.sub(r"^#.*#$", lambda row: re.sub("[t~]", ".", row[0]), level, flags=re.MULTILINE)


def solved_and_cpu(source: Path, level: Path) -> tuple[bool, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = ["run", "world", f"--set=level={level}", "--agent=solver", "--episodes=1", "--json"]
    environment = os.environ | {"PYTHONPATH": str(source), "HEADWAY_DB": f"{level}.{hash(source)}.db"}
    ran = subprocess.run(
        [sys.executable, "-m", "headway", *words], env=environment, capture_output=True, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return b'"solved":1' in ran.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        lost = 0
        for characters, levels in ((2, 34), (3, 33), (4, 33)):
            settings, db = {"level": "cooperative", "characters": characters}, Path(folder, "runs.db")
            run = headway.run("world", settings=settings, agent="solver", episodes=levels, db=db)
            lost += levels - run.outcomes["solved"]
            print(f"{characters} characters: {run.outcomes['solved']} of {levels} won")
        level = Path(folder, "hall.toml")
        level.write_text(as_released(HALL), encoding="utf-8")
        now, then = (
            solved_and_cpu(one, level) for one in (HERE.parent / "src", source_at("5244c5d", Path(folder)))
        )
    print(f"The hall: solved {now[0]} in {now[1]:.1f} CPU s. At 5244c5d: solved {then[0]} in {then[1]:.1f}.")
    return held_to(
        [("Generated levels lost", lost, 0), ("CPU on the hall, against 5244c5d", now[1] / then[1], 0.1)]
    )


if __name__ == "__main__":
    sys.exit(main())
