"""The members that the built-in tasks use are ordinary ones, which a user's task may have too."""

import headway


class Waiting:
    max_steps = 2

    def reset(self, seed):
        return "Say win."

    def step(self, action):
        return headway.Feedback("Heard.", solved=action == "win")


def play(**members):
    return headway.run(type("Own", (Waiting,), members), agent=lambda _: "wait", episodes=1)


def test_a_task_can_act_in_the_agents_place():
    assert play(imposed_action=lambda self: "win").outcomes["solved"] == 1


def test_a_task_can_add_steps():
    assert play(max_steps_added=3).steps.mean == 5


def test_a_task_can_mark_what_the_agent_left():
    run = play(mark_unanswered=lambda self: headway.Feedback("It works.", 1.0, solved=True))
    assert run.outcomes["solved"] == 1


def test_a_task_can_say_that_its_result_is_unknown():
    assert play(why_unjudged="The referee is away.").outcomes["unjudged"] == 1
