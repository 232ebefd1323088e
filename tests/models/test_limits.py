"""Limits that must hold whichever way a model is asked."""

import asyncio
from itertools import pairwise
from pathlib import Path

import pytest

import headway
from support import column
from support.calling import call, write_lines
from support.parts import Echo
from support.wires import Answer

VERDICT = '{"analysis": "The same.", "conclusion": true}'


def forever(observation, context):
    while True:
        try:  # noqa: SIM105
            context.ask("Again?")
        except Exception:
            pass


def inside_a_record(observation, context):
    return context.record("think", lambda: forever(observation, context))


async def in_a_group(observation, context):
    async def strand(own):
        while True:
            await own.ask_async("Again?")

    async with asyncio.TaskGroup() as group:
        group.create_task(strand(context.branch()))


@pytest.mark.parametrize("agent", [forever, inside_a_record, in_a_group])
def test_an_episodes_tokens_hold_within_a_step(server, agent):
    server.respond = lambda _: Answer("More.", sent=60, made=40)
    run = headway.run(
        Echo,
        agent=lambda observation, context: "a" if observation.step == 1 else agent(observation, context),
        **server.options(),
        episodes=1,
        max_tokens_episode=250,
    )
    assert (run.outcomes["out_of_budget"], len(server.calls), run.problems) == (1, 3, ())
    headway.replay(
        agent=lambda observation, context: "a" if observation.step == 1 else agent(observation, context)
    )


def test_they_hold_inside_a_tool_and_the_judge_still_marks(server):
    server.respond = lambda _: Answer(VERDICT, sent=60, made=40)

    def ponder() -> str:
        while True:
            headway.typed("Again?", bool)()

    run = headway.run(
        Echo, agent=lambda _: "PONDER", tools=[ponder], **server.options(), episodes=1, max_tokens_episode=250
    )
    assert (column(run, "outcome"), len(server.calls)) == (["out_of_budget"], 3)
    headway.replay(agent=lambda _: "PONDER", tools=[ponder])
    write_lines("cases.jsonl", [{"question": "Why?", "answer": "So."}])
    settings = {"data": "cases.jsonl", "scorer": "judge"}
    judged = headway.run(
        "qa",
        settings=settings,
        agent=lambda _, context: context.ask("Why?").text,
        **server.options(),
        max_tokens_episode=50,
    )
    assert judged.success.mean == 1


def gaps(server):
    times = [one.time for one in server.calls]
    return (times[-1] - times[0]) / len(list(pairwise(times)))


def test_no_setting_of_one_call_gets_round_the_rate_limit(server):
    choices = [None, {"temperature": 0.1}, {"rpm": None}, {"rpm": 60_000}, "openai/other", {"top_p": 0.5}]

    def agent(observation, context):
        return context.ask("Hello.", model=choices[context.episode]).text

    headway.run(Echo, agent=agent, **server.options(), episodes=6, max_steps=1, rpm=600)
    assert (len(server.calls), gaps(server) > 0.05) == (6, True)


def test_nor_does_calling_a_typed_function_again(server):
    server.respond = lambda _: VERDICT
    is_so = headway.typed("Is it so?", bool, **server.options(), rpm=600)
    assert all(is_so() for _ in range(5))
    assert gaps(server) > 0.05


def test_a_judge_can_be_given_a_price(server):
    server.respond = lambda asked: Answer(
        VERDICT, sent=1000 if asked.body["model"] == "judge" else 10, made=0
    )
    write_lines("cases.jsonl", [{"question": "Why?", "answer": "So."}])
    words = ["run", "qa", "--set=data=cases.jsonl", "--set=judge=openai/judge", *server.flags(), "--budget=5"]
    refused = call(*words, "--price=1,1")
    assert (refused.status, "--price openai/judge=IN,OUT" in refused.err, server.calls) == (2, True, [])
    for own in ("--price=1,1", "--price=openai/test=1,1"):
        ran = call(*words, own, "--price=openai/judge=20,20", "--json")
        assert ran.json["cost"] == pytest.approx((10 + 1000 * 20) / 1e6)


def test_check_asks_no_named_model_either():
    Path("asking.py").write_text(
        "from headway import Feedback\n"
        "class Asking:\n"
        "    models = ['nobody/first']\n"
        "    def reset(self, seed): return 'Go.'\n"
        "    def step(self, action, context):\n"
        "        return Feedback(context.ask('Well?', model='nobody/second').text, done=True)\n"
    )
    ran = call("check", "asking.py:Asking", "--episodes=1")
    assert ran.status == 0, ran.out + ran.err
