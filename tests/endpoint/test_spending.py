"""A budget holds, and nothing is paid for or read without need, whatever a program asks."""

import asyncio
import gzip
import json
import random
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from aiohttp import web

import headway
from support import PARTS, against_5918, ask_once, command, start, wait_until, wires
from support.foreign import play
from support.parts import Echo
from support.server import error, guess, stream
from support.wires import Answer

HELLO = {"model": "own", "messages": [{"role": "user", "content": "Hello."}]}
PROGRAM = """
import json, os, sys, threading, time, urllib.request

def ask(number=0, **fields):
    body = {"model": "own", "messages": [{"role": "user", "content": f"Question {number}"}], **fields}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    headers = {"api-key": os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        urllib.request.urlopen(request).read()
    except Exception as error:
        print(repr(error))

def ask_at_once(calls, daemon=False):
    for number in range(calls):
        threading.Thread(target=ask, args=(number,), daemon=daemon).start()

def exit_when_told():
    while not os.path.exists("leave"):
        time.sleep(0.01)
    os._exit(0)
"""


def record(server, code, *flags):
    Path("agent.py").write_text(PROGRAM + code)
    return command("record", "--base-url", server.url, *flags, "--", sys.executable, "-I", "-S", "agent.py")


def post(endpoint, body):
    url, headers = f"{endpoint.url}/chat/completions", {"api-key": endpoint.key}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        return reply.read()


def asking_at_once(bodies):
    """An agent that sends its first request alone, and then all the others together."""

    def agent(observation, context):
        def ask(body):
            with suppress(urllib.error.HTTPError):
                post(context.endpoint, body)

        ask(bodies[0])
        with ThreadPoolExecutor(len(bodies)) as pool:
            list(pool.map(ask, bodies[1:]))
        return "Done."

    return agent


def test_forty_parallel_calls_with_no_cap_pass_a_budget_by_less_than_one(server):
    server.respond, server.latency = lambda call: Answer("Long.", sent=10, made=30_000), 0.05
    ran = record(server, "ask_at_once(40)", "--budget", 1, "--price", "1,10", "--max-steps", 100)
    assert len(server.calls) == 4  # Each costs $0.30.
    assert "budget of $1 is spent" in ran.err
    assert all(body.keys() == {"model", "messages"} for body in server.bodies)


