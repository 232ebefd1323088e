"""Mark a model's published outputs with `qa`, to set the scores beside the published ones.

python3 dev.py python benchmarks/marking.py FILE.jsonl...   Each line has `expected` and `given`.
"""

import json
import sys
import tempfile
from pathlib import Path

import headway


def score(path: Path, folder: str) -> str:
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    cases = Path(folder, path.name)
    cases.write_text(json.dumps([{"input": number, **row} for number, row in enumerate(rows)]))
    run = headway.run(
        "qa",
        settings={"data": cases},
        agent=lambda observation: rows[int(observation.text)]["given"],
        db=Path(folder, "runs.db"),
    )
    return f"{path.stem:40} {run.success.mean:6.1%} of {run.scored}, {run.unreadable} unreadable"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:]:
            print(score(Path(name), scratch))
