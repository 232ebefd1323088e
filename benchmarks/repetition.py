"""How the time to count repeats grows from 1,000 different actions to 10,000."""

import sys
from random import Random
from timeit import repeat

from headway.core.guard import RepeatCounter

MOST_GROWTH = 20


def seconds(count: int, theta: float) -> float:
    random = Random(0)
    actions = [f"{random.getrandbits(64):016x}" for _ in range(count)]
    return min(
        repeat(lambda: list(map(RepeatCounter(theta).add, actions)), number=1, repeat=9 if theta == 1 else 1)
    )


def main() -> int:
    growth = {}
    for theta in (1, 0.8):
        few, many = seconds(1000, theta), seconds(10_000, theta)
        growth[theta] = many / few
        print(f"theta {theta}: {many * 1000:,.1f} ms for 10,000, {growth[theta]:.1f} times that for 1,000")
    return int(growth[1] > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
