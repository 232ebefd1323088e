"""How often an agent wins by choosing at random among the plans that the planner's model is offered."""

import argparse
import re
import tempfile
from pathlib import Path

import headway
from headway.agents.planner import outlook_of


class Chooser:
    """It says nothing, since it has nothing to say."""

    blocking = False

    def __init__(self) -> None:
        self._plan: list[str] = []

    def act(self, observation, context):
        if not self._plan:
            plans = [one for one in outlook_of(context).plans if not one.startswith("say")]
            self._plan = re.sub(r"\\(.)", r"\1", context.random.choice(plans), flags=re.DOTALL).splitlines()
        return self._plan.pop(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("levels", nargs="+")
    parser.add_argument("--max-steps", type=int)
    parser.add_argument("--episodes", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options = {
            "guard": "block",
            "episodes": args.episodes,
            "max_steps": args.max_steps,
            "db": Path(folder, "runs.db"),
        }
        for level in args.levels:
            runs = [
                headway.run("world", settings={"level": level, "memory": "all"}, agent=one, **options)
                for one in ("random", Chooser)
            ]
            print(
                level, "random: {:.0%}, among the offered: {:.0%}".format(*(one.success.mean for one in runs))
            )


if __name__ == "__main__":
    main()
