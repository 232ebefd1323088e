"""The three wire formats against llama.cpp's real HTTP server, with the real 135M model."""

import json
import secrets

import pytest
import xllamacpp

import headway
from headway import Message, ToolCall, ToolSpec
from headway.models.local.weights import find_weights
from support import ROOT, SMALL_MODEL, ask_once, column
from support.pictures import Slides

KEY = secrets.token_hex(16)
WIRES = ["openai", "openai-responses", "anthropic"]
CITY = {"type": "object", "properties": {"city": {"type": "string", "maxLength": 20}}, "required": ["city"]}


@pytest.fixture(scope="module")
def llama_server():
    params = xllamacpp.CommonParams()
    params.model.path = str(find_weights(SMALL_MODEL.removeprefix("local/"), print))
    params.chat_template = (ROOT / "tests/support/tool_template.jinja").read_text()
    params.n_ctx, params.n_parallel, params.verbosity = 512, 1, -1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [KEY]
    return xllamacpp.Server(params)


@pytest.fixture
def llama(llama_server, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", KEY)

    def options(provider, **more):
        reach = {"base_url": f"{llama_server.listening_address}/v1", "api_key_env": "LLAMA_KEY"}
        return {"model": f"{provider}/small", **reach, "temperature": 0, "max_tokens": 40, **more}

    return options


@pytest.mark.parametrize("provider", WIRES)
def test_streamed_and_whole_replies_agree(llama, provider):
    question, heard = "What is the capital of France?", []
    whole = ask_once(question, **llama(provider, max_tokens=16))
    streamed = ask_once(question, ask={"on_text": heard.append}, **llama(provider, max_tokens=16))
    assert "Paris" in whole.text
    assert whole.text == streamed.text == "".join(heard)
    assert len(heard) > 3
    assert (whole.usage.input, whole.usage.output) == (streamed.usage.input, streamed.usage.output)
    assert streamed.usage.cache_read > 0


@pytest.mark.parametrize("provider", WIRES)
@pytest.mark.parametrize("streamed", [False, True])
def test_native_tool_calls(llama, provider, streamed):
    messages = []
    for city in ("Rome", "Oslo"):  # So small a model calls a tool only by example.
        call = ToolCall(city, "get_weather", json.dumps({"city": city}))
        messages += [Message("user", f"What is the weather in {city}?"), Message("assistant", "", (call,))]
        messages.append(Message("tool", "sunny", tool_call_id=city))
    tools = {"tools": [ToolSpec("get_weather", "Weather for a city", CITY)], "require_tool": True}
    question = Message("user", "What is the weather in Paris?")
    (call,) = ask_once([*messages, question], ask=tools, **llama(provider, stream=streamed)).tool_calls
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Paris"})


@pytest.mark.parametrize("streamed", [False, True])
def test_schema_output(llama, streamed):
    reply = ask_once("Name a city, in JSON.", ask={"schema": CITY}, **llama("llamacpp", stream=streamed))
    assert isinstance(json.loads(reply.text)["city"], str)


@pytest.mark.parametrize("provider", WIRES)
@pytest.mark.parametrize("streamed", [False, True])
def test_an_overflow_is_known_for_what_it_is(llama, provider, streamed):
    def agent(observation, context):
        try:
            return context.ask("word " * 600).text
        except headway.ContextOverflow:
            return "overflowed"

    run = headway.run("mastermind", agent=agent, episodes=1, max_steps=1, **llama(provider, stream=streamed))
    assert column(run, "action") == ["overflowed"]


def test_a_wrong_key_stops_the_run(llama, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", "not-the-key-0123")
    run = headway.run("mastermind", **llama("llamacpp"))
    assert (run.status, run.scored, run.errors) == ("stopped", 0, 0)


def test_a_game_that_outgrows_the_real_context_goes_on_and_replays():
    run = headway.run(
        "mastermind", model=SMALL_MODEL, context_tokens=512, episodes=1, max_steps=9, guard="block"
    )
    assert column(run, "valid") == [True] * 9
    assert any("trimmed" in notes for notes in column(run, "notes"))
    headway.replay()


@pytest.mark.parametrize("provider", WIRES)
def test_a_picture_is_read_as_one_and_refused_by_a_model_without_vision(llama, provider):
    run = headway.run(Slides, episodes=1, **llama(provider))
    assert "The model takes no pictures" in run.problems[0]
