"""Gymnasium environments as the task gym."""

from pathlib import Path

import gymnasium
import pytest

import headway
from headway.core.context import derive_seed
from headway.core.errors import Paused
from support import column, comparable, saying
from support.calling import call

OWN = """
import gymnasium
from gymnasium import spaces

class Echo(gymnasium.Env):
    metadata = {"render_modes": ["ansi"]}

    def __init__(self, kind="text", side=2, render_mode=None):
        self.render_mode = render_mode
        seen = spaces.Box(0, 1, (side, side))
        self.observation_space = spaces.Dict({"heard": spaces.Text(20), "seen": seen})
        self.action_space = {
            "text": spaces.Text(4),
            "one": spaces.Discrete(3, start=-1),
            "many": spaces.MultiDiscrete([2, 3]),
            "bits": spaces.MultiBinary(2),
        }[kind]

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return {"heard": ""}, {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        return {"heard": action}, 2, self.steps == 2, False, {"share": self.steps / 4, "won": False}

    def render(self):
        return f"\\x1b[41m{self.steps}\\x1b[0m steps\\n"
"""


@pytest.fixture
def own():
    Path("own.py").write_text(OWN)
    return "own.py:Echo"


def play(actions, /, max_steps=None, **settings):
    model = saying(*actions)
    return headway.run("gym", settings=settings, model=model, episodes=1, max_steps=max_steps), model


@pytest.mark.parametrize(
    "env", ["FrozenLake-v1", "Taxi-v4", "CliffWalking-v1", "Blackjack-v1", "CartPole-v1"]
)
def test_rewards_are_those_of_gymnasium_itself_and_the_run_replays(env):
    rows = list(headway.run("gym", settings={"env": env}, agent="random", episodes=1, max_steps=40).rows())
    with headway.Driver("gym", settings={"env": env}, record=False) as game:
        game.reset()
        names = game.observation.form.choices
    plain = gymnasium.make(env)
    plain.reset(seed=derive_seed(0, 0))
    assert [row["reward"] for row in rows] == [plain.step(names.index(row["action"]))[1] for row in rows]
    assert "replays exactly" in call("replay").out


def test_a_model_crosses_the_lake_or_falls_in():
    lake = {"env": "FrozenLake", "is_slippery": "False"}
    run, model = play(["Down", "jump", "down", "right", "right", "down", "right"], **lake)
    assert "@FFF\nFHFH" in model.requests[0].messages[-1].text
    assert column(run, "progress") == pytest.approx([1 / 6, 1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 1])
    assert (column(run, "reward"), column(run, "valid").count(False)) == ([0] * 6 + [1], 1)
    run, _ = play(["down", "right"], **lake)
    assert (column(run, "outcome")[-1], run.progress.mean) == ("failed", pytest.approx(1 / 6))
    assert "hole" in column(run, "observation")[-1]


@pytest.mark.parametrize("env", ["Taxi", "CliffWalking"])
def test_the_solver_gains_at_every_step(env):
    run = headway.run("gym", settings={"env": env}, agent="solver", episodes=1, guard="block")
    steps = len(column(run, "step"))
    assert column(run, "progress") == pytest.approx([(step + 1) / steps for step in range(steps)])


def test_the_guard_lets_an_agent_try_again_only_where_chance_plays_a_part():
    for slippery, outcome in ((False, "stuck"), (True, "out_of_steps")):
        settings = {"env": "FrozenLake-v1", "is_slippery": slippery}
        run = headway.run(
            "gym", settings=settings, agent=lambda _: "up", guard="block", episodes=1, max_steps=9
        )
        assert run.outcomes[outcome] == 1


def test_a_slippery_episode_resumes_to_the_same_steps():
    options = {"settings": {"env": "FrozenLake-v1", "max_episode_steps": 12}, "episodes": 1}
    whole = headway.run("gym", model=saying(*["up"] * 12), **options)

    def stopping(request):
        if request.index == 6:
            raise Paused("Stop here.")
        return "THOUGHT: Try up.\nACTION: up"

    assert len(list(headway.run("gym", model=headway.ScriptedModel(stopping), **options).rows())) == 6
    resumed = headway.resume(model=(model := saying(*["up"] * 12)))
    assert (comparable(resumed), len(model.requests)) == (comparable(whole), 6)
    assert resumed.outcomes["out_of_steps"] == 1


def test_the_time_limit_holds_under_a_higher_step_limit():
    run, _ = play(["north"] * 9, max_steps=9, env="Taxi", max_episode_steps=2)
    assert (column(run, "reward"), column(run, "outcome")[-1]) == ([-1, -1, 0], "failed")
    run, _ = play(["left", "right"], env="CartPole", max_episode_steps=2, success="truncated")
    assert run.success.mean == 1


@pytest.mark.parametrize(
    ("settings", "wrong", "right", "heard"),
    [
        ({}, "too long", "hi", "hi"),
        ({"kind": "one"}, "2", "-1", "-1"),
        ({"kind": "one", "actions": "back,stay,on"}, "0", "stay", "0"),
        ({"kind": "many"}, "2 2", "1 2", "[1, 2]"),
        ({"kind": "bits"}, "1", "1 0", "[1, 0]"),
    ],
)
def test_each_kind_of_action(own, settings, wrong, right, heard):
    run, _ = play([wrong, right, right], env=own, **settings)
    assert (column(run, "valid"), column(run, "reward")) == ([False, True, True], [0, 2, 2])
    assert (column(run, "observation")[1], run.success.mean) == (f"heard: {heard}\nReward: 2", 1)


@pytest.mark.parametrize(
    ("settings", "progress"),
    [
        ({"success": "return:4", "progress": "return:4"}, [0.5, 1]),
        ({"success": "return:5", "progress": "return:4"}, [0.5, 0.99]),
        ({"success": "info:won", "progress": "info:share"}, [0.25, 0.5]),
        ({"success": "reward:3"}, [None, None]),
        ({"success": "truncated"}, [None, None]),
        ({"success": "terminated"}, [0, 1]),
    ],
)
def test_rules_of_success_and_progress(own, settings, progress):
    assert column(play("ab", env=own, **settings)[0], "progress") == progress


def test_a_rule_that_nobody_chose_is_stated(own):
    assert (
        "a last reward above 0"
        in call("run", "gym", "--agent=random", f"--set=env={own}", "--set=kind=one").err
    )


def test_a_drawing_stands_in_for_a_picture(own):
    run, _ = play("ab", env=own, side="64", render_mode="ansi")
    assert column(run, "observation")[0] == "1 steps\nReward: 2"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("env=Pendulum-v1", "actions are continuous"),
        ("env=FrozenLak", "Did you mean: `FrozenLake`"),
        ("env=Taxi wet=1", "'wet'"),
        ("env=Taxi actions=a,b", "6 different names"),
        ("env=Taxi success=return:nan", "return:X"),
        ("env=Taxi progress=return:0", "above 0"),
        ("env=Taxi render_mode=human", "only be ansi"),
        ("env=FrozenLake map_name=null", "no seed decides"),
        ("env=own.py:Echo side=64", "4,097 numbers"),
    ],
)
def test_refusals_come_before_the_run(own, settings, said):
    ran = call("run", "gym", "--agent=random", *(f"--set={one}" for one in settings.split()))
    assert (ran.status, said in ran.err, Path(".headway/runs.db").exists()) == (2, True, False), ran.err
