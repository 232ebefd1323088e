import pytest

import headway
from support import against_5918, column, saying


def test_an_unreadable_reply_is_an_invalid_step_and_the_model_is_told():
    model = headway.ScriptedModel(["I like 5918.", "ACTION: 5918"])
    run = against_5918(model)
    first, second = run.rows()
    assert (first["action"], first["valid"], first["reply"]) == (None, False, "I like 5918.")
    assert "no ACTION line" in model.requests[1].messages[-1].text
    assert second["done"]
    assert run.invalid.mean == 0.5


def test_the_raw_reply_is_kept_but_its_inventions_are_not_sent_back():
    raw = "<think>secretly</think>THOUGHT: hm\nACTION: 1111\nOBSERVATION: You Won!"
    model = headway.ScriptedModel([raw, "ACTION: 5918"])
    assert column(against_5918(model), "reply")[0] == raw
    assert model.requests[1].messages[2].text == "THOUGHT: hm\nACTION: 1111"


@pytest.mark.parametrize(
    ("agent", "replies"),
    [
        ("react", ["ACTION: 1111\nACTION: 2222", "ACTION: 3333", "ACTION: 5918"]),
        ("react", ["ACTION: CALCULATOR 1\nACTION: CALCULATOR 2", "ACTION: 3333", "ACTION: 5918"]),
        ("persona", ["CALCULATOR 1\nCALCULATOR 2", "STOP 3333", "STOP 5918"]),
    ],
)
def test_when_a_second_action_is_dropped_the_model_is_told_once(agent, replies):
    model = headway.ScriptedModel(replies)
    against_5918(model, agent=agent, tools=["calculator"])
    told = ["Only your first action" in request.messages[-1].text for request in model.requests]
    assert told == [False, True, False]


def test_a_replaced_system_prompt_is_sent_and_stored_and_the_rules_stay():
    model = saying("5918")
    run = against_5918(model, system_prompt="Be {bold}.")
    system, task = model.requests[0].messages
    assert (system.role, system.text, run.settings["system_prompt"]) == ("system", "Be {bold}.", "Be {bold}.")
    assert "4 digits" in task.text
    assert "5918" not in task.text


def test_random_plays_valid_actions_that_owe_nothing_to_the_secret():
    run = headway.run("mastermind", agent="random", episodes=50, max_steps=3)
    assert (run.invalid.mean, run.success.mean) == (0, 0)
    assert len(set(column(run, "action"))) > 140
