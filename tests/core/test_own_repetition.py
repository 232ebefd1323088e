"""In a task of the user's own, an action that meets something new is no repeat."""

import pytest

import headway

QUESTIONS = [
    f"Is {thing} a fruit?" for thing in ("iron", "oak", "Rome", "blue", "salt", "rain", "ice", "wool")
]


class Quiz:
    def reset(self, seed):
        self.left = list(QUESTIONS)
        return self.left.pop()

    def step(self, action):
        return headway.Feedback(self.left.pop()) if self.left else headway.Feedback("Done.", solved=True)


class ShownQuiz:
    def reset(self, seed):
        self.left = list(QUESTIONS)
        return "Answer each question."

    def observe(self, actor):
        return self.left[-1]

    def step(self, action):
        self.left.pop()
        return headway.Feedback("Right.", solved=not self.left)


class Lock:
    def reset(self, seed):
        return "Guess."

    def step(self, action):
        return headway.Feedback(f"It is not {action}.")


@pytest.mark.parametrize("guard", ["off", "block"])
@pytest.mark.parametrize("task", [Quiz, ShownQuiz])
def test_no_to_eight_questions_is_no_repetition(task, guard):
    run = headway.run(task, agent=lambda observation: "no", episodes=1, guard=guard)
    assert run.success.mean == 1
    assert run.repetition.mean == 0


def test_a_guess_that_gets_its_old_result_is_a_repeat():
    guesses = ["1234", "2143", "1234", "5618"]
    run = headway.run(Lock, agent=lambda observation: guesses[observation.step - 1], episodes=1, max_steps=4)
    assert run.repetition.mean == pytest.approx(1 / 3)
