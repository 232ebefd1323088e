"""On generated levels: how often the facts for the solver's next action are retrieved, and at what size."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import headway

LEAST_SHARE = 0.95
LARGEST_RATIO = 0.1


def needed(action: str, whole_truth: list[str]) -> list[str]:
    """The target's state and rule, which also names the item that it wants."""
    target = re.findall(r"\w+", action)[-1]
    return [fact for fact in whole_truth if fact.startswith(f"{target} ") or f", {target})" in fact]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levels", type=int, default=50)
    parser.add_argument("--seed", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options = {
            "agent": "solver",
            "episodes": args.levels,
            "seed": args.seed,
            "db": Path(folder, "runs.db"),
        }
        settings = {"level": "generated", "objects": 1000}
        some, everything = (
            list(headway.run("world", settings=settings | more, **options).rows())
            for more in ({}, {"memory": "all"})
        )
    found, ratios = 0, []
    for step, with_all in zip(some, everything, strict=True):
        shown, whole_truth = step["notes"]["observed"], with_all["notes"]["observed"]
        wanted = needed(step["action"], whole_truth.splitlines())
        found += bool(wanted) and set(wanted) <= set(shown.splitlines())
        ratios.append(len(shown) / len(whole_truth))
    print(f"{args.levels} levels of 1,000 objects, {len(some)} steps")
    print(f"needed facts retrieved  {found / len(some):.1%} (at least {LEAST_SHARE:.0%})")
    mean = sum(ratios) / len(ratios)
    print(f"size against memory=all {mean:.1%}, and {max(ratios):.1%} at worst (at most {LARGEST_RATIO:.0%})")
    return int(found < LEAST_SHARE * len(some) or max(ratios) > LARGEST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
