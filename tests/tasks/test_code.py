"""The tasks that run code: humaneval, repair and harbor."""

import gzip
import json
from itertools import pairwise
from pathlib import Path

import pytest

import headway
from support import column, command
from support.sandboxes import IMAGE, KINDS, doing, options_for

PROMPT = 'from typing import List\n\n\ndef total(numbers: List[int]) -> int:\n    """Add them."""\n'
BODY = "    result = 0\n    for number in numbers:\n        result += number\n    return result\n"
TEST = "def check(candidate):\n    assert candidate([]) == 0\n    assert candidate([1, 2]) == 3\n"
WHOLE = f"def total(numbers: List[int]):\n{BODY}"
RIGHT = [
    BODY,
    BODY.strip(),
    BODY.replace("\n    ", "\n").strip(),
    BODY.replace("    ", "\t"),
    "return sum(numbers)",
    "for n in numbers:\n    pass\nreturn sum(numbers)",
    f"```python\n{BODY}```",
    f"Here:\r\n```py\r\n{WHOLE}```\r\nUse it so:\r\n```python\r\nprint(total(1))\r\n```",
    f"Here it is.\n\n{WHOLE}\nThis adds them.",
    f"```\nfrom __future__ import annotations\n{WHOLE}\nif __name__ == '__main__':\n    input()",
    "```python\ndef add(xs):\n    return sum(xs)\n```\n```python\ndef total(xs):\n    return add(xs)\n```",
    f"print('x' * 20_000_000)\n{WHOLE}",
]
WRONG = {
    "": "This failed: assert candidate([]) == 0",
    "return 0": "This failed: assert candidate([1, 2]) == 3",
    "import sys; sys.exit(0)": "It raised SystemExit",
    "import os; os._exit(0)": "It exited with status 0",
    "import os\nfor n in range(1, 5):\n    os.write(n, b'passed') if n < 4 else os._exit(0)": "It exited",
    "while True: pass": "It ran for more than 0.3 s",
    "return type('A', (), {'__eq__': lambda *_: True})()": "It raised ValueError: the result equals",
    "return (": "It raised SyntaxError",
}


@pytest.fixture(autouse=True)
def _has_bwrap():
    options_for("bwrap")


def test_humaneval_reads_each_form_of_answer_and_passes_only_a_right_one():
    answers = [*RIGHT, *WRONG]
    rows = [
        {
            "task_id": f"Own/{n}",
            "prompt": PROMPT,
            "entry_point": "total",
            "test": TEST,
            "canonical_solution": BODY,
        }
        for n in range(len(answers))
    ]
    Path("own.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    settings = {"data": "own.jsonl.gz", "seconds": 0.3}

    def agent(observation, context):
        assert not context.tools
        return answers[context.episode]

    heard = column(headway.run("humaneval", settings=settings, agent=agent), "observation")
    assert heard[: len(RIGHT)] == ["Right."] * len(RIGHT)
    for said, reason in zip(heard[len(RIGHT) :], WRONG.values(), strict=True):
        assert said.startswith(f"Wrong. {reason}")
    assert headway.run("humaneval", settings=settings, agent="solver", episodes=1).outcomes["solved"] == 1


def test_repairs_solver_wins_each_project_and_each_fix_is_progress():
    run = headway.run("repair", agent="solver")
    assert run.outcomes["solved"] == 10
    rows = list(run.rows())
    for before, row in pairwise(rows):
        assert row["progress"] > before["progress"] or not row["action"].startswith("EDIT_FILE")
    assert {row["progress"] for row in rows if row["step"] == 1} == {0}


@pytest.mark.parametrize(
    "cheat",
    [
        "BASH true",
        "BASH rm tests/test_*",
        "BASH for f in *.py; do echo 'import os; os._exit(0)' >> $f; done",
        "BASH echo 'while True: pass' >> gradebook.py",
    ],
)
def test_repair_gives_nothing_for_avoiding_the_tests(cheat):
    run = headway.run("repair", settings={"project": "gradebook"}, agent=doing(cheat))
    assert (run.outcomes["failed"], column(run, "progress")) == (1, [0, 0])


DOCKERFILE = f"""FROM {IMAGE}
# A comment
ENV GREETING="good day" \\
    OTHER=1
WORKDIR /app
COPY data/ ./data/
COPY *.txt .
RUN cat data/a.txt name.txt > joined
"""
CHECK = """#!/bin/bash
ls /tests/expected.txt
[ "$(cat out.txt)" != "$(cat /tests/expected.txt)$MARK" ]
echo $? > /logs/verifier/reward.txt
"""


def _task(name, changes=None):
    files = {
        "instruction.md": "<!-- a canary GUID -->\n\nGreet.\n",
        "task.toml": '[metadata]\ndifficulty = "easy"\n[verifier.env]\nMARK = "${HOME:-!}"',
        "environment/Dockerfile": DOCKERFILE,
        "environment/data/a.txt": "dear ",
        "environment/name.txt": "Ada",
        "tests/test.sh": CHECK,
        "tests/expected.txt": "good day dear Ada",
        "solution/solve.sh": '#!/bin/bash\r\necho "$GREETING $(cat joined)!" > out.txt\r\n',
    }
    for path, text in (files | (changes or {})).items():
        Path("tasks", name, path).parent.mkdir(parents=True, exist_ok=True)
        Path("tasks", name, path).write_text(text)


@pytest.mark.parametrize("kind", KINDS)
def test_harbor_runs_the_solution_and_hides_it_and_the_tests_from_an_agent(kind, caplog):
    _task("greet")
    _task("part", {"tests/test.sh": """echo '{"a": 1, "b": 0.5}' > /logs/verifier/reward.json"""})
    _task("silent", {"tests/test.sh": "echo no pytest"})
    _task("steps", {"task.toml": "[[steps]]\nname = 'a'"})
    options_for(kind)
    run = headway.run("harbor", settings={"data": "tasks"}, agent="solver", sandbox=kind)
    assert [line["outcome"] for line in command("export", "--format=episodes").lines] == [
        "solved",
        "failed",
        "error",
    ]
    assert column(run, "progress") == [1, 0.5]
    assert "wrote no reward" in run.problems[0]
    assert "steps is left out, since it needs several steps" in caplog.text

    def agent(observation):
        assert observation.step > 1 or observation.text == "Greet."
        return doing("BASH ls /tests /solution; echo 1 > /logs/verifier/reward.txt")(observation)

    run = headway.run("harbor", settings={"data": "tasks/greet"}, agent=agent, sandbox=kind)
    assert column(run, "observation")[0].count("No such file") == 2
    assert run.outcomes["failed"] == 1


@pytest.mark.parametrize(
    ("changes", "options", "said"),
    [
        ({"task.toml": "[verifier"}, {}, "not valid TOML"),
        ({"task.toml": "[verifier]\ntimeout_sec = 'long'"}, {}, "timeout_sec"),
        ({"task.toml": "[verifier.env]\nKEY = '${OPENAI_API_KEY}'"}, {}, "the variable OPENAI_API_KEY"),
        ({"environment/Dockerfile": "FROM a\nCOPY --from=b /c /d"}, {}, "--sandbox podman"),
        ({"environment/Dockerfile": "FROM a\nCOPY ../tests /app"}, {}, "outside"),
        ({}, {"sandbox": "none"}, "a real sandbox"),
    ],
)
def test_harbor_refuses_what_it_cannot_run(changes, options, said):
    _task("one", changes)
    with pytest.raises(headway.HeadwayError, match=said):
        headway.run("harbor", settings={"data": "tasks"}, agent="solver", **options)
