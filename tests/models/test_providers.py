"""Requests and errors in which one provider or model differs from the rest."""

import asyncio
import json
import re
from typing import Any, Literal

import pytest
from aiohttp import web
from anthropic import transform_schema
from anthropic.resources.messages.messages import DEPRECATED_MODELS
from openai.types.shared import chat_model
from pydantic import BaseModel, create_model

import headway
from headway import Message, ToolSpec
from headway.core.control import Control, Listener, active_control
from headway.core.messages import Request, RequestOptions
from headway.core.options import ModelSettings
from headway.core.validation import each_part
from headway.models.providers import locate
from headway.models.resolve import make_model
from headway.net.faults import delay_in_text
from support import ROOT, against_5918, ask_once, column
from support.sdk_types import request_errors
from support.server import error, guess
from support.wires import Answer, messages

HELLO = (Message("user", "Hello."),)


class Tree(BaseModel):
    branches: list["Tree"]


class Pet(BaseModel):
    age: int = 1


def send(server, spec, messages=HELLO, wishes=None, **settings):
    """One request with no run around it. Gives the reply and the notices."""
    notices, listener = [], Listener()
    listener.notice = notices.append

    async def complete():
        active_control.set(Control(listener))
        model = make_model(spec, ModelSettings(base_url=server.url, **settings))
        await model.open()
        try:
            return await model.complete(Request(tuple(messages), RequestOptions(**(wishes or {}))))
        finally:
            await model.close()

    return asyncio.run(complete()), " ".join(notices)


def schema_of(kind):
    return create_model("Reply", value=(kind, ...)).model_json_schema()


def parts_of(schema):
    parts = []
    each_part(schema, lambda part: parts.append(part) or part)
    return parts


def test_no_example_names_a_model_that_its_maker_is_shutting_down():
    with open(chat_model.__file__, encoding="utf-8") as source:
        listed = source.read().partition("Deprecated values:")[2]
    retired = {*re.findall(r'"([\w.-]+)"', listed), *DEPRECATED_MODELS}
    assert "gpt-5-mini" in retired
    files = [
        ROOT / "README.md",
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("examples/*.*"),
        *ROOT.glob("src/**/*.py"),
    ]
    text = "\n".join(file.read_text(encoding="utf-8", errors="replace") for file in files)
    named = re.findall(r'(?:openai/|anthropic/|azure/\w+:|MODEL = \\?")([\w.-]*\w)', text)
    assert "gpt-6-luna" in named
    assert retired.isdisjoint(named)


@pytest.mark.parametrize(
    ("model", "thinking", "effort", "limit"),
    [
        ("claude-haiku-4-5", "disabled", None, 4096),
        ("claude-opus-5", "disabled", None, 4096),
        ("claude-haiku-5-5", "disabled", None, 4096),
        ("claude-sonnet-5-5", "between_tools", None, 4096),
        ("claude-sonnet-5-6", "adaptive", "low", 16_000),
        ("claude-opus-5-5", "adaptive", "low", 16_000),
        ("claude-fable-5", "adaptive", "low", 16_000),
        ("claude-mythos-preview", "adaptive", "low", 16_000),
    ],
)
def test_no_reasoning_is_the_least_that_each_claude_takes(server, model, thinking, effort, limit):
    _, notices = send(server, f"anthropic/{model}", reasoning="none")
    (body,) = server.bodies
    assert (body["thinking"], body["max_tokens"]) == ({"type": thinking}, limit)
    assert body.get("output_config", {}).get("effort") == effort
    assert ("does not take --reasoning none" in notices) == bool(effort)
    assert request_errors(server.calls[0]) == []


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("openai/gpt-6-luna", "none"),
        ("openai/gpt-6.3-astra", "low"),
        ("openai/gpt-6.2-sol", "low"),
        ("azure/gpt-5-mini", "minimal"),
        ("gemini/gemini-2.5-flash", "none"),
        ("gemini/gemini-3-pro", "low"),
        ("openrouter/anthropic/claude-opus-5.5", "low"),
        ("openrouter/qwen/qwen3", "none"),
    ],
)
def test_other_models_that_always_reason_get_their_least_effort(server, model, sent):
    send(server, model, reasoning="none")
    (body,) = server.bodies
    assert (body.get("reasoning_effort") or body["reasoning"]["effort"]) == sent


