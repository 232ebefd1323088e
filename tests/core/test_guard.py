from itertools import cycle
from types import SimpleNamespace

import numpy as np
import pytest

import headway
from headway import Feedback
from headway.core.guard import RepeatCounter
from support import against_5918, column, saying
from support.parts import Echo
from support.wires import Answer


def test_off_is_the_default_and_only_measures():
    model = saying("1111", "1111", "5918")
    run = against_5918(model)
    assert (run.settings["guard"], run.repetition.mean) == ("off", 0.5)
    assert model.requests[2].messages[-1].text == column(run, "observation")[1]


def test_warn_tells_the_agent_what_came_of_it_before():
    model = saying("1111", "2222", "1111", "5918")
    run = against_5918(model, guard="warn")
    told = model.requests[3].messages[-1].text
    assert 'already tried "1111" at step 1, and got: Guess 1111: 1 right and in place' in told
    assert "already" not in model.requests[2].messages[-1].text
    assert ["warning" in notes for notes in column(run, "notes")] == [False, False, True, False]


def test_block_asks_again_without_the_stuck_actions():
    model = saying("1111", "2222", "1111", "5918")
    run = against_5918(model, guard="block")
    assert column(run, "action") == ["1111", "2222", "5918"]
    assert model.requests[3].options.form.excluded == ("1111", "2222")
    assert column(run, "notes")[2]["refused"][0]["action"] == "1111"
    assert (run.refusals, run.repetition.mean) == (1, 0)


def test_block_gives_up_and_the_refused_attempts_are_counted(server):
    server.respond = lambda call: Answer("ACTION: 1111", sent=10, made=5)
    run = against_5918(**server.options(), guard="block")
    (row,) = run.rows()
    assert (row["outcome"], row["done"], len(row["notes"]["ending"]["refused"])) == ("stuck", True, 4)
    assert run.tokens == {"input": 50, "output": 25}
    assert row["input_tokens"] == 50


def test_random_under_block_tries_everything_once():
    class ThreeDoors(Echo):
        action_form = ("a", "b", "c")
        state_key = 0

    run = headway.run(ThreeDoors, agent="random", guard="block", episodes=1)
    assert sorted(column(run, "action")) == ["a", "b", "c"]
    assert run.outcomes["stuck"] == 1


class Corridor:
    def reset(self, seed):
        self.place = [0]
        return "Walk."

    def state_key(self):
        return self.place

    def step(self, action):
        self.place[0] += 1 if action == "right" else -1
        return Feedback("You walk.")


@pytest.mark.parametrize(("moves", "steps"), [(["right"], 6), (["right", "left"], 2)])
def test_a_repeat_in_a_new_state_is_not_stuck_but_a_cycle_is(moves, steps):
    def walk(observation):
        return moves[(observation.step - 1) % len(moves)]

    assert headway.run(Corridor, agent=walk, guard="block", episodes=1, max_steps=6).steps.mean == steps


@pytest.mark.parametrize(("answers", "steps"), [("abcdef", 6), ("a", 2), ("ab", 4)])
def test_without_a_state_key_polling_is_left_alone_while_it_brings_news(answers, steps):
    class Poll(Echo):
        def __init__(self):
            self.answers = cycle(answers)

        def step(self, action):
            return Feedback(next(self.answers))

    assert (
        headway.run(Poll, agent=lambda _: "poll", guard="block", episodes=1, max_steps=6).steps.mean == steps
    )


@pytest.mark.parametrize(("theta", "repeats"), [(1, 1), (0.76, 1), (0.75, 2), (0, 3)])
def test_theta(theta, repeats):
    counter = RepeatCounter(theta)
    for action in ("1234", "1235", "9999", "1234"):
        counter.add(action)
    assert counter.count == repeats


@pytest.mark.parametrize(
    "shown", [lambda x: SimpleNamespace(x=x), lambda x: np.eye(1, 2000, 900 + x), lambda x: {"at": {x}}]
)
def test_state_keys_are_compared_by_value(shown):
    class Walk(Corridor):
        def state_key(self):
            return shown(self.place[0])

    def steps(*moves):
        def agent(observation):
            return moves[observation.step % len(moves)]

        return headway.run(Walk, agent=agent, guard="block", episodes=1, max_steps=6).steps.mean

    assert (steps("right"), steps("right", "left")) == (6, 2)
