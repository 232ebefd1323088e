"""An agent's own handling of failures and parallel work must not lose a call or score an outage."""

import asyncio
from contextlib import suppress

import pytest

import headway
from support import column
from support.parts import Echo
from support.server import error, guess


async def strand(context, number):
    await context.ask_async(f"{context.episode} first {number}")
    await context.ask_async(f"{context.episode} second {number}")


async def in_a_group(observation, context):
    async with asyncio.TaskGroup() as group:
        for number in range(4):
            group.create_task(strand(context.branch(), number))
    return "win"


async def gathered(observation, context):
    await asyncio.gather(*(strand(context.branch(), number) for number in range(4)))
    return "win"


async def swallowing(observation, context):
    ended = await asyncio.gather(*(strand(context.branch(), n) for n in range(4)), return_exceptions=True)
    return "lose" if any(ended) else "win"


@pytest.mark.parametrize("agent", [in_a_group, gathered, swallowing])
@pytest.mark.parametrize(("status", "errors"), [(401, 0), (400, 1)])
def test_when_one_strand_fails_the_others_calls_are_kept_and_nothing_is_scored(server, agent, status, errors):
    async def respond(call):
        await asyncio.sleep(0.05 if "first 0" in call.conversation else 0.2)
        return error(status) if "first 0" in call.conversation else guess(call)

    server.respond = respond
    run = headway.run(Echo, agent=agent, **server.options(), episodes=1)
    assert (run.scored, run.errors, run.calls) == (0, errors, server.paid.total())
    server.respond = guess
    assert headway.resume(agent=agent).success.mean == 1
    assert (server.paid.total(), server.repeated) == (8, 0)


@pytest.mark.parametrize(("second_prompt", "scored"), [("First.", 1), ("A fallback.", 0), (None, 0)])
def test_only_a_retry_of_the_same_call_mends_a_failure(server, second_prompt, scored):
    def agent(observation, context):
        try:
            context.ask("First.")
        except headway.HeadwayError:
            if second_prompt:
                context.ask(second_prompt)
        return "win"

    server.script(error(400))
    assert headway.run(Echo, agent=agent, **server.options(), episodes=1).scored == scored


def test_calls_made_in_reset_are_not_repeated(server):
    charged = []

    class Generated(Echo):
        async def reset(self, seed, context):
            await context.record_async("charge", lambda: charged.append(1), side_effects=True)
            await context.ask_async("One.")
            return (await context.ask_async("Two.")).text

    server.script(guess, error(401))
    headway.run(Generated, agent=lambda observation, context: "win", **server.options(), episodes=1)
    assert headway.resume(task=Generated, agent=lambda observation, context: "win").scored == 1
    assert (charged, server.repeated) == ([1], 0)


def test_an_overflow_that_was_handled_stays_on_record(server):
    def agent(observation, context):
        try:
            return context.ask(observation.text).text[-4:]
        except headway.ContextOverflow:
            return "shrug"

    server.script(error(400, code="context_length_exceeded"), error(400))
    headway.run(Echo, agent=agent, **server.options(), episodes=1, max_steps=2)
    run = headway.resume(agent=agent)
    assert (run.status, run.calls, column(run, "action")[0]) == ("finished", 1, "shrug")


def test_a_model_call_inside_a_recorded_one_replays(server):
    def agent(observation, context):
        first = context.record("summary", lambda: context.ask("Inside.").text)
        return first[-4:] + context.ask("Outside.").text[-4:]

    assert headway.run(Echo, agent=agent, **server.options(), episodes=1, max_steps=2).calls == 4
    headway.replay(agent=agent)


def test_a_strand_that_times_out_and_retries_gets_the_same_call():
    made = []

    async def slow():
        made.append(1)
        await asyncio.sleep(0.2)
        return str(len(made))

    async def agent(observation, context):
        while True:
            with suppress(TimeoutError):
                return await asyncio.wait_for(asyncio.create_task(context.record_async("slow", slow)), 0.03)

    assert column(headway.run(Echo, agent=agent, episodes=1, max_steps=1), "action") == ["1"]
    headway.replay(agent=agent)


def test_an_episode_whose_code_fell_back_on_another_call_resumes():
    failures = [OSError()]

    def fetch():
        if failures:
            raise failures.pop()
        return "win"

    def agent(observation, context):
        try:
            return context.record("fetch", fetch)
        except OSError:
            return context.record("fallback", lambda: "lose")

    assert headway.run(Echo, agent=agent, episodes=1).errors == 1
    assert headway.resume(agent=agent).success.mean == 1
