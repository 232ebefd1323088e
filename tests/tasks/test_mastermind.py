import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import headway
from headway.tasks.mastermind.game import Mastermind, score
from support import against_5918, column, saying

TEN_GUESSES = ["0123", "4567", "8901", "1458", "1678", "1238", "8125", "5812", "8152", "9581"]
codes = st.text("0123456789", min_size=5, max_size=5)


def test_the_ten_guess_game():
    run = against_5918(saying(*TEN_GUESSES), max_steps=10)
    heard = [
        re.search(r"(\d) right and in place, (\d) right but misplaced", text)
        for text in column(run, "observation")
    ]
    assert [(int(found[2]), int(found[1])) for found in heard] == [
        (1, 0), (1, 0), (2, 1), (2, 1), (1, 1), (1, 1), (3, 0), (1, 2), (3, 0), (4, 0),
    ]  # fmt: skip
    assert column(run, "progress") == [0, 0, 0.25, 0.25, 0.25, 0.25, 0, 0.5, 0, 0]
    assert column(run, "repetition") == [0] * 10
    assert (run.progress.mean, run.best_progress.mean) == (0, 0.5)


def test_repetition_is_over_the_whole_episodes_steps():
    run = against_5918(saying("1234", "2143", "1234", "5618"), max_steps=4)
    assert column(run, "repetition") == [0, 0, 1 / 3, 1 / 3]
    assert run.repetition.mean == 1 / 3


@pytest.mark.parametrize(
    ("guess", "reason"),
    [
        ("591", "has 3 digits"),
        ("59180", "has 5 digits"),
        ("59a8", "not all digits"),
        ("५९१८", "not all digits"),
    ],
)
def test_an_invalid_guess_says_why_and_keeps_the_progress(guess, reason):
    _, invalid, win = against_5918(saying("5900", guess, "5918")).rows()
    assert (invalid["valid"], invalid["progress"]) == (False, 0.5)
    assert reason in invalid["observation"]
    assert (win["observation"], win["progress"], win["done"]) == ("You Won!", 1, True)


def test_secrets_may_repeat_digits_and_start_with_zero():
    game, secrets = Mastermind(), []
    for seed in range(200):
        game.reset(seed)
        secrets.append(game.secret)
    assert {len(secret) for secret in secrets} == {4}
    assert any(secret[0] == "0" for secret in secrets)
    assert any(len(set(secret)) < 4 for secret in secrets)


def test_the_step_limit_is_sixty():
    assert against_5918(agent=lambda observation: "0000").steps.mean == 60


@pytest.mark.parametrize(
    "settings",
    [
        {"digits": "3"},
        {"digits": "9"},
        {"digits": "four"},
        {"secret": "12a4"},
        {"secret": "1234", "digits": 5},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(headway.HeadwayError, match="digits"):
        headway.run("mastermind", agent="random", settings=settings)


@given(codes, codes)
def test_score_agrees_with_crossing_digits_out(secret, guess):
    unmatched = [(a, b) for a, b in zip(secret, guess, strict=True) if a != b]
    left, misplaced = [a for a, _ in unmatched], 0
    for _, digit in unmatched:
        if digit in left:
            left.remove(digit)
            misplaced += 1
    assert score(secret, guess) == (5 - len(unmatched), misplaced)


def guesses_to_win(secret):
    game = Mastermind(secret=secret)
    solver, text = game.solver(), game.reset(0)
    for count in range(1, 20):
        feedback = game.step(
            solver.act(headway.Observation(text), SimpleNamespace(instructions=game.instructions))
        )
        if feedback.solved:
            return count
        text = feedback.text
    raise AssertionError(f"{secret} was not found")


def test_the_solver_wins_every_four_digit_secret():
    counts = [guesses_to_win(f"{number:04}") for number in range(10_000)]
    assert sum(counts) / len(counts) <= 5.70
    assert max(counts) <= 8


@pytest.mark.parametrize("digits", [5, 6, 7, 8])
def test_the_solver_wins_longer_secrets_and_is_never_refused(digits):
    run = headway.run("mastermind", agent="solver", settings={"digits": digits}, episodes=2, guard="block")
    assert (run.success.mean, run.refusals) == (1, 0)
    assert run.steps.mean < 12
