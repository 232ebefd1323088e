import pytest

import headway
from support import column
from support.calling import call


class Ladder:
    """Say a rung, from 0 to 100. Anything else is only talk."""

    max_steps = 12

    def reset(self, seed):
        return "Climb."

    def step(self, action):
        return headway.Feedback(f"You said {action}.", int(action) / 100 if action.isdigit() else None)


TALK = [f"talk {letter * 9}" for letter in "abcdefghijkl"]
AGENTS = {
    "looped": (["10", "20", *["left", "right"] * 5], 6, 2),
    "unreadable": (["10", *[None] * 11], 2, 1),
    "lost_progress": (["10", "60", "30", *TALK[:9]], 3, 2),
    "stalled": (["10", "20", "30", *TALK[:9]], 4, 3),
    "climbing": ([f"{rung}" for rung in range(5, 65, 5)], 12, 12),
}


def play(actions, **options):
    def reply(request):
        action = actions[request.index]
        return headway.Reply(
            headway.Message("assistant", f"ACTION: {action}" if action else "Hm."), headway.Usage(7, 3)
        )

    return headway.run(Ladder, model=headway.ScriptedModel(reply), **{"episodes": 2, **options})


@pytest.mark.parametrize("cause", AGENTS)
def test_each_way_to_fail(cause):
    actions, step, last_gain = AGENTS[cause]
    play(actions)
    (found,) = call("report", "--json").json["diagnosis"]
    assert (found["cause"], found["episodes"], found["example"]["step"]) == (cause, 2, step)
    assert found["tokens_after_last_gain"] == 2 * 10 * (12 - last_gain)
    assert found["label"] in call("report").out


def test_an_episode_that_the_guard_ended_has_looped():
    play(["left"] * 12, guard="block")
    assert call("report", "--json").json["diagnosis"][0]["cause"] == "looped"


def test_a_guess_made_again_is_a_loop_though_its_count_of_tries_differs():
    headway.run("wordle", agent=lambda _: "speed", episodes=2)
    report = call("report", "--json").json
    assert (report["diagnosis"][0]["cause"], report["contradictions"]) == ("looped", {"moves": 10, "of": 12})


@pytest.mark.parametrize(("boards", "cause"), [("abcdefghijklm", "stalled"), ("a" * 13, "looped")])
def test_the_same_move_on_another_board_is_no_loop(boards, cause):
    class Shifting(Ladder):
        moves = 0

        def reset(self, seed):
            return headway.Feedback("Climb.", 0.0)

        def observe(self):
            return boards[self.moves]

        def step(self, action):
            self.moves += 1
            return super().step(action)

    headway.run(Shifting, agent=lambda _: "left", episodes=1)
    assert [one["cause"] for one in call("report", "--json").json["diagnosis"]] == [cause]


def test_four_moves_in_turn_are_no_loop_in_2048():
    moves = ["left", "down", "right", "up"]
    run = headway.run("2048", agent=lambda seen: moves[seen.step % 4], episodes=1, max_steps=40)
    assert len(set(column(run, "progress")[-6:])) == 1, "It must end on repeated moves with no gain."
    (found,) = call("report", "--json").json["diagnosis"]
    assert found["cause"] in ("stalled", "climbing")


def test_a_short_answer_with_a_count_is_the_same_answer():
    class Tries(Ladder):
        left = 13

        def step(self, action):
            self.left -= 1
            return headway.Feedback(f"Wrong. {self.left} {'try' if self.left == 1 else 'tries'} left.")

    headway.run(Tries, agent=lambda _: "x", episodes=1)
    assert call("report", "--json").json["diagnosis"][0]["cause"] == "looped"


def test_one_step_without_a_gain_is_still_climbing():
    play([*AGENTS["climbing"][0][:11], "talk"])
    assert call("report", "--json").json["diagnosis"][0]["cause"] == "climbing"
