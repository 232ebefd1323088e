"""What a character is told of things out of its reach, and what the planner is then offered."""

from pathlib import Path

import pytest

import headway
from headway.agents.planner import outlook_of
from support import column

TO_THE_HATCH = ["walk(key)", "walk(hatch)", "interact(hand, key)", "wait()", "walk(hatch)", "wait()"]


def turn_after(actions, **settings):
    """The view and the offered plans of whoever acts next."""
    waiting, turns = iter([*actions, "wait()"]), []

    def agent(observation, context):
        turns.append((observation.view, "|".join(outlook_of(context).plans).replace("\\", "")))
        return next(waiting)

    model = headway.ScriptedModel(["- open = open: door is open"])
    run = headway.run(
        "world", settings=settings, agent=agent, model=model, episodes=1, max_steps=len(actions) + 1
    )
    assert run.invalid.mean == 0
    return turns[-1]


@pytest.mark.parametrize(
    ("settings", "actions", "told"),
    [
        ({"level": "pickup_and_open", "goal": "flag is touched"}, [], "interact(key, door) opens it."),
        ({"level": "plate_and_gate"}, [], "You cannot reach crown, throne: gate is in the way."),
        ({"level": "plate_and_gate"}, [], "walk(plate) opens gate for blue."),
        ({"level": "plate_and_gate"}, ["walk(plate)", "wait()"], "You hold gate open for blue."),
        (
            {"level": "split_items"},
            TO_THE_HATCH[:4],
            "red cannot reach door, so blue must take key at hatch.",
        ),
        ({"level": "plate_and_gate"}, ["walk(plate)"], "You can reach crown yourself."),
        ({"level": "split_items"}, TO_THE_HATCH[:3], "wait() keeps you here for red."),
        ({"level": "split_items", "memory": "all"}, TO_THE_HATCH, "interact(key, blue) gives key to blue."),
    ],
)
def test_it_is_told_what_is_in_the_way_before_any_step_fails(settings, actions, told):
    assert told in turn_after(actions, **settings)[0]


def test_a_helper_in_a_cell_is_told_of_the_gate_that_bars_another():
    run = headway.run("world", settings={"level": "cooperative"}, agent="solver", episodes=12)
    steps = zip(column(run, "action"), column(run, "notes"), strict=True)
    told = [f"{action} opens" in notes["observed"] for action, notes in steps if action.endswith("_plate)")]
    assert set(told) == {True}


@pytest.mark.parametrize(
    ("goal", "is_offered"),
    [
        ("door is open", False),
        ("door is open, red has key", True),
        # Nobody confirmed a reading of these words, so they may ask for anything.
        ("unlock it!", True),
        ("Key back and open!", True),
    ],
)
def test_an_item_that_it_can_use_is_not_handed_back_unless_the_goal_asks(goal, is_offered):
    _, plans = turn_after([*TO_THE_HATCH, "interact(key, blue)"], level="split_items", goal=goal)
    assert ("interact(key, door)" in plans, "interact(key, red)" in plans) == (True, is_offered)


def test_a_gates_rule_that_it_has_not_been_told_stays_untold():
    shipped = Path(headway.__file__).with_name("tasks").joinpath("world/levels/plate_and_gate.toml")
    Path("own.toml").write_text(
        shipped.read_text().replace('"gate" }\ncrown', '"gate", known_to = ["blue"] }\ncrown')
    )
    red, blue = (turn_after(actions, level="own.toml", memory="all")[0] for actions in ([], ["wait()"]))
    assert ("opens gate" in red, "opens gate" in blue) == (False, True)
