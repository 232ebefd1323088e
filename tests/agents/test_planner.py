from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import headway
from support import SMALL_MODEL, column

KEY = "walk(key)\ninteract(hand, key)"
DOOR = "walk(door)\ninteract(key, door)"
FLAG = "walk(flag)\ninteract(hand, flag)"


def plan_with(replies, task="world", **options):
    model = headway.ScriptedModel(replies)
    run = headway.run(task, agent="planner", model=model, **{"episodes": 1, **options})
    assert run.status == "finished", run.problems
    return run, [request.messages[-1].text for request in model.requests]


@pytest.fixture
def no_outlook(monkeypatch):
    """Like any other task, the world then does not say beforehand what would fail."""
    monkeypatch.setattr("headway.agents.planner.outlook_of", lambda context: None)


def plans(run):
    return [notes["plan"] for notes in column(run, "notes")]


def test_one_good_plan_takes_one_call_however_it_is_dressed():
    listed = "\n".join(f"{n}. `{line}`" for n, line in enumerate(f"{KEY}\n{DOOR}\n{FLAG}".split("\n"), 1))
    run, asked = plan_with([f"<think>Key first.</think>Here is my plan:\n```\n{listed}\n```"])
    assert (run.success.mean, run.steps.mean, len(asked)) == (1, 6, 1)
    assert [len(plan) for plan in plans(run)] == [6, 5, 4, 3, 2, 1]
    assert column(run, "thought")[0] == "Key first."
    headway.replay()


@pytest.mark.usefixtures("no_outlook")
def test_a_task_that_fails_stays_in_the_plan_behind_its_remedy():
    run, asked = plan_with([FLAG, f"{KEY}\n{DOOR}"])
    assert "walk(flag) failed: You cannot reach flag: door is in the way." in asked[1]
    assert plans(run)[1] == f"{KEY}\n{DOOR}\n{FLAG}".split("\n")
    assert (run.success.mean, run.steps.mean) == (1, 7)


def test_a_prompt_holds_only_the_facts_of_its_own_turn():
    _, asked = plan_with([f"{KEY}\n{DOOR}", FLAG])
    assert ("door is closed" in asked[0], "door is closed" in asked[1]) == (True, False)
    assert "door is open." in asked[1]


@pytest.mark.parametrize("again", ["interact(key, door)", "Interact(hand, the Door)", "again interact(door)"])
def test_an_open_door_is_never_opened_again(again):
    run, asked = plan_with([f"{KEY}\n{DOOR}\n{again}", again, f"{again}\n{FLAG}\n{again}"], guard="off")
    assert column(run, "action") == f"{KEY}\n{DOOR}\n{FLAG}".split("\n")
    assert "Already done" in asked[2]


def test_a_model_that_proposes_nothing_else_gets_no_action_through():
    run, _ = plan_with(lambda request: KEY, max_steps=4)
    assert column(run, "action") == [*KEY.split("\n"), None, None]


def test_talk_is_no_task_and_a_line_may_hold_several():
    run, _ = plan_with([f"Sure! This will do it.\n{KEY}\n{DOOR.replace(chr(10), ', ')}\n{FLAG}\nGood luck."])
    assert (run.success.mean, run.steps.mean) == (1, 6)


@pytest.mark.usefixtures("no_outlook")
def test_what_has_just_failed_is_not_tried_again_at_once():
    run, _ = plan_with(lambda request: f"walk(flag)\n{KEY}\n{DOOR}\n{FLAG}")
    assert (run.success.mean, column(run, "valid").count(False)) == (1, 1)


def test_a_walk_that_has_been_undone_is_a_task_again():
    run, _ = plan_with([f"walk(door)\n{KEY}\n{DOOR}\n{FLAG}"])
    assert (run.success.mean, run.invalid.mean, column(run, "action").count("walk(door)")) == (1, 0, 2)


@pytest.mark.usefixtures("no_outlook")
def test_a_task_that_keeps_failing_is_set_aside_but_not_dropped():
    run, _ = plan_with(["say(door, open up)", "wait()", f"{KEY}\n{DOOR}\n{FLAG}"])
    assert column(run, "action").count("say(door, open up)") == 2
    assert (run.success.mean, plans(run)[-1][-1]) == (1, "say(door, open up)")


@settings(max_examples=25)
@given(st.sampled_from(["pickup_and_open", "shops", "split_items"]), st.integers(0, 2**32))
def test_whatever_the_model_proposes_nothing_finished_is_reissued(level, seed):
    random = Random(seed)

    def propose(request):
        form = headway.Form(request.options.form.pattern)
        return "\n".join([KEY, DOOR, *(form.sample(random) for _ in range(3))][random.randrange(5) :])

    run, _ = plan_with(propose, settings={"level": level}, max_steps=40)
    for answer in column(run, "observation"):
        assert "already" not in answer
        assert "nothing left" not in answer