def test_with_thinking_off_no_block_that_is_bound_to_the_history_goes_back(server):
    server.script(Answer(reasoning="Looking it up.", calls=(("weather", {}),)))
    reply, _ = send(server, "anthropic/claude-sonnet-5-5", reasoning="none")
    history = [*HELLO, reply.message, Message("tool", "sun", tool_call_id="call_0")]
    send(server, "anthropic/claude-sonnet-5-5", history, reasoning="none")
    assert [block["type"] for block in server.bodies[1]["messages"][1]["content"]] == ["tool_use"]


def test_with_thinking_off_a_tool_can_be_required(server):
    tools = {"tools": [ToolSpec("wait", "Wait.", {"type": "object"})], "require_tool": True}
    ask_once(ask=tools, **server.options("anthropic/claude-haiku-4-5"), reasoning="none")
    assert server.bodies[0]["tool_choice"] == {"type": "any"}


@pytest.mark.parametrize(
    ("model", "options", "limit"),
    [
        ("anthropic/claude-sonnet-5", {}, 16_000),
        ("anthropic/claude-fable-5-2", {"max_tokens": 900}, 900),
        ("anthropic/claude-opus-4-8", {}, 4096),
        ("gemini/gemini-3-pro", {"max_tokens_total": 10**6}, None),
        ("openrouter/openai/gpt-6-luna", {"max_tokens_total": 10**6}, None),
    ],
)
def test_a_model_that_reasons_by_default_has_room_for_it(server, model, options, limit):
    ask_once(**server.options(model), **options)
    assert server.bodies[0].get("max_tokens") == limit


def test_a_cut_at_a_limit_that_nobody_chose_is_reported(server, caplog):
    server.script(web.json_response(messages(Answer(reasoning="Hm")) | {"stop_reason": "max_tokens"}))
    assert ask_once(**server.options("anthropic/claude-opus-5")).finish == "length"
    assert "cut at 16,000 tokens" in caplog.text


@pytest.mark.parametrize("kind", [tuple[int, str], list[tuple[Pet, Pet]], Literal[1, "one"]], ids=str)
def test_a_tuple_or_a_mixed_enum_is_sent_in_a_form_that_strict_mode_takes(server, kind):
    for model in ("openai/gpt-6-luna", "anthropic/claude-sonnet-5"):
        send(server, model, wishes={"schema": schema_of(kind)})
    openai = server.bodies[0]["response_format"]["json_schema"]
    anthropic = server.bodies[1]["output_config"]["format"]["schema"]
    assert openai["strict"]
    assert all(part.keys() & {"type", "anyOf", "$ref"} for part in parts_of(openai["schema"]))
    for part in parts_of(openai["schema"]) + parts_of(anthropic):
        assert "prefixItems" not in part
        assert ("items" in part) == (part.get("type") == "array")
    transform_schema(anthropic)


def test_an_optional_property_within_a_tuple_stays_optional(server):
    server.script('{"value": [1, {"age": null}]}')
    reply, _ = send(server, "openai/gpt-6-luna", wishes={"schema": schema_of(tuple[int, Pet])})
    assert json.loads(reply.text) == {"value": [1, {}]}


@pytest.mark.parametrize("kind", [Any, list[Any], tuple[int, Any], tuple[()]], ids=str)
def test_a_value_of_any_type_is_asked_for_outside_strict_mode(server, kind):
    server.script('{"value": null}', Answer(calls=(("reply", {"value": None}),)))
    for model in ("openai-responses/gpt-6-luna", "anthropic/claude-sonnet-5"):
        reply, _ = send(server, model, wishes={"schema": schema_of(kind)})
        assert json.loads(reply.text) == {"value": None}
    openai, anthropic = server.bodies[0]["text"]["format"], server.bodies[1]
    assert not openai["strict"]
    assert all("items" in part for part in parts_of(openai["schema"]) if part.get("type") == "array")
    assert ("output_config" in anthropic, anthropic["tools"][0]["name"]) == (False, "reply")


def test_claude_gets_a_recursive_schema_as_a_tool(server):
    for model in ("openai/gpt-6-luna", "anthropic/claude-sonnet-5"):
        send(server, model, wishes={"schema": schema_of(Tree)})
    assert server.bodies[0]["response_format"]["json_schema"]["strict"]
    assert "output_config" not in server.bodies[1]


