"""Each wire format, against the types of the official SDKs."""

import json
from types import SimpleNamespace

import pytest
from aiohttp import web
from anthropic import types as anthropic_types
from openai.types import chat as chat_types
from openai.types import responses as responses_types
from openai.types.shared import ResponsesModel
from pydantic import TypeAdapter

import headway
from headway import Form, Message, ToolSpec, Usage
from headway.plugins.registry import registered
from headway.wire.quirks import PROVIDERS, quirks_of
from support import against_5918, ask_once, column, wires
from support.parts import Echo
from support.sdk_types import request_errors
from support.server import stream
from support.wires import Answer

MODELS = [
    "openai/gpt-4o",
    "openai/gpt-5.6",
    "openai-responses/gpt-6-luna",
    "azure/gpt-5.6",
    "azure/my-deployment",
    "anthropic/claude-haiku-4-5",
    "anthropic/claude-sonnet-4-6",
    "anthropic/claude-opus-5-5",
    "gemini/gemini-3-pro",
    "openrouter/anthropic/claude-sonnet-5",
    "ollama/qwen3:8b",
    "vllm/qwen3",
    "llamacpp/qwen3",
]
# What each of these servers adds to OpenAI's format.
OWN_FIELDS = {
    "openrouter": ("reasoning", "cache_control"),
    "vllm": ("structured_outputs", "chat_template_kwargs"),
    "llamacpp": ("grammar", "chat_template_kwargs"),
}
WEATHER = ToolSpec(
    "weather", "The weather in a city.", {"type": "object", "properties": {"city": {"type": "string"}}}
)
SCHEMA = {
    "type": "object",
    "properties": {
        "analysis": {"type": "string", "maxLength": 80},
        "pet": {"$ref": "#/$defs/Pet", "title": "Pet"},
    },
    "$defs": {"Pet": {"type": "object", "properties": {"default": {"type": "integer", "default": 1}}}},
}
CALLS = (("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"}))
FULL = Answer("Let me look.", "I should check.", CALLS, sent=100, made=20, cached=60)


def converse(server, model, **options):
    """Every kind of request: plain, with tools and their results, with a schema, and with a form."""
    replies = []

    def agent(observation, context):
        messages = [Message("system", "Be brief."), Message("user", "Weather?")]
        replies.append(context.ask(messages))
        replies.append(context.ask(messages, tools=[WEATHER], require_tool=True))
        results = [Message("tool", "sunny", tool_call_id=call.id) for call in replies[-1].tool_calls]
        context.ask([*messages, replies[-1].message, *results, Message("user", "And?")], tools=[WEATHER])
        context.ask(
            [*messages, Message("assistant", ""), Message("user", "JSON?")], schema=SCHEMA, max_tokens=3000
        )
        context.ask(messages, form=Form("[0-9]{4}"))
        return "win"

    server.script(Answer("Hello.", cached=60), FULL)
    run = headway.run(Echo, agent=agent, episodes=1, **server.options(model), **options)
    assert run.status == "finished", run.problems
    headway.replay(agent=agent)
    assert replies[2:] == replies[:2]
    return replies[:2]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"reasoning": "low", "stop": ["END"], "max_tokens": 5000}, {"temperature": 0.5}]
)
def test_every_request_fits_the_sdks_types_and_every_reply_is_read(server, model, streamed, settings):
    plain, full = converse(server, model, stream=streamed, **settings)
    assert (plain.text, plain.usage, plain.finish) == ("Hello.", Usage(100, 20, 60), "stop")
    assert (full.text, full.reasoning, full.finish) == ("Let me look.", "I should check.", "tool_calls")
    assert [(call.name, json.loads(call.arguments)) for call in full.tool_calls] == list(CALLS)
    for call in server.calls:
        # The SDK's types are of the current version, and these belong to the earlier one.
        earlier = ("temperature",) if call.request.headers.get("anthropic-version") == "2023-06-01" else ()
        assert request_errors(call, OWN_FIELDS.get(model.partition("/")[0], earlier)) == []
        assert bool(call.body.get("stream")) == streamed


@pytest.mark.parametrize(
    "body",
    [
        {"model": "m", "messages": [{"role": "user", "content": "x", "colour": "red"}]},
        {"model": "m", "messages": [{"role": "tool", "content": "x"}]},
        {"model": "m", "messages": [], "temperature": "0.5"},
        {"messages": []},
    ],
)
def test_the_type_check_can_fail(body):
    assert request_errors(SimpleNamespace(wire="completions", body=body, request=SimpleNamespace(headers={})))


