"""However an episode stops inside a sub-agent, it has its steps so far, and it resumes and replays."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from headway.core.journal import tree_of
from headway.store.runs import Store
from support import PARTS, start, wait_until
from support.calling import call
from support.foreign import results_in
from support.server import error
from support.wires import Answer

PROGRAM = """
import json, os, urllib.request

def ask(messages):
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
    body = json.dumps({"model": "m", "max_tokens": 20, "messages": messages}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]

def agent(task):
    messages = [{"role": "user", "content": task}]
    while (reply := ask(messages)).get("tool_calls"):
        [call] = reply["tool_calls"]
        given = json.loads(call["function"]["arguments"])
        result = agent(given["task"]) if "task" in given else f"Page {given['page']}"
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    return reply["content"]

print(agent("Plan a trip."))
"""
RECORD = ["--", sys.executable, "-I", "-S", "agent.py"]


def delegating(asked):
    done = results_in(asked)
    if asked.body["messages"][0]["content"] == "Plan a trip.":
        return Answer("Go by train.") if done else Answer(calls=(("delegate", {"task": "Read the guide."}),))
    return Answer("It is near.") if done == 4 else Answer(calls=(("read", {"page": done + 1}),))


def at_fourth_request(instead):
    return lambda asked: instead(asked) if results_in(asked) == 3 else delegating(asked)


async def never(_asked):
    await asyncio.sleep(60)


@pytest.fixture(autouse=True)
def program(provider):
    Path("agent.py").write_text(PROGRAM)
    provider.respond = delegating


def stored():
    with Store(Path(".headway/runs.db")) as store:
        return store.record(1, 0)


def check_steps_so_far(record):
    assert [step.action for step in record.past.steps] == [
        'delegate {"task":"Read the guide."}',
        *(f'read {{"page":{page}}}' for page in (1, 2, 3)),
    ]
    assert [step.calls[0].has_result for step in record.past.steps] == [False, True, True, True]


def check_failed_request(record, reason):
    *answered, failed = tree_of(record.past).nodes.values()
    assert [node.error for node in answered] == [None] * 4
    assert reason in failed.error
    assert [message.text for message in failed.messages] == ["Page 3"]
    assert failed.link.conversation == answered[-1].link.conversation
    assert (record.past.entries | record.past.unanswered)[failed.key].step == 5


def check_resume_and_replay(provider, *flags):
    assert call("replay", "--rerun-program").status == 0
    provider.respond, before = delegating, len(provider.calls)
    assert call("resume", "--rerun-program", *flags).status == 0
    assert len(provider.calls) - before == 3
    record = stored()
    assert [step.number for step in record.past.final_steps] == list(range(1, 8))
    assert len(record.past.steps) == record.tally.steps == 7
    assert record.past.steps[0].calls[0].result == "It is near."
    assert not record.past.unanswered
    assert "replays exactly" in call("replay", "--rerun-program").out


def test_a_sub_agents_conversation_names_the_tool_call_during_which_it_ran():
    call("record", *RECORD)
    parent, child, *_ = nodes = list(tree_of(stored().past).nodes.values())
    assert [node.link.conversation for node in nodes] == [1, 2, 2, 2, 2, 2, 1]
    assert child.link.during == (parent.key, 0)


@pytest.mark.parametrize("status", [400, 503])
def test_a_request_that_fails_has_its_error_beside_it(provider, status):
    provider.respond = at_fourth_request(lambda _: error(status, "No such page."))
    call("record", "--retries", 0, *RECORD)
    record = stored()
    assert record.tally.outcome == "error"
    assert record.tally.steps == 4
    check_steps_so_far(record)
    check_failed_request(record, "No such page.")
    check_resume_and_replay(provider)


def test_the_budget_ends_there(provider):
    call("record", "--max-tokens-total", 480, *RECORD)
    record = stored()
    assert record.tally.outcome is None
    assert record.tally.steps == 4
    check_steps_so_far(record)
    check_failed_request(record, "budget")
    check_resume_and_replay(provider, "--max-tokens-total", 9999)


@pytest.mark.parametrize(
    ("limit", "outcome"), [("--max-tokens-episode=480", "out_of_budget"), ("--max-steps=4", "out_of_steps")]
)
def test_a_limit_of_the_episode_ends_there(limit, outcome):
    call("record", limit, *RECORD)
    record = stored()
    assert record.tally.outcome == outcome
    check_steps_so_far(record)
    check_failed_request(record, limit.partition("=")[0])
    assert "replays exactly" in call("replay", "--rerun-program").out


def test_a_kill_there(provider):
    provider.respond = at_fourth_request(never)
    with start("record", *RECORD, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        wait_until(lambda: len(provider.calls) == 5 and len(stored().calls) == 4)
        wait_until(lambda: stored().calls[-1].has_result)
        os.killpg(process.pid, signal.SIGKILL)
    check_steps_so_far(stored())
    check_resume_and_replay(provider)


def test_ctrl_c_there(provider):
    provider.respond = at_fourth_request(never)
    with start("record", *RECORD, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        wait_until(lambda: len(provider.calls) == 5)
        os.killpg(process.pid, signal.SIGINT)
        assert process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)  # The second does not wait for the reply.
        process.communicate()
    record = stored()
    assert record.tally.steps == 4
    check_steps_so_far(record)
    check_failed_request(record, "stopped")
    check_resume_and_replay(provider)


def test_a_request_of_headways_own_loop_is_kept_with_its_error_too(provider):
    provider.respond = lambda _: error(503, "Too busy.")
    call("run", f"{PARTS}:Asked", *provider.flags(), "--episodes=1", "--retries=0")
    [failed] = tree_of(stored().past).nodes.values()
    assert "Too busy." in failed.error
    assert "Question 0" in failed.added[-1].text
    provider.respond = lambda _: "ACTION: Nothing."
    call("resume")
    assert [node.error for node in tree_of(stored().past).nodes.values()] == [None]
