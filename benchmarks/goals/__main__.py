"""How often a model reads a goal in words rightly, or rightly declines it.

Each line of the file has:

    level     a shipped level
    goal      the user's words
    readings  the lists of conditions that would be right. Empty if the goal cannot be expressed.

A reading that is none of those has become another goal. As in a run, one that is met at the start, or
cannot be won, is declined.
"""

import argparse
import json
import os
import tempfile
from collections import Counter
from pathlib import Path

import headway
from headway.tasks.world.conditions import read_condition
from headway.tasks.world.goals import Goal, from_words
from headway.tasks.world.level import Either
from headway.tasks.world.level_file import read_level


def meaning(conditions, level) -> set:
    """With one character, `anyone` is that one."""
    who = "anyone" if level.actors[1:] else level.actors[0]
    options = (one.options if isinstance(one, Either) else [one] for one in conditions)
    return {frozenset(str(option).replace("anyone", who) for option in one) for one in options}


class Goals:
    def reset(self, seed):
        return ""

    def step(self, action):
        return headway.Feedback("", solved=action.endswith("rightly"), done=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_name("scored.jsonl"))
    parser.add_argument("--model")
    args = parser.parse_args()
    cases = [json.loads(line) for line in args.file.read_text(encoding="utf-8").splitlines()]
    verdicts = Counter()

    async def agent(observation, context):
        case = cases[context.episode]
        level = read_level(case["level"])
        read = await from_words(case["goal"], level, context)
        if read and await Goal(case["goal"], read).problem(level, (level.start, 0)):
            read = ()
        right = [meaning([read_condition(text, level) for text in one], level) for one in case["readings"]]
        if read:
            verdict = "read rightly" if meaning(read, level) in right else "became another goal"
        else:
            verdict = "declined needlessly" if right else "declined rightly"
        verdicts[verdict] += 1
        print(f"{verdict:20} {case['goal']}  ->  {', '.join(map(str, read))}", flush=True)
        return verdict

    with tempfile.TemporaryDirectory() as folder:
        options = {
            "episodes": len(cases),
            "temperature": 0,
            "db": os.environ.get("HEADWAY_DB") or Path(folder, "runs.db"),
        }
        headway.run(Goals, agent=agent, model=args.model, **options)
    print(f"Of {len(cases)}: {', '.join(f'{count} {name}' for name, count in verdicts.most_common())}")


if __name__ == "__main__":
    main()
