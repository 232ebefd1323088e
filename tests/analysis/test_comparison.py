import csv
import json
import math
from pathlib import Path
from random import Random

import pytest

import headway
from headway.analysis.comparison import difference
from headway.analysis.intervals import clustered_share, pass_at, wilson
from support import against_5918, column, saying
from support.calling import call


class Coin:
    """An instance is solved by any bid above its own number."""

    def reset(self, seed):
        self.number = Random(seed).random()
        return "Bid."

    def step(self, action):
        return headway.Feedback("", solved=float(action) > self.number, done=True)


def bid(height, **options):
    return headway.run(Coin, agent=lambda _: str(height), **{"episodes": 40, **options})


def test_a_better_agent_the_gate_and_the_episodes_that_flipped():
    low, high = bid(0.3), bid(0.7)
    flipped = [
        n
        for n, (a, b) in enumerate(zip(column(low, "outcome"), column(high, "outcome"), strict=True))
        if a != b
    ]
    found = call("compare", 1, 2, "--json", "--fail-if-worse")
    success = found.json["measures"]["success"]
    assert (found.status, success["verdict"], found.json["gained"], found.json["lost"]) == (
        0,
        "better",
        flipped,
        [],
    )
    assert (
        0 < success["difference"]["low"] < len(flipped) / 40 == pytest.approx(success["difference"]["mean"])
    )
    worse = call("compare", 2, 1, "--fail-if-worse")
    assert (worse.status, "B is worse" in worse.out) == (1, True)
    assert (
        call("compare", 2, 1, "--fail-if-worse", "--measure", "steps").status
        == call("compare", 2, 1).status
        == 0
    )


def test_when_it_cannot_tell_it_says_how_many_episodes_would():
    bid(0.5), bid(0.56)
    success = call("compare", 1, 2, "--json").json["measures"]["success"]
    assert (success["verdict"], success["needed"] > 40) == ("unclear", True)
    assert "episodes would show" in call("compare", 1, 2).out


@pytest.mark.parametrize(
    ("other", "cause"),
    [({"task": "wordle"}, "task ("), ({"seed": 1}, "seed"), ({"settings": {"digits": 5}}, "setting digits")],
)
def test_runs_of_other_instances_are_refused(other, cause):
    for options in ({}, other):
        headway.run(**{"task": "mastermind", "agent": "random", "episodes": 1, "max_steps": 1, **options})
    ran = call("compare", 1, 2)
    assert (ran.status, cause in ran.err) == (2, True)


def test_runs_of_other_versions_are_refused(monkeypatch):
    bid(0.5, db="base.db")
    monkeypatch.setattr(Coin, "version", 2, raising=False)
    bid(0.5)
    assert "version" in call("compare", 1, "latest", "--baseline-db", "base.db").err


def test_repeats_play_each_instance_again_with_other_luck():
    def lucky(observation, context):
        return str(context.random.random())

    once, run = (headway.run(Coin, agent=lucky, episodes=10, repeats=k) for k in (1, 5))
    solved = [outcome == "solved" for outcome in column(run, "outcome")]
    assert column(run, "action")[:10] == column(once, "action")
    assert (run.episodes, len(set(column(run, "action")))) == (50, 50)
    assert run.pass_at["5"].mean == pytest.approx(sum(any(solved[at::10]) for at in range(10)) / 10)
    assert run.success.mean == pytest.approx(sum(solved) / 50)
    assert call("compare", 1, 2, "--json").json["pairs"] == 10
    assert "pass@2" in call("report").out
    headway.replay(task=Coin, agent=lucky)


def test_repeats_that_always_agree_add_no_certainty():
    once, often = bid(0.5, episodes=10), bid(0.5, episodes=10, repeats=20)
    assert (often.success.low, often.success.high) == pytest.approx((once.success.low, once.success.high))
    assert clustered_share([0.4, 0.6] * 5, 200).low > once.success.low
    assert pass_at(2, 1, 4) == 0.5


@pytest.mark.parametrize("episodes", [20, 100])
def test_the_success_interval_covers_the_truth(episodes):
    intervals = [wilson(solved, episodes) for solved in range(episodes + 1)]
    covered = [
        math.comb(episodes, solved) * rate**solved * (1 - rate) ** (episodes - solved)
        for rate in (step / 20 for step in range(1, 20))
        for solved, one in enumerate(intervals)
        if one.low <= rate <= one.high
    ]
    assert sum(covered) / 19 >= 0.93


def test_the_gate_seldom_fails_an_equal_agent():
    random = Random(0)
    draws = ([[float(random.random() < 0.5) for _ in range(20)] for _ in "ab"] for _ in range(1000))
    assert 0 < sum(difference("success", *pair).verdict == "worse" for pair in draws) <= 60


def test_csv_holds_no_formula_and_pandas_takes_the_rows():
    import pandas

    run = against_5918(saying("=1+1", "5918"))
    call("export", "-o", "steps.csv")
    rows = list(csv.DictReader(Path("steps.csv").read_text("utf-8-sig").splitlines(True)))
    assert [row["action"] for row in rows] == ["'=1+1", "5918"]
    frame = pandas.DataFrame(run.rows())
    assert (list(frame.columns), frame["progress"].tolist()) == (list(rows[0]), [0, 1])


def test_only_solved_episodes_become_conversations():
    against_5918(saying("1234", "5918"))
    (line,) = call("export", "--format", "chat").lines
    assert [one["role"] for one in line["messages"]] == ["system", "user", "assistant", "user", "assistant"]
    assert line["messages"][-1]["content"].endswith("ACTION: 5918")
    against_5918(saying("1234"), max_steps=1)
    assert call("export", "--format", "chat").out == ""
    against_5918(agent="solver")
    assert json.loads(call("export", "--format", "chat").out)["messages"][-1]["content"] == "5918"


def test_a_plot_and_a_notebooks_view():
    run = headway.run("mastermind", agent="solver", episodes=3)
    assert call("report", "--plot", "curves.png").status == 0
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")
    assert "<b>100%</b>" in run._repr_html_()


def test_the_gate_passes_neither_an_agent_that_crashes_nor_too_few_instances():
    bid(1), headway.run(Coin, agent=lambda _, context: "1" if context.episode < 9 else "x", episodes=40)
    crashed = call("compare", 1, 2, "--fail-if-worse")
    assert (crashed.status, "31 episodes in error" in crashed.err) == (1, True)
    bid(0, episodes=4, max_steps=3)
    assert call("compare", 1, 3, "--fail-if-worse").status == 2
    assert "max_steps 3" in call("compare", 1, 3).out


def test_mistakes_are_not_for_a_model_to_learn():
    against_5918(saying("1234", "12", "1234", "1234", "5918"), guard="block")
    (line,) = call("export", "--format", "chat").lines
    assert [one.get("weight") for one in line["messages"] if one["role"] == "assistant"] == [
        None,
        0,
        0,
        0,
        None,
    ]
