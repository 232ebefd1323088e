import json
from collections import Counter
from itertools import islice
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

import headway
from headway.tasks.cipher import ciphers
from headway.tasks.cipher.game import Kind
from headway.tasks.slide2048.game import slid
from headway.tasks.sudoku.game import BLANKS
from headway.tasks.sudoku.grids import new_puzzle, read_grid, solution_of, solutions, write_move
from headway.tasks.wordle.rules import marks
from headway.tasks.wordle.solver import _answers
from headway.tasks.words.lists import LENGTHS, frequencies, secrets
from support import column, saying
from support.calling import call

WORDS = st.text("abc", min_size=5, max_size=5)


def play(task, *actions, **settings):
    return headway.run(task, settings=settings, model=saying(*actions), episodes=1, max_steps=len(actions))


@pytest.mark.parametrize(
    "task", ["mastermind", "wordle", "hangman", "sudoku", "2048", "cipher", "lateral", "world"]
)
def test_every_generated_task_passes_the_check(task):
    ran = call("check", task, "--episodes", 2, "--json")
    assert (ran.status, [line["passed"] for line in ran.lines[:4]]) == (0, [True] * 4), ran.out
    assert ran.lines[4]["detail"] == (
        "It has no solver." if task == "lateral" else "Wins: 2 of 2. Refusals: 0."
    )


def test_speed_against_abide_marks_one_e():
    assert marks("abide", "speed") == ("grey", "grey", "yellow", "grey", "yellow")
    assert marks("erase", "speed") == ("yellow", "grey", "yellow", "yellow", "grey")
    assert marks("those", "geese") == ("grey", "grey", "grey", "green", "green")


@given(WORDS, WORDS)
def test_a_letter_is_marked_as_often_as_both_words_have_it(secret, guess):
    marked = marks(secret, guess)
    lit = Counter(letter for letter, mark in zip(guess, marked, strict=True) if mark != "grey")
    assert lit == Counter(secret) & Counter(guess)
    as_number = int("".join(str(("grey", "yellow", "green").index(mark)) for mark in marked), 3)
    assert _answers([guess], [secret]) == as_number


def test_secrets_are_common_words():
    assert min(frequencies()[word] for length in LENGTHS for word in secrets(length)) > 2000
    assert min(map(len, map(secrets, LENGTHS))) > 400


def test_wordle_ends_after_its_guesses_and_a_non_word_costs_none():
    run = play("wordle", "zzzzz", "ASIDE", "speed", secret="abide", guesses=2)
    assert (column(run, "progress"), run.outcomes["failed"]) == ([0, 0.8, 0], 1)


def test_hangman():
    run = play("hangman", "e", "e", "z", "q", secret="letter", lives=2)
    assert (column(run, "valid"), run.outcomes["failed"]) == ([True, False, True, True], 1)
    assert run.progress.mean == pytest.approx(1 / 3)


@pytest.mark.parametrize("level", BLANKS)
def test_a_sudoku_has_one_solution(level):
    for seed in range(3):
        puzzle = new_puzzle(seed, BLANKS[level])
        (solution,) = islice(solutions(puzzle), 2)
        lines = [solution[at::9] for at in range(9)] + [solution[at * 9 : at * 9 + 9] for at in range(9)]
        assert (puzzle.count(0), {frozenset(line) for line in lines}) == (
            BLANKS[level],
            {frozenset(range(1, 10))},
        )


def test_sudoku_counts_only_right_blanks_and_can_erase():
    with headway.Driver("sudoku") as game:
        puzzle = read_grid(game.reset())
        blank, given = puzzle.index(0), next(cell for cell in range(81) if puzzle[cell])
        moves = [(blank, solution_of(puzzle)[blank]), (blank, 0), (given, 0)]
        answers = [game.step(write_move(*move)) for move in moves]
    assert [(round(one.progress * 35), one.valid) for one in answers] == [(1, True), (0, True), (0, False)]


def test_tiles_merge_once_from_the_wall():
    board = ((2, 2, 2, 2), (2, 2, 4, 0), (4, 0, 4, 4), (0, 0, 0, 0))
    assert slid(board, "left")[:3] == ((4, 4, 0, 0), (4, 4, 0, 0), (8, 4, 0, 0))
    assert slid(board, "right")[2] == (0, 0, 4, 8)
    assert slid(board, "down")[2:] == ((4, 0, 2, 2), (4, 4, 8, 4))


def test_random_play_earns_little_in_2048():
    run = headway.run("2048", agent="random", episodes=10)
    assert run.crashed == 0
    assert 0 < run.progress.mean < 0.3


def test_ciphers_against_worked_examples():
    assert ciphers.affine("affine cipher", 5, 8) == "ihhwvc swfrcp"
    assert ciphers.vigenere("attack at dawn", "lemon") == "lxfopv ef rnhr"
    assert ciphers.rail_fence("we are discovered", 3) == "wecrerdsoeeaivd"
    square = "na1c3h8tb2ome5wrpd4f6g7i9j0klqsuvxyz"
    assert ciphers.adfgvx("attack at 1200am", square, "privacy") == "dgdddagddgafaddfdadvdvfaadvx"


@pytest.mark.parametrize("cipher", get_args(Kind))
def test_each_cipher_is_solved_and_its_own_text_earns_nothing(cipher):
    options = {"settings": {"cipher": cipher}, "episodes": 3, "max_steps": 1}
    assert headway.run("cipher", agent="solver", **options).success.mean == 1
    echo = headway.run("cipher", agent=lambda seen: seen.text.rpartition("Text: ")[2], **options)
    assert (column(echo, "valid"), echo.progress.mean) == ([True] * 3, 0)


def test_lateral_has_a_host_of_its_own_and_says_that_it_is_judged(server):
    rulings = iter([("no", [1]), ("yes", [1]), ("irrelevant", []), ("yes", [2, 3])])

    def respond(asked):
        if asked.body["model"] == "player":
            return "ACTION: Is it about the rain?"
        answer, facts = next(rulings)
        return json.dumps({"analysis": "", "conclusion": {"answer": answer, "facts_stated": facts}})

    server.respond = respond
    ran = call("run", "lateral", "--set", "host=openai/host", *server.flags("openai/player"), "--episodes", 1)
    assert (column(headway.load(), "progress"), "model-judged" in ran.out) == ([0, 1 / 3, 1 / 3, 1], True)
    assert {asked.body["model"] for asked in server.calls if "gauge" in asked.conversation} == {"host"}