@pytest.mark.parametrize(
    ("wire", "whole", "event"),
    [
        ("completions", chat_types.ChatCompletion, chat_types.ChatCompletionChunk),
        ("messages", anthropic_types.Message, anthropic_types.RawMessageStreamEvent),
        ("responses", responses_types.Response, responses_types.ResponseStreamEvent),
    ],
)
def test_the_fake_providers_replies_fit_the_sdks_types(wire, whole, event):
    assert whole.model_validate(wires.WHOLE[wire](FULL)).usage
    events = [one for one in wires.STREAMED[wire](FULL) if one not in ("[DONE]", {"type": "ping"})]
    assert len(TypeAdapter(list[event]).validate_python(events)) > 3


def test_only_what_was_asked_for_is_sent(server):
    against_5918(**server.options(), max_steps=1)
    assert set(server.bodies[0]) == {"model", "messages"}


def test_signed_thinking_goes_back_unchanged_with_the_results_first(server):
    converse(server, "anthropic/claude-opus-5-5", stream=True)
    _, with_tools, with_results, *_ = server.bodies
    assert with_results["messages"][1]["content"] == wires.messages(FULL)["content"]
    assert [block["type"] for block in with_results["messages"][2]["content"]] == [
        "tool_result",
        "tool_result",
        "text",
    ]
    assert with_results["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert "tool_choice" not in with_tools
    assert with_tools["cache_control"] == with_tools["system"][0]["cache_control"] == {"type": "ephemeral"}


def test_a_model_that_needs_responses_for_tools_gets_it_and_its_reasoning_back(server):
    converse(server, "azure/gpt-5.6")
    assert [call.wire for call in server.calls] == [
        "completions",
        "responses",
        "responses",
        "completions",
        "completions",
    ]
    assert server.bodies[2]["input"][2:6] == wires.responses(FULL)["output"]
    assert server.bodies[2]["store"] is False


def test_one_models_signed_thinking_is_not_sent_to_another(server):
    server.script(Answer("ACTION: 1111", "Hm."))
    against_5918(**server.options("anthropic/claude-sonnet-5"), max_steps=2)
    headway.fork(episode=0, step=2, model="anthropic/claude-opus-5")
    assert ["signature" in call.conversation for call in server.calls] == [False, True, False]


def test_a_schema_is_narrowed_for_hosted_providers_only_and_its_optional_parts_stay_optional(server):
    server.respond = lambda call: '{"analysis": null, "pet": {"default": null}}'
    models = ("azure/x", "anthropic/claude-sonnet-5", "llamacpp/x")
    replies = [ask_once(ask={"schema": SCHEMA}, **server.options(model)) for model in models]
    openai, anthropic, local = server.bodies
    narrow = openai["response_format"]["json_schema"]["schema"]
    assert narrow["properties"] == {
        "analysis": {"anyOf": [{"type": "string", "description": '{"maxLength":80}'}, {"type": "null"}]},
        "pet": {"anyOf": [{"$ref": "#/$defs/Pet"}, {"type": "null"}]},
    }
    assert (narrow["required"], narrow["additionalProperties"]) == (["analysis", "pet"], False)
    assert json.loads(replies[0].text) == {"pet": {}}
    assert anthropic["output_config"]["format"]["schema"]["required"] == []
    assert local["response_format"]["json_schema"]["schema"] == SCHEMA


@pytest.mark.parametrize(
    ("model", "schema"),
    [
        ("anthropic/claude-3-5-haiku", SCHEMA),
        ("anthropic/claude-sonnet-5", {"type": "object"}),
        ("openai/gpt-4", SCHEMA),
    ],
)
def test_a_schema_that_cannot_be_enforced_is_sent_as_one_forced_tool(server, model, schema):
    server.script(Answer(calls=(("reply", {"analysis": "x"}),)))
    reply = ask_once(ask={"schema": schema}, **server.options(model))
    assert (json.loads(reply.text), reply.tool_calls, reply.finish) == ({"analysis": "x"}, (), "stop")
    assert server.bodies[0]["tool_choice"] in ("required", {"type": "any"})
    assert request_errors(server.calls[0]) == []


@pytest.mark.parametrize(
    ("model", "reasoning", "sent"),
    [
        ("openai/gpt-4o", None, True),
        ("openai/gpt-5.2", None, True),
        ("openai/gpt-5.2", "high", False),
        ("openai/gpt-5.6", None, False),
        ("openai/gpt-5.6", "none", True),
        ("openai/o3", None, False),
        ("anthropic/claude-haiku-4-5", None, True),
        ("anthropic/claude-opus-4-7", None, False),
        ("anthropic/claude-sonnet-5", None, False),
    ],
)
def test_temperature_is_left_out_with_a_notice_where_it_is_refused(server, caplog, model, reasoning, sent):
    ask_once(**server.options(model), temperature=0, reasoning=reasoning)
    (call,) = server.calls
    assert ("temperature" in call.body) == sent == ("refuses temperature" not in caplog.text)
    if model.startswith("anthropic"):
        assert call.request.headers["anthropic-version"] == ("2023-06-01" if sent else "2026-10-21")


def test_every_model_that_the_sdk_lists_for_responses_alone_goes_there():
    responses_only = ResponsesModel.__args__[-1].__args__
    assert {quirks_of("openai", name).wire for name in responses_only} == {"responses"}
    assert quirks_of("openai", "gpt-4o").wire == quirks_of("openai", "gpt-5-mini").wire == "chat"
    assert "o3-pro" in responses_only
    assert quirks_of("openai", "o3-pro", own_server=True).wire == "chat"


def test_every_row_of_the_table_is_registered():
    assert set(registered("provider")) == {*PROVIDERS, "local"}


def test_stop_strings_are_applied_here_too(server):
    server.script("ACTION: 1111\nEND and more")
    assert ask_once(**server.options("openai/gpt-5.6"), stop=["END"]).text == "ACTION: 1111\n"
    assert "stop" not in server.bodies[0]


def test_a_listener_hears_the_stream_in_pieces(server):
    server.script("Good morning.")
    heard = []
    assert ask_once(ask={"on_text": heard.append}, **server.options()).text == "".join(heard)
    assert len(heard) == 2


def test_geminis_stream_has_no_indexes_and_its_signatures_go_back(server):
    signature = {"google": {"thought_signature": "abc"}}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}
    calls = [{"id": "", "function": {"name": "weather", "arguments": json.dumps(args)}} for _, args in CALLS]
    calls[0]["extra_content"] = signature
    events = [{"choices": [{"delta": {"tool_calls": [call]}}], "usage": usage} for call in calls]
    server.script(lambda call: stream(call, [*events, {"choices": [{"finish_reason": "stop"}]}]))
    reply = ask_once(**server.options("gemini/g"), stream=True)
    assert (len({call.id for call in reply.tool_calls}), reply.finish, reply.usage.output) == (
        2,
        "tool_calls",
        35,
    )
    ask_once([reply.message], **server.options("gemini/g"))
    assert [call.get("extra_content") for call in server.bodies[1]["messages"][0]["tool_calls"]] == [
        signature,
        None,
    ]