def test_it_plays_a_task_that_does_not_say_what_is_done():
    run, asked = plan_with(["1234\n5678", "1234", "5678\n5918"], "mastermind", settings={"secret": "5918"})
    assert column(run, "action") == ["1234", "5678", "5918"]
    assert "Done: 1234 -> " in asked[1]


def test_there_a_repeat_must_be_meant():
    class Stairs:
        def reset(self, seed):
            self.floor = 0
            return "Go up twice."

        def step(self, action):
            self.floor += 1
            return headway.Feedback(f"Floor {self.floor}.", solved=self.floor == 2)

    run, asked = plan_with(["up\nUp", "up", "again: up"], Stairs)
    assert (column(run, "action"), 'write "again"' in asked[2]) == (["up", "up"], True)


def test_a_fork_puts_its_action_in_the_plan_after_the_one_before():
    plan_with([f"{KEY}\n{DOOR}\n{FLAG}"])
    fork = headway.fork(episode=0, step=2, action="walk(door)", model=headway.ScriptedModel(["", KEY]))
    assert (fork.success.mean, column(fork, "action")[:2]) == (1, ["walk(key)", "walk(door)"])
    plan_with(["1234\n5678", "5918"], "mastermind", settings={"secret": "5918"})
    model = headway.ScriptedModel(lambda _: "5918")
    fork = headway.fork(episode=0, step=2, action="9999", model=model)
    assert column(fork, "action") == ["1234", "9999", "5678", "5918"]
    assert "Done: 9999 -> Guess 9999" in model.requests[0].messages[-1].text


def test_a_real_model_is_held_to_actions():
    run = headway.run("mastermind", agent="planner", model=SMALL_MODEL, episodes=1, max_steps=3)
    assert (column(run, "valid"), run.repetition.mean) == ([True] * 3, 0)


@pytest.mark.usefixtures("no_outlook")
def test_a_finished_task_is_not_issued_from_behind_one_that_failed():
    reopen = "interact(key, door)"
    run, _ = plan_with([f"{KEY}\n{DOOR}\ninteract(hand, flag)\n{reopen}", *[reopen] * 9], max_steps=6)
    assert column(run, "action")[4:] == ["interact(hand, flag)", None]


@pytest.mark.usefixtures("no_outlook")
def test_a_failed_action_waits_for_a_change_through_steps_with_no_action():
    run, asked = plan_with(lambda request: "walk(flag)", max_steps=4)
    assert column(run, "action") == ["walk(flag)", None, None, None]
    assert "walk(flag) failed: You cannot reach" in asked[-1]


def test_an_action_is_read_from_among_a_few_words():
    run, _ = plan_with([f"First, walk(key)\n2. interact(hand, key) to pick it up\nThen {DOOR}\n{FLAG}"])
    assert (run.success.mean, run.steps.mean) == (1, 6)


def test_in_the_world_no_step_is_spent_on_what_would_fail():
    run, asked = plan_with([FLAG, f"{KEY}\ninteract(key, door)", DOOR])
    assert "walk(flag) failed: You cannot reach flag: door is in the way." in asked[1]
    assert "interact(key, door) failed: You are too far from door." in asked[2]
    assert (run.success.mean, run.steps.mean, run.invalid.mean) == (1, 6, 0)


@pytest.mark.parametrize("level", ["shops", "relay", "plate_and_gate", "cooperative"])
def test_all_that_its_grammar_allows_is_possible(level):
    random = Random(0)
    options = {"settings": {"level": level}, "max_steps": 30, "guard": "block"}
    run, _ = plan_with(lambda request: request.options.form.sample(random), **options)
    assert (run.invalid.mean, run.steps.mean > 5) == (0, True)


def test_it_plans_again_when_it_hears_something_new_and_not_when_it_hears_that_again():
    said = iter(["wait()", "say(blue, Stop!)", "say(blue, Stop!)", "wait()"])
    model = headway.ScriptedModel(lambda request: "walk(door)\nwalk(hatch)\nwalk(door)\nwalk(hatch)")
    agents = {"red": lambda observation: next(said), "blue": "planner"}
    headway.run(
        "world", settings={"level": "split_items"}, agent=agents, model=model, episodes=1, max_steps=6
    )
    assert ['red said to you: "Stop!"' in one.messages[-1].text for one in model.requests] == [False, True]
