"""How often the planner's model chooses a first task that helps, at twenty fixed points of two levels.

The levels are not among the shipped ones, so prompts can be tried here without tuning on what is scored.
"""

import argparse
import re
import tempfile
from pathlib import Path

from points import POINTS

import headway
from headway.agents.planner import Planner


def led_by(actions):
    """A planner that takes these actions, and then decides for itself."""

    class Led(Planner):
        async def act(self, observation, context):
            if observation.step > len(actions):
                return await super().act(observation, context)
            self._hear(observation, context)
            return actions[observation.step - 1]

    return Led


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    args = parser.parse_args()
    helpful = 0
    with tempfile.TemporaryDirectory() as folder:
        for number, (level, actions, wanted) in enumerate(POINTS):
            run = headway.run(
                "world",
                settings={"level": str(Path(__file__).with_name(f"{level}.toml"))},
                agent=led_by(actions),
                model=args.model,
                temperature=0,
                episodes=1,
                max_steps=len(actions) + 1,
                db=Path(folder, "runs.db"),
            )
            *_, last = run.rows()
            helps = bool(re.fullmatch(wanted, last["action"] or ""))
            helpful += helps
            print(
                f"{number:>2} {'helps' if helps else 'no   '} {', '.join(last['notes']['plan'])}", flush=True
            )
    print(f"{helpful} of {len(POINTS)}")


if __name__ == "__main__":
    main()
