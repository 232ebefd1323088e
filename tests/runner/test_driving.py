import pytest

import headway
from support import column, comparable
from support.parts import Relay


def test_a_driven_episode_is_recorded_like_any_other():
    guesses = ["1234", "2143", "1234", "5618", "5918"]
    ran = headway.run(
        "mastermind", agent=lambda seen: guesses[seen.step - 1], settings={"secret": "5918"}, episodes=1
    )
    with headway.Driver("mastermind", settings={"secret": "5918"}) as game:
        assert game.reset() == "Make your first guess."
        answers = [game.step(guess) for guess in guesses]
    assert (answers[3].progress, answers[3].done, answers[4].solved, game.repetition) == (
        0.75,
        False,
        True,
        0.25,
    )
    assert comparable(game.result()) == comparable(ran)


def test_each_step_is_stored_at_once():
    with headway.Driver("mastermind") as game:
        game.reset()
        game.step("1234", thought="A start.")
        assert column(headway.load(), "thought") == ["A start."]
        assert headway.load().status == "running"


def test_an_abandoned_episode_counts_as_failed_and_the_run_replays():
    with headway.Driver("mastermind", max_steps=2) as game:
        game.reset()
        game.step(None)
        game.reset()
        game.step("1111")
        assert game.step("2222").done
        with pytest.raises(headway.HeadwayError, match="reset"):
            game.step("3333")
    run = game.result()
    assert (run.status, run.outcomes["failed"], run.outcomes["out_of_steps"]) == ("finished", 1, 1)
    headway.replay()
    with pytest.raises(headway.HeadwayError, match="loop of your own"):
        headway.resume()


def test_an_exception_in_the_users_loop_scores_nothing():
    def play():
        with headway.Driver("mastermind") as game:
            game.reset()
            game.step("1111")
            raise ConnectionError

    with pytest.raises(ConnectionError):
        play()
    assert (headway.load().status, headway.load().scored) == ("stopped", 0)


def test_the_guard_works_in_a_driven_episode():
    with headway.Driver("mastermind", guard="block") as game:
        game.reset()
        game.step("1111")
        refusal = game.step("1111")
        assert (refusal.valid, game.observation.step, game.observation.form.excluded) == (False, 2, ("1111",))


def test_several_actors_can_be_driven():
    with headway.Driver(Relay) as game:
        game.reset()
        assert game.step("add").text == "red chose add."
        assert (game.actor, game.instructions) == ("blue", "You are blue.")
        assert game.observation.text.endswith("The total is 1.")


def test_a_task_that_asks_a_model_gets_the_drivers(server):
    class Asking:
        models = (None,)

        def reset(self, seed):
            return "Go."

        def step(self, action, context):
            return headway.Feedback(context.ask(action).text)

    server.script("Heard.")
    with headway.Driver(Asking, model="openai/m", base_url=server.url, cache=True) as game:
        game.reset()
        assert game.step("Hello.").text == "Heard."
    assert game.result().calls == 1
