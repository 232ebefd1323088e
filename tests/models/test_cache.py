"""A cached reply belongs to a case and its repeat, wherever the case stands."""

import itertools
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

import headway
from headway.core.messages import Envelope, Message, Request, ToolCall
from headway.core.options import ModelSettings
from headway.models.cache import _key
from support import column
from support.foreign import as_agent


@pytest.fixture
def sampling(server):
    numbers = itertools.count(1000)
    server.respond = lambda call: f"ACTION: {next(numbers)}"
    return server


def run_cases(server, questions, **options):
    rows = [{"question": question, "answer": "1"} for question in questions]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return headway.run("qa", settings={"data": "cases.jsonl"}, **server.options(), cache=True, **options)


@pytest.mark.parametrize("agent", ["react", as_agent()], ids=["built in", "program"])
def test_added_removed_and_reordered_cases_pay_only_for_the_new(sampling, agent):
    first = column(run_cases(sampling, "abc", agent=agent), "action")
    run = run_cases(sampling, "xca", agent=agent)
    assert run.calls == 1
    assert column(run, "action")[1:] == [first[2], first[0]]


def test_each_repeat_of_a_case_keeps_its_own_sample(sampling):
    first = column(run_cases(sampling, "ab", repeats=2), "action")
    run = run_cases(sampling, "xab", repeats=3)
    actions = column(run, "action")
    assert len(set(actions)) == 9
    assert actions[1:3] + actions[4:6] == first
    assert run.calls == 5


def test_a_case_that_is_listed_twice_gets_two_samples(sampling):
    assert len(set(column(run_cases(sampling, "aa", concurrency=1), "action"))) == 2


def test_another_seed_gets_other_samples(sampling):
    run_cases(sampling, "ab")
    assert run_cases(sampling, "ab", seed=1).reused_calls == 0


class Asks:
    def reset(self, seed):
        return "Any number?"

    def step(self, action):
        return headway.Feedback("Thanks.", done=True)


class AsksOneCase(Asks):
    case = {"id": "only"}  # noqa: RUF012


def test_episodes_that_a_task_gives_one_case_get_a_sample_each(sampling):
    options = {**sampling.options(), "cache": True, "episodes": 3, "concurrency": 1}
    first = column(headway.run(AsksOneCase, **options), "action")
    assert len(set(first)) == 3
    assert column(headway.run(AsksOneCase, **options), "action") == first


def test_a_reply_that_was_stored_by_position_still_answers_a_case(sampling):
    options = {**sampling.options(), "cache": True, "episodes": 1}
    headway.run(Asks, **options)
    assert headway.run(AsksOneCase, **options).reused_calls == 1


def test_a_programs_request_has_the_key_that_the_release_112f4b6_gave_it():
    call = ToolCall("1", "look", '{"a": 1}')
    assert call.parsed == {"a": 1}
    messages = (Message("user", "Hi", unread='{"rest":[{"name":"ann"}]}'), Message("assistant", "", (call,)))
    request = Request(messages, envelope=Envelope("messages", {"model": "m"}))
    model = SimpleNamespace(name="anthropic/m", settings=ModelSettings())
    assert _key(model, request, 0).hex() == "02efeb02a0514da3167fb4ac227ef34e9fa049ee"
