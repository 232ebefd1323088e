"""After how many scripted turns the chat's own extraction leaves the right profile.

Each line of the file is one turn with its own profile, so one mistake does not count against later turns:

    before   the profile before the turn
    earlier  optional: what the user said in the turn before
    asked    optional: what the companion said just before
    says     the user's words
    adds     patterns, each of which some new "key: value" must match
    may_add  optional: patterns for other new entries that would not be wrong
    removes  [key, value] pairs that must be gone

A fact about someone else reads "Rex's age: 3", and its key is "Rex's age".
Any other new entry is wrong, and so is a value stored twice or any other old entry that is gone.
"""

import argparse
import json
import os
import re
import tempfile
from pathlib import Path

import headway
from headway.apps.chat.facts import facts_of, shown
from headway.apps.chat.history import COMPANION, USER, History
from headway.apps.chat.home import Home
from headway.apps.chat.profile import Profile
from headway.apps.chat.upkeep import Upkeep


def entries(facts: dict) -> set[tuple[str, str]]:
    return {(fact.label, shown(fact.value)) for fact in facts_of(facts)}


def is_right(case: dict, after: dict) -> bool:
    old, now = entries(case["before"]), entries(after)
    new = [f"{key}: {value}" for key, value in now - old]
    allowed = [*case["adds"], *case.get("may_add", ())]
    return (
        old - now == {(key, shown(value)) for key, value in case["removes"]}
        and all(any(re.search(pattern, one, re.IGNORECASE) for one in new) for pattern in case["adds"])
        and all(any(re.search(pattern, one, re.IGNORECASE) for pattern in allowed) for one in new)
        and len({value.lower() for _, value in now - old}) == len(new)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_name("scored.jsonl"))
    parser.add_argument("--model")
    args = parser.parse_args()
    cases = [json.loads(line) for line in args.file.read_text(encoding="utf-8").splitlines()]

    lost = []

    class Turns:
        def reset(self, seed):
            return ""

        def step(self, action):
            return headway.Feedback("", solved=action == "right", done=True)

    async def agent(observation, context):
        case, history = cases[context.episode], History(Home(str(context.episode)))
        Profile(history).change(lambda _: case["before"], "")
        for speaker, field in ((USER, "earlier"), (COMPANION, "asked")):
            if case.get(field):
                history.add_turn(1, speaker, case[field])
        history.add_turn(1, USER, case["says"], pending=True)
        await Upkeep(history, context, None, print, lambda change: None).learn()
        after = Profile(history).read()
        verdict = "right" if is_right(case, after) else "wrong"
        old, now = entries(case["before"]), entries(after)
        lost.append(bool(old - now - {(key, shown(value)) for key, value in case["removes"]}))
        print(f"{verdict}  {case['says']}  +{sorted(now - old)} -{sorted(old - now)}", flush=True)
        return verdict

    with tempfile.TemporaryDirectory() as folder:
        os.environ["HEADWAY_HOME"] = folder
        options = {"episodes": len(cases), "concurrency": 4, "temperature": 0}
        db = os.environ.get("HEADWAY_DB") or Path(folder, "runs.db")
        run = headway.run(Turns, agent=agent, model=args.model, db=db, **options)
    print(f"{run.outcomes['solved']} of {len(cases)} right, and {sum(lost)} lost a true fact")
    print(f"{1 + run.calls / len(cases):.2f} calls a turn, with the reply's")


if __name__ == "__main__":
    main()
