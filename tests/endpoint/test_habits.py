"""Agents that sample in parallel, fall back, read part of a stream, send pictures."""

import asyncio
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path
from threading import Event

import openai
import pytest
from aiohttp import web

import headway
from headway.wire.quirks import PROVIDERS
from support import column, command, wait_until
from support.foreign import PROGRAM, USERS_KEY, play
from support.server import error
from support.wires import Answer

CLIENT = openai.OpenAI(api_key="none", base_url="http://127.0.0.1:1")
ASKED = [{"role": "user", "content": "Go."}]


def ask(context, messages=ASKED, model="own", **options):
    client = CLIENT.with_options(base_url=context.endpoint.url, api_key=context.endpoint.key)
    reply = client.chat.completions.create(model=model, messages=messages, **options)
    return reply if options.get("stream") else reply.choices[0].message


def result(message, content):
    return {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": content}


def test_equal_requests_replay_in_the_order_in_which_they_were_sent(provider):
    first_came, second_answered = Event(), Event()

    async def respond(call):
        if first_came.is_set():
            return "quick"
        first_came.set()
        await asyncio.to_thread(second_answered.wait)
        return "slow"

    def agent(observation, context):
        with ThreadPoolExecutor() as pool:
            first = pool.submit(ask, context)
            wait_until(first.done if second_answered.is_set() else first_came.is_set)
            second = ask(context)
            second_answered.set()
            return f"{first.result().content} {second.content}"

    provider.respond = respond
    assert column(play(agent), "action")[-1] == "slow quick"
    headway.replay(agent=agent, rerun_program=True)
    assert len(provider.calls) == 2


def test_a_fallback_to_another_model_is_scored_and_replays(provider):
    def agent(observation, context):
        try:
            return ask(context).content
        except openai.InternalServerError:
            return ask(context, model="spare").content

    provider.respond = lambda call: error(503) if call.body["model"] == "own" else "Here."
    run = play(agent, retries=0)
    assert (run.played, run.calls, column(run, "action")) == (1, 1, ["Here."])
    headway.replay(agent=agent)
    assert len(provider.calls) == 2


def test_a_key_that_a_refusal_quotes_does_not_reach_the_agent(provider):
    heard = []

    def agent(observation, context):
        with pytest.raises(openai.BadRequestError) as refusal:
            ask(context)
        heard.append(str(refusal.value))
        return "Oh."

    provider.respond = lambda call: error(400, f"No access with {USERS_KEY}")
    play(agent)
    assert ("No access" in heard[0], USERS_KEY in heard[0]) == (True, False)


def test_a_stream_that_was_closed_early_is_not_given_to_the_next_request(provider):
    def agent(observation, context):
        for _ in range(2):
            with ask(context, stream=True) as events:
                next(events)
        return "Done."

    async def respond(call):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(call.request)
        await response.write(b'data: {"choices": [{"index": 0, "delta": {"content": "A"}}]}\n\n')
        await asyncio.sleep(0.3)
        await response.write(
            b'data: {"choices": [{"index": 0, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'
        )
        return response

    provider.respond = respond
    assert play(agent).calls == 2


def picture(number):
    return {"role": "user", "content": [{"type": "image_url", "image_url": {"url": f"data:,{number}"}}]}


@pytest.mark.parametrize(
    ("beside", "calls"),
    [(picture, 10), (lambda _: picture(0), 6), (lambda left: {"role": "user", "content": f"{left} left"}, 6)],
)
def test_for_the_guard_a_new_picture_is_news_and_a_reminder_is_not(provider, beside, calls):
    def agent(observation, context):
        history = ASKED
        for number in range(10):
            reply = ask(context, history)
            history = [*history, reply, result(reply, "Taken."), beside(number)]
        return "Done."

    provider.respond = lambda call: Answer(calls=(("screenshot", {}),))
    assert play(agent, guard="block", max_steps=20).calls == calls


def test_the_guard_sees_one_code_block_under_changing_thoughts(provider):
    def agent(observation, context):
        history = ASKED
        while True:
            history = [*history, ask(context, history), {"role": "user", "content": "Nothing."}]

    tries = count()
    provider.respond = lambda call: f"Try {next(tries)}.\n```bash\nls\n```"
    run = play(agent, guard="block", max_steps=20)
    assert (run.calls, run.outcomes["stuck"]) == (6, 1)


def test_results_find_their_calls_though_prompts_and_ids_are_equal(provider):
    def agent(observation, context):
        replies = [ask(context) for _ in range(3)]
        for reply in replies:
            ask(context, [*ASKED, reply, result(reply, reply.tool_calls[0].function.arguments)])
        return "Done."

    numbers = count()
    provider.respond = lambda call: Answer(calls=(("look", {"at": next(numbers)}),))
    seen = column(play(agent, max_steps=20), "observation")[:3]
    assert [text[-2] for text in seen] == ["0", "1", "2"]


def test_a_swapped_model_goes_through_the_users_own_gateway(provider, monkeypatch):
    for name in ("openai", "anthropic"):
        monkeypatch.setitem(PROVIDERS, name, replace(PROVIDERS[name], url="http://127.0.0.1:1/v1"))
    provider.respond = lambda call: "Here."
    for model in ("openai/other", "anthropic/other"):
        assert play(lambda _, context: ask(context).content, model=model, retries=0).calls == 1
    assert [call.body["model"] for call in provider.calls] == ["other"] * 2
    assert all(USERS_KEY in str(call.request.headers) for call in provider.calls)


def test_a_command_that_times_out_may_clean_up_and_is_told_of():
    code = "import signal; signal.signal(signal.SIGTERM, lambda *_: open('tidy', 'w')); signal.pause()"
    ran = command("record", "--exec-timeout=1.5", "--", sys.executable, "-I", "-S", "-c", code)
    assert (ran.status, "--exec-timeout" in ran.err, Path("tidy").exists()) == (1, True, True)


def test_a_recording_has_no_progress_and_its_status_is_replayed(provider, monkeypatch):
    monkeypatch.setenv("STATUS", "3")
    run = command(
        "record", "--json", "--", "sh", "-c", f"{shlex.join(PROGRAM)}; exit $STATUS", stdin="Hi"
    ).json
    assert (run["progress"]["mean"], run["steps"]) == (None, {"mean": 3, "low": None, "high": None})
    monkeypatch.setenv("STATUS", "4")
    assert "status 3, and now with exit status 4" in command("replay", "--rerun-program", stdin="Hi").out
