import itertools

import pytest
from aiohttp import web

import headway
from support import PARTS, against_5918, command, comparable
from support.parts import Echo
from support.server import guess
from support.wires import Answer


def test_a_users_price_with_cached_input(server):
    server.script(Answer("ACTION: 5918", sent=1000, made=100, cached=400))
    assert against_5918(**server.options(), price=(2, 10, 0.5)).cost == pytest.approx(
        (1200 + 200 + 1000) / 1e6
    )


def test_a_listed_price(server):
    server.script(Answer("ACTION: 5918", sent=100_000, made=10_000, cached=50_000))
    # Dollars a million for gpt-4o-mini: 0.15 in, 0.075 cached and 0.60 out.
    assert against_5918(**server.options("openai/gpt-4o-mini")).cost == pytest.approx(
        0.0075 + 0.00375 + 0.006
    )


@pytest.mark.parametrize("model", ["openai/unheard-of", "ollama/llama3", "vllm/gpt-4o"])
def test_an_unknown_price_is_not_zero_and_a_budget_refuses_it(server, model):
    with pytest.raises(headway.HeadwayError, match="--price"):
        against_5918(**server.options(model), budget=1)
    assert server.calls == []
    assert against_5918(**server.options(model), max_steps=1).cost is None


@pytest.mark.parametrize("limit", [{"budget": 0.05, "price": (1, 1)}, {"max_tokens_total": 50_000}])
@pytest.mark.parametrize(("hidden", "max_tokens"), [(0, 20), (2000, 20)])
def test_a_budget_is_overshot_by_at_most_one_call_at_concurrency_64(server, limit, hidden, max_tokens):
    sizes, crowd = [], []

    def respond(call):
        crowd.append(server.in_flight)
        answer = Answer(
            guess(call).text, sent=len(call.conversation) // 4 + hidden, made=call.body["max_tokens"]
        )
        sizes.append(answer.sent + answer.made)
        return answer

    server.respond, server.latency = respond, 0.06
    run = headway.run(
        Echo, **server.options(), **limit, max_tokens=max_tokens, episodes=200, max_steps=30, concurrency=64
    )
    assert 50_000 <= server.tokens == sum(run.tokens.values()) <= 50_000 + max(sizes)
    assert (run.status, run.scored, run.errors) == ("stopped", 0, 0)
    assert max(crowd) > (8 if hidden else 32)


def test_a_budget_holds_across_resumes_and_can_be_raised(server):
    server.respond = lambda call: Answer(guess(call).text, sent=80, made=20)
    words = [
        "run",
        f"{PARTS}:Echo",
        *server.flags(),
        "--episodes",
        5,
        "--max-steps",
        4,
        "--price",
        "100,100",
        "--json",
    ]
    first = command(*words, "--budget", 0.055)
    assert (first.status, first.json["cost"]) == (1, 0.06)
    assert "budget of $0.055 is spent" in first.err
    assert command("resume", "--json").json["cost"] == 0.06
    assert command("resume", "--budget", 0.095, "--json").json["cost"] == 0.1
    last = command("resume", "--budget", 1, "--json")
    assert (last.status, last.json["cost"], last.json["tokens"]["output"], server.repeated) == (
        0,
        0.2,
        400,
        0,
    )


def test_a_price_given_later_counts_the_earlier_calls_against_the_budget(server):
    server.respond = lambda call: Answer(guess(call).text, sent=80, made=20)
    headway.run(Echo, **server.options(), max_tokens_total=500)
    headway.resume(max_tokens_total=10**6, budget=0.075, price=(100, 100))
    assert server.tokens == 800


@pytest.mark.usefixtures("quick_retries")
def test_a_null_reply_that_was_billed_is_counted(server):
    null = {
        "choices": [{"message": {"content": None}}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 0},
    }
    server.script(web.json_response(null), Answer("ACTION: 5918", sent=7, made=3))
    assert against_5918(**server.options()).tokens == {"input": 14, "output": 3}


def test_the_cache_reuses_replies_but_keeps_samples_apart(server):
    numbers = itertools.count(1000)
    server.respond = lambda call: f"ACTION: {next(numbers)}"
    options = {**server.options(), "max_steps": 2, "price": (1, 1)}
    first = against_5918(**options, episodes=3, cache=True)
    assert len({row["action"] for row in first.rows()}) == 6
    again = against_5918(**options, episodes=4, cache=True)
    assert comparable(again)[:6] == comparable(first)
    assert (len(server.calls), again.calls, again.reused_calls, again.cost) == (8, 2, 6, first.cost / 3)
    for change in (
        {"cache": False},
        {"temperature": 1},
        {"seed": 1},
        {"model": "openai/other"},
        {"system_prompt": "Hi."},
    ):
        assert against_5918(**{**options, "cache": True, **change}).reused_calls == 0


def test_one_prompt_asked_twice_in_an_episode_is_two_samples(server):
    numbers = itertools.count(1000)
    server.respond = lambda call: str(next(numbers))
    for _ in range(2):
        run = against_5918(
            agent=lambda _, context: context.ask("Any.").text, **server.options(), max_steps=2, cache=True
        )
        assert [row["action"] for row in run.rows()] == ["1000", "1001"]


@pytest.mark.usefixtures("quick_retries")
def test_calls_that_are_lost_on_the_way_count_against_a_budget_across_resumes(server):
    def respond(call):
        answer = Answer(guess(call).text, sent=80, made=20)
        if len(server.calls) % 3:
            return answer
        server.tokens += 100
        call.request.transport.abort()
        return web.Response()

    server.respond = respond
    headway.run(Echo, **server.options(), max_tokens=20, max_tokens_total=20_000, episodes=64, concurrency=64)
    headway.resume(max_tokens_total=30_000)
    assert 29_000 <= server.tokens <= 30_100