# Each kind of request, with the input that it may bring beside its own text.
HIDDEN_INPUT = [
    ({}, 0),
    ({"n": 8}, 0),
    ({"web_search_options": {}}, 60_000),
    ({"tools": [{"type": "web_search"}]}, 60_000),
    ({"conversation": "held by the server"}, 60_000),
    ({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a"}}]}]}, 40_000),
    ({"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "a"}}]}]}, 60_000),
    ({"response_format": {"type": "json_schema", "json_schema": {"description": "x" * 30_000}}}, 30_000),
]


@pytest.mark.parametrize("seed", range(24))
def test_a_programs_parallel_calls_pass_a_budget_by_at_most_one(server, seed):
    rng = random.Random(seed)
    prices = {"cheap": (0.5, 2), "dear": (4, 20)}
    preambles = {"cheap": 0, "dear": rng.choice([0, 9000])}
    caps = rng.choice([[None], [300], [6000], [None, 300, 6000]])
    bodies, answers, amounts = [], [], []
    for number in range(30):
        fields, hidden = rng.choice([HIDDEN_INPUT[0], HIDDEN_INPUT[seed % 8]]) if number else ({}, 0)
        model, cap = rng.choice(list(prices)), rng.choice(caps)
        bodies.append(HELLO | {"model": model, "max_tokens": cap, "user": str(number)} | fields)
        made = fields.get("n", 1) * min(rng.choice([1, 300, 30_000]), cap or 30_000)
        answers.append(Answer(str(number), sent=10 + hidden + preambles[model], made=made))
        sent_price, made_price = (1e6, 1e6) if seed // 8 == 1 else prices[model]
        amounts.append((answers[-1].sent * sent_price + made * made_price) / 1e6)
    limit = sum(amounts) * rng.uniform(0.1, 0.6)
    limits = {"max_tokens_total": (limit := int(limit))} if seed // 8 == 1 else {"budget": limit}
    server.respond, server.latency = lambda call: answers[int(call.body["user"])], 0.02
    play(asking_at_once(bodies), base_url=server.url, prices=prices, max_steps=100, guard="off", **limits)
    paid = [amounts[int(body["user"])] for body in server.bodies]
    assert limit <= sum(paid) < limit + max(paid)


@pytest.mark.parametrize("seed", range(8))
def test_our_own_parallel_calls_pass_a_budget_by_at_most_one_and_none_is_cut(server, seed):
    rng = random.Random(seed)
    cap, sizes = rng.choice([None, 50, 5000]), []

    def respond(call):
        made = min(rng.choice([10, 30_000]), cap or 30_000) * call.body.get("n", 1)
        sizes.append(10 + made)
        return Answer(guess(call).text, sent=10, made=made)

    server.respond, server.latency = respond, 0.01
    limit = rng.randrange(5, 20) * (cap or 30_000)
    limits = {"budget": limit / 1e6, "price": (1, 1)} if seed % 2 else {"max_tokens_total": limit}
    extra = {"n": 6} if seed % 4 > 1 else {}
    headway.run(Echo, **server.options(), **limits, max_tokens=cap, extra=extra, episodes=32, concurrency=32)
    assert limit <= server.tokens <= limit + max(sizes)
    assert {body.get("max_tokens") for body in server.bodies} == {cap}


@pytest.mark.parametrize("asked", [{"service_tier": "priority"}, {}])
def test_a_dearer_tier_is_reserved_whether_asked_for_or_the_accounts_default(server, asked):
    async def respond(call):
        await asyncio.sleep(0.05)
        return web.json_response(
            wires.chat(Answer("Hi.", sent=0, made=10_000)) | {"service_tier": "priority"}
        )

    server.respond = respond
    bodies = [HELLO | asked | {"model": "gpt-5", "max_tokens": 10_000, "user": str(n)} for n in range(20)]
    play(asking_at_once(bodies), base_url=server.url, budget=1.9, guard="off")
    assert len(server.calls) == 10  # Each costs $0.20.


@pytest.mark.parametrize("fields", [{"max_tokens": 100}, {"model": "gpt-4o-mini"}])
def test_calls_that_the_budget_covers_at_their_worst_run_together(server, fields):
    everyone = asyncio.Barrier(8)

    async def respond(call):
        if len(server.calls) > 1:
            await asyncio.wait_for(everyone.wait(), 20)
        return "Hi."

    server.respond = respond
    bodies = [HELLO | fields | {"user": str(number)} for number in range(9)]
    play(asking_at_once(bodies), base_url=server.url, budget=1, prices={"own": (1, 10)}, guard="off")
    assert server.most_in_flight == 8


@pytest.mark.slow
def test_workers_with_no_cap_pass_a_budget_by_less_than_one_call(server):
    server.respond, server.latency = lambda call: Answer(guess(call).text, sent=0, made=30_000), 0.05
    flags = ["--workers=2", "--episodes=40", "--concurrency=40", "--budget=0.5"]
    command("run", f"{PARTS}:Echo", *server.flags("openai/gpt-4o-mini"), *flags)
    assert len(server.calls) == 28  # Each costs $0.018.
    assert server.most_in_flight > 1


def test_calls_in_flight_at_a_kill_count_against_the_budget(server):
    async def never(call):
        await asyncio.sleep(60)

    server.respond = never
    first = ["run", f"{PARTS}:Echo", *server.flags(), "--max-tokens=10000", "--max-tokens-total=20000"]
    for calls, words in enumerate([first, ["resume"]], 1):
        with start(*words) as process:
            wait_until(lambda calls=calls: len(server.calls) == calls)
            process.kill()
    server.respond = guess
    ran = command("resume")
    assert len(server.calls) == 2
    assert "in flight when the run was killed" in ran.err
    assert "budget of 20,000 tokens is spent" in ran.err


def test_a_cut_stream_is_not_sent_again_for_a_command_that_has_exited(server):
    async def cut(call):
        response = await stream(call, wires.chat_events(Answer("Hello."))[:2])
        await asyncio.sleep(0.1)
        call.request.transport.abort()
        return response

    server.respond = cut
    ran = record(server, "ask(stream=True)", "--retries", 12)
    assert len(server.calls) == 1
    assert ran.status == 1
    assert "may have been billed" in ran.err


def test_a_wait_for_a_retry_ends_with_the_command(server):
    def busy(call):
        asyncio.get_running_loop().call_later(0.3, Path("leave").resolve().touch)
        return error(429, headers={"retry-after": "500"})

    server.respond = busy
    ran = record(server, "ask_at_once(1, daemon=True); exit_when_told()")
    assert len(server.calls) == 1
    assert "had stopped waiting" in ran.err


def test_calls_that_wait_for_their_turn_are_not_sent_once_the_command_has_exited(server):
    def respond(call):
        asyncio.get_running_loop().call_later(0.3, Path("leave").resolve().touch)
        return "Hi."

    server.respond = respond
    record(server, "ask_at_once(5, daemon=True); exit_when_told()", "--rpm", 0.1)
    assert len(server.calls) == 1


def with_own_client(server, is_stream, **options):
    return against_5918(**server.options(), stream=is_stream, max_steps=1, **options)


def through_endpoint(server, is_stream, **options):
    def agent(observation, context):
        return post(context.endpoint, HELLO | {"stream": is_stream}).decode()

    return play(agent, base_url=server.url, **options)


def pausing(seconds):
    async def respond(call):
        response = await stream(call, [])
        for event in wires.chat_events(Answer("ACTION: 5918", reasoning="Hm.")):
            await asyncio.sleep(seconds)
            await response.write(f"data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode())
        return response

    return respond


@pytest.mark.parametrize("run_of", [with_own_client, through_endpoint])
def test_the_timeout_limits_silence_and_not_a_stream(server, run_of):
    server.respond = pausing(0.15)
    assert run_of(server, True, timeout=0.9, retries=0).errors == 0
    server.respond = pausing(60)
    assert "sent nothing for 0.2 s" in run_of(server, True, timeout=0.2, retries=0).problems[0]


def large_reply(shape):
    if shape == "whole":
        return json.dumps(wires.chat(Answer("x" * (9 << 20)))).encode()
    text, times = ("x" * (9 << 20), 1) if shape == "one event" else ("x" * (1 << 16), 9 << 4)
    return f"data: {json.dumps({'choices': [{'delta': {'content': text}}]})}\n\n".encode() * times


@pytest.mark.parametrize("run_of", [with_own_client, through_endpoint])
@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("shape", ["whole", "one event", "many events"])
def test_a_reply_past_the_limit_is_refused_before_its_end(server, run_of, is_compressed, shape):
    async def endless(call):
        headers = {"Content-Type": "application/json" if shape == "whole" else "text/event-stream"}
        response = web.StreamResponse(
            headers=headers | ({"Content-Encoding": "gzip"} if is_compressed else {})
        )
        await response.prepare(call.request)
        await response.write(gzip.compress(large_reply(shape), 1) if is_compressed else large_reply(shape))
        await asyncio.sleep(60)

    server.respond = endless
    assert "limit of 8 MB" in run_of(server, shape != "whole", timeout=20).problems[0]
    assert len(server.calls) == 1


def test_a_long_reply_is_not_cut_by_a_budget_that_can_pay_for_it(server):
    server.respond = lambda call: Answer("Long.", made=call.body.get("max_tokens", 30_000))
    assert ask_once(**server.options(), budget=1, price=(1, 10)).usage.output == 30_000
