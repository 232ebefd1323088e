"""A figure is never rounded to all or none, and says what it leaves out."""

import re
from argparse import Namespace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import headway
from headway.cli.display import live
from headway.cli.display.output import console
from headway.cli.display.steps import describe_ending, describe_step
from headway.core.config import RunConfig
from headway.core.details import Details
from headway.core.records import Step, Tally
from headway.core.text import percent
from support.calling import call, write_lines
from support.league import SEASON, write_history


class Quiz:
    """It breaks in the episode `broken`, and cannot be solved before the episode `first_solved`."""

    blocking = False

    def __init__(self, broken: int = -1, first_solved: int = 0):
        self.broken, self.first_solved = broken, first_solved

    def reset(self, seed, context):
        if context.episode == self.broken:
            raise OSError("The task broke.")
        return "Go."

    def step(self, action, context):
        return headway.Feedback("Over.", solved=context.episode >= self.first_solved, done=True)


def play(episodes, **settings):
    return headway.run(Quiz, settings=settings, agent=lambda observation: "go", episodes=episodes)


@pytest.mark.parametrize(
    ("share", "shown"),
    [
        (0, "0%"),
        (1, "100%"),
        (2 / 3, "67%"),
        (0.994, "99%"),
        (0.995, "99.5%"),
        (0.996, "99.6%"),
        (0.9996, "99.96%"),
        (0.004, "0.4%"),
        (1e-6, "0.0001%"),
        (sum([0.1] * 10), "100%"),
        (0.3 - 0.1 - 0.2, "0%"),
    ],
)
def test_a_share_has_the_decimals_that_it_needs(share, shown):
    assert percent(share) == shown


def test_a_difference_keeps_its_sign():
    shown = [percent(share, 1, signed=True) for share in (0.25, -0.0004, -0.9996, -1, -1e-17)]
    assert shown == ["+25.0%", "-0.04%", "-99.96%", "-100.0%", "+0.0%"]


@given(st.floats(1e-11, 1 - 1e-11), st.integers(0, 1))
def test_only_all_is_100_and_only_none_is_0(share, digits):
    assert 0 < float(percent(share, digits).removesuffix("%")) < 100


def test_996_of_1000_is_not_100_percent():
    run = play(1000, first_solved=4)
    lines = call("report").out.splitlines()
    success, invalid = (next(one for one in lines if one.startswith(name)) for name in ("success", "invalid"))
    assert "99.6% (99-99.8)" in success
    assert success.index("(") == invalid.index("(")
    assert re.search(r"1000/1000 +99.6% finished", call("runs").out)
    assert "<b>99.6%</b> (99% to 99.8%)" in run._repr_html_()


def test_unscored_episodes_are_counted_beside_the_figure():
    run, _, _ = play(4, broken=0, first_solved=2), play(4, broken=0), play(4)
    assert re.search(r"success +67% \(21-94\) *\n +1 unscored", call("report", 1, "--plot", "plot.svg").out)
    assert "(1 unscored)" in Path("plot.svg").read_text()
    assert "94%), 1 unscored" in run._repr_html_()
    assert re.search(r"3/4 +67% 1 unscored errors", call("runs").out)
    assert "unscored" not in call("report", 3).out
    # Neither run scored episode 0, so it is not among the unpaired.
    compared = call("compare", 1, 2, "--any-settings").out
    assert re.search(r"success .*\n +unscored +1 +1 ", compared)
    assert call("compare", 1, 3, "--any-settings", "--json").json["unscored"] == {"a": 1, "b": 0}


def test_a_backtest_counts_its_unscored_weeks(monkeypatch):
    def unreadable(*_):
        raise OSError("No such week.")

    write_history()
    monkeypatch.setattr("headway.apps.pickem.tasks.Backtest._take", unreadable)
    weeks = ["--games", "games.csv", "--seasons", SEASON, "--weeks", "1-2", "--predictor", "elo"]
    assert "2 weeks unscored" in call("pickem", "backtest", *weeks).out
    assert call("pickem", "show", "--json").json["unscored"] == 2


def test_a_crash_is_a_failure_with_its_exception_and_a_way_to_retry():
    Path("faulty.py").write_text("def act(observation):\n    raise KeyError('[bold]lost')\n")
    ran = call("run", "mastermind", "--agent", "faulty.py:act", "--episodes", 2)
    assert re.search(r"success +0% .*crashed +2", ran.out, re.DOTALL)
    assert "unscored" not in ran.out + ran.err
    assert "2 episodes failed, as the agent raised KeyError: '[bold]lost'" in ran.err
    assert ran.err.endswith("after fixing the agent: headway resume 1\n")
    reported = call("report")
    assert "2 the agent raised an exception\n       episode 0: KeyError" in reported.out
    assert reported.err == ran.err


def test_unreadable_replies_have_a_row(server):
    write_lines("sums.jsonl", [{"question": "One and one?", "answer": "#### 2"}])
    server.respond = lambda asked: "I would rather not say."
    ran = call("run", "gsm8k", "--set", "data=sums.jsonl", *server.flags(), "--verbose")
    assert re.search(r"\nunreadable +1", ran.out)
    assert "mark         unreadable: " in ran.err


def test_the_live_displays_tell_a_crash_from_an_error(monkeypatch, capsys):
    monkeypatch.setattr(live, "_SECONDS_BETWEEN_LINES", 0)
    crash = Tally("failed", "KeyError: \x1b[2J")
    args = Namespace(verbose=False, traceback=False)
    for display in (live.LineDisplay(args), live.BarDisplay(args)):
        display.run_started(1, RunConfig(episodes=3), 0)
        display.episode_ended(0, Tally("error", "No answer came."))
        display.episode_ended(1, crash)
        display.run_ended()
        if isinstance(display, live.BarDisplay):
            console(stderr=True).print(display._draw())
        shown = capsys.readouterr().err
        assert "1 unscored (in error), 1 crashed" in shown
        assert "Episode 1 failed, as the agent raised KeyError: \\x1b[2J" in shown
    assert "agent raised KeyError" in describe_ending(1, crash).plain


def test_verbose_shows_the_mark_and_passes_over_another_note_of_that_name():
    def shown(**kept):
        step = Step(1, "agent", None, "It is 3.", "Wrong.", True, 0.996, 0, **kept)
        return describe_step(0, step, Tally()).plain

    mark = {"verdict": "wrong", "answer": "3", "reason": "It is not 2."}
    marked = shown(details=Details(mark=mark))
    assert "progress 99.6%" in marked
    assert marked.endswith("answer found 3\n  mark         wrong: It is not 2.")
    assert shown(notes={"mark": mark}) == shown()
