"""Replay transcripts through the guard, and count the episodes in which it would have refused a step.

python3 dev.py python benchmarks/guard.py FILE.jsonl   Each line has `messages` and `success`.
"""

import json
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

from headway.core.guard import Guard, attempts_in
from headway.core.tool_results import ResultRule
from headway.wire.incoming import as_action, made_call, read_turns, results_for


def is_refused(messages: list[Any]) -> bool:
    turns, guard = read_turns(messages), Guard()
    places = [place for place, turn in enumerate(turns) if turn.message.role == "assistant"]
    for step, (place, end) in enumerate(pairwise([*places, len(turns)]), 1):
        reply, following = turns[place].message, turns[place + 1 : end]
        results = zip(reply.tool_calls, results_for(reply.tool_calls, following), strict=True)
        calls = [made_call(asked, result, step, ResultRule()) for asked, result in results]
        attempts = attempts_in(as_action(reply), calls, "\n".join(turn.message.text for turn in following))
        if guard.objection([attempt.action for attempt in attempts]):
            return True
        guard.record(attempts, step)
    return False


def main(path: str) -> int:
    rows = map(json.loads, Path(path).read_text().splitlines())
    counts = Counter((bool(row["success"]), is_refused(row["messages"])) for row in rows)
    for label, solved in (("solved", True), ("unsolved", False)):
        refused = counts[solved, True]
        print(f"{label}: a step is refused in {refused} of {refused + counts[solved, False]} episodes")
    return int(counts[True, True] > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