def test_openrouters_cost_is_read_and_its_reasoning_details_go_back(server):
    pieces = [
        {"type": "reasoning.text", "index": 0, "text": "I "},
        {"type": "reasoning.text", "index": 0, "text": "see.", "signature": "s"},
    ]
    events = [{"choices": [{"delta": {"content": "Hi", "reasoning_details": [piece]}}]} for piece in pieces]
    server.script(
        lambda call: stream(call, [*events, {"usage": {"prompt_tokens": 9, "cost": 0.25}}, "[DONE]"])
    )
    reply = ask_once(**server.options("openrouter/a/b"), stream=True)
    ask_once([reply.message], **server.options("openrouter/a/b"))
    assert reply.cost == 0.25
    assert server.bodies[1]["messages"][0]["reasoning_details"] == [pieces[1] | {"text": "I see."}]


@pytest.mark.parametrize(
    "choice",
    [
        {"message": {"content": None}, "finish_reason": "length"},
        {"message": {"content": None, "refusal": "I cannot."}, "finish_reason": "stop"},
        {"message": {"content": ""}, "finish_reason": "something_new"},
    ],
)
def test_an_empty_or_refused_reply_is_the_models_own_and_is_not_retried(server, choice):
    server.script(web.json_response({"choices": [choice]}))
    run = against_5918(**server.options(), max_steps=1)
    assert (column(run, "valid"), len(server.calls)) == ([False], 1)
    assert run.tokens["input"] > 0  # Estimated, since the server gave no counts.


@pytest.mark.usefixtures("quick_retries")
@pytest.mark.parametrize("model", ["openai/m", "anthropic/m"])
def test_an_empty_stream_is_retried_and_if_it_keeps_coming_is_the_models_own(server, model):
    server.script(Answer(made=0), Answer(made=5), "Hello.")
    assert ask_once(**server.options(model), stream=True).text == "Hello."
    server.respond = lambda call: Answer(made=1)
    assert (ask_once(**server.options(model), stream=True).text, len(server.calls)) == ("", 3 + 4)
