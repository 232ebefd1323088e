"""The typed protocols, and the optional members that the adapter reads."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import headway
from headway.core.task_info import OPTIONAL_TASK_MEMBERS
from headway.plugins import registry
from headway.runner.check import _near_misses
from support import ROOT
from support.calling import call
from support.parts import Echo

TYPED = """\
import headway

class Good:
    def reset(self, seed: int) -> str: return "Go."
    async def step(self, action: str, actor: str) -> headway.Feedback: return headway.Feedback(action)

class Bad:
    def reset(self, seed: int) -> str: return "Go."
    def step(self, action: str) -> str: return action

class Asks:
    def act(self, observation: headway.Observation, context: headway.Context) -> str: return "1"

class Counts:
    def act(self, observation: headway.Observation) -> int: return 1

def policy(observation: headway.Observation) -> headway.Decision: return headway.Decision("1")

task: headway.Task = Good()
headway.run(Good, agent=Asks)
headway.run(Good(), agent=policy)
headway.run(lambda: Good(), agent={"red": Asks(), "*": "random"}, episodes=2)
task = Bad()  # wrong
headway.run(Bad)  # wrong
headway.run(Bad())  # wrong
headway.Driver(Bad)  # wrong
headway.run(Good, agent=Counts)  # wrong
"""
MISSPELT = """
import headway
class Task:
    {} = 5
    solved = episode = factors = resolver = 0
    deterministic = False
    def reset(self, seed): return "Go."
    def step(self, action): return headway.Feedback("No.")
"""


def test_mypy_rejects_a_step_that_returns_a_string():
    Path("typed.py").write_text(TYPED)
    words = [
        "--strict",
        "--follow-imports=silent",
        "--no-site-packages",
        "--cache-dir",
        os.devnull,
        "typed.py",
    ]
    environment = {**os.environ, "MYPYPATH": str(Path(headway.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *words], capture_output=True, text=True, env=environment
    )
    refused = {int(line) for line in re.findall(r"^typed.py:(\d+): error", done.stdout, re.MULTILINE)}
    assert refused == {number for number, line in enumerate(TYPED.splitlines(), 1) if "# wrong" in line}, done


@pytest.mark.parametrize(
    ("written", "meant"),
    [("max_step", "max_steps"), ("instruction", "instructions"), ("stateKey", "state_key")],
)
def test_check_warns_of_a_near_miss(written, meant):
    Path("mine.py").write_text(MISSPELT.format(written))
    ran = call("check", "mine.py:Task")
    assert (ran.status, ran.out.split()[0], ran.out.count("Did you mean")) == (0, "warning", 1)
    assert f"`{written}` is ignored. Did you mean `{meant}`?" in ran.out


@pytest.mark.parametrize(
    "name", ["2048", "cipher", "hangman", "lateral", "mastermind", "sudoku", "wordle", "world"]
)
def test_no_built_in_task_has_a_near_miss(name):
    assert _near_misses(registry.load("task", name)()) == []


@pytest.mark.parametrize("member", ["observe", "instructions", "may_repeat", "whose_turn", "blocking"])
def test_an_array_under_a_known_name_is_left_alone(member):
    task = type("Mine", (Echo,), {member: np.zeros((2, 2))})
    assert headway.run(task, agent=lambda _: "win", episodes=1).success.mean == 1


def test_a_wrong_step_limit_is_blamed_on_the_task():
    with pytest.raises(headway.HeadwayError, match="The task's max_steps must be"):
        headway.run(type("Mine", (Echo,), {"max_steps": "5"}), agent="random")


def test_the_manual_has_every_member():
    manual = (ROOT / "docs/extending.md").read_text()
    assert [name for name in OPTIONAL_TASK_MEMBERS if not re.search(rf"`{name}\b", manual)] == []
