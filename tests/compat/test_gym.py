"""Tasks as Gymnasium environments."""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import headway
from headway.compat.gym import TaskEnv
from headway.core.errors import UsageError
from support import column
from support.calling import call, write_lines

SECRET = {"secret": "5918"}


class Relay:
    actors = ("red", "blue")

    def reset(self, seed):
        self.said = []
        return "Gö 🏁"

    def instructions(self, actor):
        return f"You are {actor}."

    def step(self, action, actor):
        self.said.append(action)
        return headway.Feedback(f"{actor} said {action}", done=len(self.said) == 3, reward=-2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("game", ["mastermind", "wordle", "hangman", "sudoku", "2048", "cipher", "world"])
def test_check_env_passes_on_the_games_without_a_warning_or_a_store(game):
    with gymnasium.make(f"headway/{game}") as env:
        check_env(env.unwrapped)
    assert list(Path().iterdir()) == []


def test_check_env_passes_on_a_game_that_asks_a_model():
    ruling = '{"analysis": "", "conclusion": {"answer": "no", "facts_stated": []}}'
    host = headway.ScriptedModel(lambda request: ruling)
    with gymnasium.make("headway/lateral", model=host) as env:
        check_env(env.unwrapped)
    assert host.requests


def test_the_reward_is_the_change_in_progress_and_a_limit_truncates():
    with gymnasium.make("headway/mastermind", settings=SECRET, max_steps=4) as env:
        assert "digits" in env.reset()[1]["instructions"]
        steps = [env.step(action) for action in ("5900", "5000", None, np.str_("5918"))]
        assert [one[1] for one in steps] == [0.5, -0.25, 0, 0.75]
        assert [one[4]["valid"] for one in steps] == [True, True, False, True]
        assert (*steps[-1][2:4], steps[-1][4]["is_success"]) == (True, False, True)
        env.reset()
        *_, terminated, truncated, info = [env.step("1234") for _ in range(4)][-1]
        assert (terminated, truncated, info["outcome"]) == (False, True, "out_of_steps")
        with pytest.raises(UsageError, match="Call reset"):
            env.step("1234")


def test_a_seed_plays_that_episode_of_a_run_and_is_recorded_so_that_it_replays():
    played = headway.run("wordle", agent="solver", episodes=8).rows()
    words = [row["action"] for row in played if row["episode"] == 7]
    with TaskEnv("wordle", record=True) as env:
        for seed in (7, 7, None):
            env.reset(seed=seed)
            assert [env.step(word)[2] for word in words][-1] == (seed == 7)
    run = env.result()
    assert (run.episodes, run.outcomes["solved"], list(run.pass_all)) == (3, 2, ["2"])
    assert "replays exactly. Episodes: 3" in call("replay").out


def test_a_seed_chooses_a_case():
    write_lines("cases.jsonl", [{"question": f"Say {n}.", "answer": str(n)} for n in range(3)])
    with TaskEnv("qa", settings={"data": "cases.jsonl"}) as env:
        assert ["Say 1." in env.reset(seed=seed)[0] for seed in (1, 2, 4)] == [True, False, True]
        assert {env.reset()[1]["instance"] for _ in range(30)} == {0, 1, 2}
        env.reset(options={"instance": np.int64(2)})
        assert env.step("2")[1:3] == (1, True)
        with pytest.raises(UsageError, match="instance must be"):
            env.reset(options={"instance": 3})


def test_actors_take_turns_and_the_tasks_own_reward_is_kept():
    with gymnasium.make("headway/Task", task=Relay) as env:
        env.reset()
        steps = [env.step(action) for action in "abc"]
    assert [(text, info["instructions"]) for text, *_, info in steps[:2]] == [
        ("Gö 🏁", "You are blue."),
        ("red said a", "You are red."),
    ]
    assert steps[-1][:4] == ("red said c", -2, True, False)


def test_tools_are_described_and_called():
    class Adding(Relay):
        actors = None

        def tools(self):
            def add(a: int, b: int) -> int:
                """Add two numbers."""
                return a + b

            return [headway.Tool(add)]

    with TaskEnv(Adding) as env:
        assert "Add two numbers." in env.reset()[1]["instructions"]
        assert (env.tools[0].name, env.step('ADD {"a": 2, "b": 3}')[0]) == ("add", "RESPONSE 5")


def test_the_guard_refuses_and_then_truncates():
    with TaskEnv("mastermind", settings=SECRET, guard="block") as env:
        env.reset()
        steps = [env.step("5000") for _ in range(5)]
    assert (steps[1][0].startswith("Refused"), steps[1][1], steps[-1][2:4]) == (True, 0, (False, True))


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vectors_carry_any_text_and_record_a_run_each(mode):
    envs = gymnasium.make_vec("headway/Task", 2, mode, task=Relay, record=True)
    try:
        assert envs.reset(seed=5)[1]["instance"].tolist() == [5, 6]
        steps = [envs.step(actions) for actions in [("é", "longer"), ("b", "b"), ("c", "c"), ("d", "d")]]
    finally:
        envs.close()
    assert [one[0] for one in steps[:2]] == [("Gö 🏁", "Gö 🏁"), ("red said é", "red said longer")]
    assert [one[2].all() for one in steps] == [False, False, True, False]
    assert len(call("runs", "--json").lines) == 2
    assert column(headway.load(), "reward") == [-2] * 3


def test_mistakes_are_named(monkeypatch):
    with pytest.raises(UsageError, match="record=True"):
        TaskEnv("wordle", db="runs.db")
    with TaskEnv("wordle") as env, pytest.raises(UsageError, match="record=True"):
        env.result()
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    monkeypatch.delitem(sys.modules, "headway.compat.gym")
    with pytest.raises(UsageError, match="extra 'gym'"):
        __import__("headway.compat.gym")


def test_reports_find_episodes_whose_numbers_have_gaps():
    with TaskEnv("mastermind", settings=SECRET, record=True) as env:
        for seed in (7, 7, 0):
            env.reset(seed=seed)
            env.step("5918")
    assert call("export", "-o", "run.html").status == call("report", "-o", "run.xml").status == 0
    assert "episodes/10000007/pages" in Path("run.html").read_text()
    assert (Path("run.xml").read_text().count("<testcase"), "<error" in Path("run.xml").read_text()) == (
        3,
        False,
    )
