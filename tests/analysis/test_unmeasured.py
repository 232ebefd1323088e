"""What Headway did not measure or see is not shown as known."""

import pytest

import headway
from support.calling import call, write_lines


def play(agent):
    write_lines("cases.jsonl", [{"question": "One and one?", "answer": "2"}])
    headway.run("qa", settings={"data": "cases.jsonl"}, agent=agent)


def test_no_export_has_a_progress_that_was_not_measured():
    play(lambda observation: "2")
    assert call("export").lines[0]["progress"] is None
    assert call("export", "--format=episodes").lines[0]["steps"][0]["progress"] is None
    assert '"progress":1' not in call("export", "--format=atif").out


def test_a_right_answer_keeps_its_reward():
    play(lambda observation: "2")
    assert call("export").lines[0]["reward"] == 1


def test_a_measured_progress_is_exported():
    headway.run("mastermind", agent="solver", episodes=1)
    assert call("export").lines[-1]["progress"] == 1
    assert '"progress":1' in call("export", "--format=atif").out


@pytest.mark.parametrize(("uses_model", "is_exact"), [(None, False), (True, False), (False, True)])
def test_a_replay_with_no_call_on_record_is_exact_only_if_the_agent_makes_none(uses_model, is_exact):
    def agent(observation):
        return "2"

    agent.uses_model = uses_model
    play(agent)
    replayed = headway.replay(agent=agent)
    assert replayed.exact is is_exact
    assert ("replays exactly" in str(replayed)) is is_exact


def test_a_game_with_only_invalid_moves_has_a_progress_of_zero():
    run = headway.run("mastermind", agent=lambda observation: "no idea", episodes=2, max_steps=2)
    assert run.progress.mean == 0
    assert call("export").lines[0]["progress"] == 0
