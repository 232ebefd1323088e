"""What providers bill besides plain tokens, against the price list's own sums."""

import json
import urllib.request

import pytest
from aiohttp import web
from genai_prices import Usage, calc_price

import headway
from support import against_5918, command, wires
from support.foreign import PROGRAM, play
from support.server import stream
from support.wires import Answer

HAIKU, OPUS, GPT = "anthropic/claude-haiku-4-5", "anthropic/claude-opus-5", "openai/gpt-5"
RESPONSES = "openai-responses/gpt-5"
PATHS = {"anthropic": "messages", "openai": "chat/completions", "openai-responses": "responses"}
HOUR = {"cache_creation_input_tokens": 100_000, "cache_creation": {"ephemeral_1h_input_tokens": 100_000}}
SEARCHES = {"server_tool_use": {"web_search_requests": 10, "web_fetch_requests": 3}}
PASS = {"input_tokens": 100_000, "output_tokens": 3500}
MESSAGE = {"type": "message", "input_tokens": 100, "output_tokens": 20}
AUDIO = {"completion_tokens_details": {"audio_tokens": 15}}


def listed(model, context=None, **counts):
    provider, name = model.removeprefix("openai-responses/").rpartition("/")[::2]
    usage = Usage(**{"input_tokens": 100, "output_tokens": 20, **counts})
    return float(calc_price(usage, name, provider_id=provider or "openai", price_context=context).total_price)


def billing(usage=None, output=(), **fields):
    """A model whose replies have these fields too, wherever their format puts a usage."""

    def billed(part):
        if isinstance(part, dict) and part.get("usage"):
            items = {"output": [*output, *part["output"]]} if "output" in part else {}
            return part | fields | items | {"usage": part["usage"] | (usage or {})}
        return {name: billed(value) for name, value in part.items()} if isinstance(part, dict) else part

    async def respond(call):
        answer = Answer("ACTION: 5918")
        if call.body.get("stream"):
            return await stream(call, map(billed, wires.STREAMED[call.wire](answer)))
        return web.json_response(billed(wires.WHOLE[call.wire](answer)))

    return respond


def with_own_client(server, model, is_stream, **options):
    return against_5918(**server.options(model), stream=is_stream, **options)


def through_endpoint(server, model, is_stream, **options):
    provider, name = model.split("/")
    items = "input" if provider == "openai-responses" else "messages"
    body = {"model": name, items: [{"role": "user", "content": "Hi."}], "stream": is_stream}

    def agent(observation, context):
        endpoint = context.endpoint
        url, headers = f"{endpoint.url}/{PATHS[provider]}", {"x-api-key": endpoint.key}
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
            reply.read()
        return "Done."

    return play(agent, base_url=server.url, **options)


def search(action):
    return {"type": "web_search_call", "id": "ws", "status": "completed", "action": {"type": action}}


@pytest.mark.parametrize("run_of", [with_own_client, through_endpoint])
@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize(
    ("model", "reply", "cost"),
    [
        (
            HAIKU,
            {"usage": HOUR},
            listed(HAIKU, input_tokens=100_100, cache_write_tokens=100_000, cache_write_1h_tokens=100_000),
        ),
        (
            OPUS,
            {"usage": {"iterations": [{"type": "compaction", **PASS}, MESSAGE]}},
            listed(OPUS, input_tokens=100_100, output_tokens=3520),
        ),
        (
            HAIKU,
            {"usage": {"iterations": [{"type": "advisor_message", "model": "claude-opus-5", **PASS}]}},
            listed(HAIKU) + listed(OPUS, **PASS),
        ),
        (HAIKU, {"usage": SEARCHES}, listed(HAIKU, web_searches=10)),
        (RESPONSES, {"output": [search("search"), search("open_page")]}, listed(GPT, web_searches=1)),
        (GPT, {"service_tier": "priority"}, listed(GPT, {"service_tier": "priority"})),
        (RESPONSES, {"service_tier": "flex"}, listed(GPT, {"service_tier": "flex"})),
        (OPUS, {"usage": {"speed": "fast", "service_tier": "standard"}}, listed(OPUS, {"speed": "fast"})),
        ("openai/gpt-audio", {"usage": AUDIO}, listed("openai/gpt-audio", output_audio_tokens=15)),
    ],
)
def test_a_cost_is_that_of_the_price_list(server, run_of, is_stream, model, reply, cost):
    server.respond = billing(**reply)
    assert cost != pytest.approx(listed(model))
    assert run_of(server, model, is_stream).cost == pytest.approx(cost)


def test_the_tokens_of_a_compaction_are_counted(server):
    server.respond = billing({"iterations": [{"type": "compaction", **PASS}, MESSAGE]})
    assert with_own_client(server, OPUS, False).tokens == {"input": 100_100, "output": 3520}


@pytest.mark.parametrize("usage", [HOUR, {"cache_creation_input_tokens": 100_000}])
def test_the_lists_own_rates_given_as_a_price_give_its_cost_of_cache_writes(server, usage):
    server.respond = billing(usage)
    by_list = with_own_client(server, HAIKU, False).cost
    assert with_own_client(server, HAIKU, False, price=(1, 5)).cost == pytest.approx(by_list)


@pytest.mark.parametrize(
    ("model", "reply", "price", "cause"),
    [
        (HAIKU, {"usage": SEARCHES}, (1, 5), "web_searches"),
        (GPT, {"service_tier": "priority"}, (1, 5), "the service_tier priority"),
        (GPT, {"usage": AUDIO}, (1, 5), "output_audio_tokens"),
        (GPT, {"usage": AUDIO}, None, "output_audio_tokens"),
        (GPT, {"service_tier": "platinum"}, None, "the service_tier platinum"),
        (HAIKU, {"usage": {"speed": "fast"}}, None, "the speed fast"),
        (HAIKU, {"usage": {"server_tool_use": {"phone_requests": 1}}}, None, "phone_requests"),
        (RESPONSES, {"output": [{"type": "image_generation_call"}]}, None, "image_generation_call"),
        (RESPONSES, {"status": "queued"}, None, "work_in_the_background"),
    ],
)
def test_what_has_no_price_makes_the_cost_unknown_and_stops_a_budget(server, model, reply, price, cause):
    server.respond = billing(**reply)
    run = with_own_client(server, model, False, price=price, budget=100, episodes=8)
    assert run.cost is None
    assert len(server.calls) == 1
    assert f"has no price for {cause}. So --budget cannot be kept." in run.problems[0]


def test_an_unknown_cost_is_explained_with_no_budget_too(server):
    server.respond = billing(service_tier="platinum")
    ran = command("record", "--base-url", server.url, "--price", "1,5", "--", *PROGRAM, "Hi.")
    assert ran.status == 0
    assert "has no price for the service_tier platinum" in ran.err


def test_a_resume_says_that_its_budget_leaves_an_unknown_cost_out(server):
    server.respond = billing(SEARCHES)
    with_own_client(server, HAIKU, False, price=(1, 5), budget=100, episodes=3)
    assert "--budget counts only their tokens" in command("resume").err


def test_the_providers_own_charge_stands_in_for_a_price_that_does_not_cover_a_call(server):
    server.respond = billing(SEARCHES | {"cost": 0.25})
    run = headway.run("mastermind", **server.options(), price=(1, 5), episodes=1, max_steps=1)
    assert run.cost == 0.25
