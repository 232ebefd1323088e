"""A replay claims only what it compared."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import headway
from headway.agents.output import LONGEST_OUTPUT
from headway.core.context import RULES_VERSION
from headway.store.runs import Store
from headway.tasks.qa.base import CaseTask
from support import command
from support.calling import call, write_lines
from support.foreign import PROGRAM, USERS_KEY
from support.needs import need_program
from support.stored import contents

ASKS = f"{shlex.join(PROGRAM)} </dev/null >/dev/null"


def script(text):
    Path("agent.sh").write_text(f"{ASKS}\n{text}\n")


def record(text):
    script(text)
    return command("record", "--", "sh", "agent.sh")


def replay(*flags):
    return command("replay", "--rerun-program", *flags)


@pytest.mark.parametrize("ending", ["", "; exit 3"])
def test_a_command_that_prints_something_else_differs(provider, ending):
    record(f"echo Refunded 41{ending}")
    assert "replays exactly" in replay().out
    script(f"echo Refunded 42{ending}")
    differing = replay()
    assert differing.status == 1
    assert r"output was 'Refunded 41\n' and is now 'Refunded 42\n'" in differing.out
    assert replay(r"--ignore=Refunded \d+").status == 0


def test_keys_and_the_address_in_an_output_are_neither_stored_nor_compared(provider):
    Path("secret").write_text(USERS_KEY)
    recorded = record('echo "$OPENAI_API_KEY at $OPENAI_BASE_URL"; cat secret')
    stored = contents(".headway/runs.db")
    assert recorded.out.split()[0].encode() not in stored
    assert USERS_KEY.encode() not in stored
    assert replay("--json").json["exact"]


def test_a_long_output_is_bounded_and_a_change_anywhere_in_it_is_found(provider):
    assert len(record("seq 600000").out) > 3 * LONGEST_OUTPUT
    assert len(str(list(headway.load().rows()))) < 1.5 * LONGEST_OUTPUT
    assert replay("--json").json["exact"]
    script("seq 600000 | sed s/^600000$/FAILED/")
    assert "is now 'FAILED'" in replay("--json").json["difference"]["text"]
    script("seq 600000 | sed s/^300000$/FAILED/")
    assert replay().status == 1
    assert "the middle" in replay("--json", "--ignore=FAILED").json["not_compared"][0]


def test_a_command_keeps_its_terminal_and_has_one_again_in_a_replay(provider):
    script("test -t 1 && echo terminal || echo pipe")
    screen, terminal = os.openpty()
    words = [sys.executable, "-m", "headway", "record", "--", "sh", "agent.sh"]
    subprocess.run(words, stdin=subprocess.DEVNULL, stdout=terminal, check=True)
    assert os.read(screen, 100) == b"terminal\r\n"
    os.close(terminal)
    os.close(screen)
    assert replay("--json").json["exact"]


def test_a_sandbox_command_with_another_result_differs_but_for_its_times():
    need_program("bwrap")
    write_lines("cases.jsonl", [{"question": "Test it.", "answer": "ok"}])

    def play(bash):
        def agent(observation):
            return f"bash {bash}" if observation.step == 1 else "ok"

        headway.run("qa", settings={"data": "cases.jsonl"}, agent=agent, sandbox="bwrap")
        return headway.replay(agent=agent)

    assert "results in the sandbox" in play("echo passed in 0.$(date +%N)s").compared
    with pytest.raises(AssertionError, match="at step 1: the result of bash"):
        play("cat /proc/sys/kernel/random/uuid")


def write_cases(count, **columns):
    write_lines("cases.jsonl", [{"question": f"{n}?", "answer": n, **columns} for n in range(count)])


def run_cases(count, *flags):
    write_cases(count)
    Path("agent.py").write_text("def act(observation):\n    return observation.text[0]\n")
    call("run", "qa", "--set=data=cases.jsonl", "--agent=agent.py:act", *flags)


@pytest.mark.parametrize("flags", [[], ["--repeats=2"]])
@pytest.mark.parametrize(("count", "said"), [(4, "was never recorded"), (2, "its case is gone")])
def test_a_case_more_or_less_differs(flags, count, said):
    run_cases(3, *flags)
    write_cases(count)
    replayed = call("replay")
    assert replayed.status == 1
    assert said in replayed.out


def test_a_run_that_was_limited_on_purpose_stands_for_its_own_cases():
    run_cases(3, "--episodes=2")
    write_cases(4)
    assert "the 2 of 4 cases that the run was limited to" in headway.replay().compared


def test_an_edit_to_a_case_that_changes_no_step_is_named():
    run_cases(2)
    write_cases(2, topic="sums")
    assert "edits to cases" in headway.replay().not_compared[-1]


def change_settings(**changes):
    with Store(None, create=True) as store:
        store.set_settings(1, store.find(1).settings | changes)


def test_an_older_run_names_the_cases_that_may_be_new():
    run_cases(3)
    change_settings(every_case=None)
    write_cases(4)
    replayed = call("replay")
    assert replayed.status == 0
    assert "Not compared: the cases after the first 3 of 4" in replayed.out
    assert "exactly" not in replayed.out


def test_a_drivers_own_rules_are_not_said_to_replay():
    from headway.compat.agentquest.tasks import OwnBenchmark

    class Scripted(OwnBenchmark):
        def __init__(self):
            self.game, self.answer = {"opening": "Go."}, {"text": "Done.", "solved": True}

    with headway.Driver(Scripted) as task:
        task.reset()
        task.step("go")
    replayed = headway.replay(task=Scripted)
    assert "rules were not run" in replayed.not_compared[0]
    assert "exactly" not in str(replayed)


def test_a_resume_under_new_rules_keeps_the_marks_and_says_that_it_mixes_them(monkeypatch):
    run_cases(3)
    with Store(None, create=True) as store:
        store.restart(1, 2)
    monkeypatch.setattr(CaseTask, "marking_version", 99)
    Path("wrong.py").write_text("def act(observation):\n    return '7'\n")
    resumed = call("resume", "--agent=wrong.py:act", "--json")
    assert "Headway's rules changed" in resumed.err
    assert resumed.json["outcomes"]["solved"] == 2
    assert "mix two versions" in call("report").out


def test_a_fork_of_an_older_run_is_under_todays_rules():
    run_cases(1)
    change_settings(rules_version=1)
    assert headway.fork(1, episode=0, step=1).settings["rules_version"] == RULES_VERSION
