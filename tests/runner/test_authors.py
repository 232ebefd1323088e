"""`headway check`, and suites."""

from pathlib import Path

import pytest

from support import script
from support.calling import call

TASK = """
import random, headway
class Task:
    action_form = ["1", "2"]
    def reset(self, seed):
        return {opening}
    def step(self, action):
        return headway.Feedback({text}, {progress})
"""
SOUND = {"opening": "'Go.'", "text": "'Yes.'", "progress": "0.5 * (action == '1')"}
SUITE = """agents = ["solver", "react"]
models = ["openai/a", "openai/b"]
episodes = 2
max_steps = 3

[[tasks]]
name = "wordle"
set = { length = 6 }

[[tasks]]
name = "mastermind"
set = { digits = 5 }
agents = "random"
episodes = 1
"""


@pytest.mark.parametrize(
    ("flaw", "failed"),
    [
        ({}, None),
        ({"progress": "1.5"}, "plays"),
        ({"opening": "headway.Feedback('Go.', 0.5)"}, "starts"),
        ({"progress": "0.57"}, "starts"),
        ({"opening": "str(random.random())"}, "the same seed"),
        ({"opening": "' '.join(set('abcdefgh'))"}, "the same seed"),
        ({"text": "str(int(action))"}, "survives"),
    ],
)
def test_the_check_finds_each_flaw(flaw, failed):
    Path("mine.py").write_text(TASK.format(**SOUND | flaw))
    ran = call("check", "mine.py:Task", "--json")
    first = next((line["check"] for line in ran.lines if line["passed"] is False), None)
    assert (ran.status, first and first[: len(failed)]) == (int(bool(failed)), failed)


def test_a_suite_crosses_tasks_agents_and_models(server):
    Path("suite.toml").write_text(SUITE)
    lines = call("run", "suite.toml", "--base-url", server.url, "--json").lines
    assert [(line["task"], line["agent"], line["model"], line["episodes"]) for line in lines] == [
        ("wordle", "solver", None, 2),
        ("wordle", "react", "openai/a", 2),
        ("wordle", "react", "openai/b", 2),
        ("mastermind", "random", None, 1),
    ]
    assert [
        line["episodes"]
        for line in call("run", "suite.toml", "--agent", "random", "--episodes", 3, "--json").lines
    ] == [3, 3]


def test_a_suite_finds_a_named_tool_beside_itself(server):
    Path("inner").mkdir()
    script("inner/hello.sh", "echo Hello")
    Path("inner/suite.toml").write_text('tools = ["HI=hello.sh"]\nepisodes = 1\ntasks = ["mastermind"]')
    script("hello.sh", "echo The one in the working folder")
    server.script("ACTION: HI there")
    assert call("run", "inner/suite.toml", *server.flags(), "--max-steps=1").status == 0
    assert call("export").json["observation"] == "RESPONSE Hello"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"mastermind"', '"mastermnd"', "line 11: Unknown task"),
        ("digits = 5", "digits = 50", "line 12: The setting digits"),
        ("episodes = 1", "episodes = 0", "line 14: episodes must be"),
        ("episodes = 1", "episods = 1", "line 14: Unknown key"),
        ('"solver"', '"red=solver"', "line 1: ACTOR=NAME"),
        ('"solver"', '"solvr"', "line 1: Unknown agent"),
    ],
)
def test_a_bad_suite_names_its_line_before_any_call(server, old, new, complaint):
    Path("suite.toml").write_text(SUITE.replace(old, new))
    ran = call("run", "suite.toml", "--base-url", server.url)
    assert (ran.status, complaint in ran.err, server.calls) == (2, True, []), ran.err