def test_a_tools_tuple_is_given_items(server):
    tool = ToolSpec("move", "Move.", schema_of(tuple[int, int]))
    ask_once(ask={"tools": [tool]}, **server.options("azure/gpt-6-luna"))
    assert server.bodies[0]["tools"][0]["parameters"]["properties"]["value"]["items"] == {"type": "integer"}


def test_a_request_too_large_for_the_rate_limit_is_shortened_and_never_repeated(server):
    said = "Request too large for m in organization o on tokens per min (TPM): Limit 300, Requested 360."

    def respond(call):
        too_large = len(call.body["messages"]) > 6
        return error(429, said, type="tokens", code="rate_limit_exceeded") if too_large else guess(call)

    server.respond = respond
    run = against_5918(**server.options(), max_steps=5)
    assert column(run, "valid") == [True] * 5
    assert any("trimmed" in notes for notes in column(run, "notes"))
    assert len({call.conversation for call in server.calls}) == len(server.calls)


@pytest.mark.usefixtures("quick_retries")
def test_the_delay_in_geminis_error_is_kept(server):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.2s"}]
    server.script(web.json_response([{"error": {"code": 429, "details": details}}], status=429))
    ask_once(**server.options("gemini/g"))
    assert server.calls[1].time - server.calls[0].time >= 0.2


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ('"Please retry in 57.5s.", "retryDelay": "57s"', 57.5),
        (r"\"retryDelay\": \"9s\"", 9),
        ("Please try again in 1m2.5s.", 62.5),
        ("Please try again in 250ms.", 0.25),
        ("Please retry after 6 seconds.", 6),
        ('"retryDelay": "0s"', None),
        ("Try again in a moment.", None),
    ],
)
def test_delays_in_an_errors_body(text, seconds):
    assert delay_in_text(text) == seconds


def test_an_azure_deployment_is_treated_and_priced_as_the_model_named_after_it(server):
    server.respond = lambda call: "ACTION: 1111"
    named, plain = (
        against_5918(**server.options(model), temperature=0, stop=["END"], max_steps=1)
        for model in ("azure/prod:gpt-5.5", "azure/gpt-5.5")
    )
    assert server.bodies[0] == server.bodies[1] | {"model": "prod"}
    assert server.bodies[0].keys().isdisjoint({"temperature", "stop"})
    assert named.cost == plain.cost > 0
    with pytest.raises(headway.HeadwayError, match="DEPLOYMENT:MODEL"):
        against_5918(**server.options("azure/prod:"))


def test_azures_refusal_says_how_to_name_the_model(server):
    said = "Unsupported parameter: 'temperature' is not supported with this model."
    server.script(error(400, said, param="temperature", code="unsupported_parameter"))
    run = against_5918(**server.options("azure/prod"), temperature=0)
    assert "azure/prod:MODEL" in str(run.problems)


@pytest.mark.parametrize("model", ["gpt-oss:120b-cloud", "glm-5:cloud"])
def test_an_ollama_cloud_model_is_not_held_to_the_local_context(server, model):
    assert ask_once("word " * 5000, **server.options(f"ollama/{model}")).text


def test_ollamas_own_service_has_only_cloud_models():
    assert locate("ollama", "qwen3", ModelSettings(base_url="https://ollama.com"))[2].silent_context is None
    assert locate("ollama", "qwen3", ModelSettings())[2].silent_context == 4096


@pytest.mark.parametrize(
    ("options", "grammar", "notice"),
    [
        ({}, True, "its thinking is turned off"),
        ({"reasoning": "none"}, True, None),
        ({"reasoning": "high"}, False, "No grammar is sent"),
        ({"constrain": False}, False, None),
    ],
)
def test_a_grammar_and_thinking_exclude_each_other_and_the_user_is_told(
    server, caplog, options, grammar, notice
):
    against_5918(**server.options("llamacpp/qwen3"), max_steps=2, **options)
    assert ("grammar" in server.bodies[0]) == ("chat_template_kwargs" in server.bodies[0]) == grammar
    said = [text for text in caplog.messages if "grammar" in text]
    assert [notice in text for text in said] == ([True] if notice else [])
