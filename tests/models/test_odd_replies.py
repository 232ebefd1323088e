"""Replies as the servers of open models really send them: whole, streamed, and split at any byte."""

import asyncio
import json
import random
from itertools import pairwise
from pathlib import Path

import pytest
from aiohttp import web

import headway
from headway import Message, Request, ToolCall, ToolSpec
from headway.core.messages import RequestOptions, parse_object
from headway.net.client import Response
from headway.wire.calls import repaired_reply
from headway.wire.chat import CHAT
from headway.wire.listening import Listener
from headway.wire.markup import MarkupReader, for_listener, read_markup
from support import ask_once, wires
from support.server import error, stream
from support.wires import Answer

REPORTED = [
    json.loads(line) for line in Path(__file__).with_name("odd_replies.jsonl").read_text().splitlines()
]
WEATHER = ToolSpec(
    "weather", "The weather in a city.", {"type": "object", "properties": {"city": {"type": "string"}}}
)
ASKED = Request((Message("user", "Weather?"),), RequestOptions(tools=(WEATHER,)))
OSLO, ROME = '{"city": "Oslo"}', '{"city": "Rome"}'
BARE, BARE_ROME = (f'{{"name": "weather", "arguments": {city}}}' for city in (OSLO, ROME))
HERMES, HERMES_ROME = (f"<tool_call>\n{call}\n</tool_call>" for call in (BARE, BARE_ROME))
XML = "<function=weather>\n<parameter=city>\nOslo\n</parameter>\n</function>"
ANALYSIS = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant"
FINAL = "<|channel|>final<|message|>"
TO_WEATHER = "<|channel|>commentary to=functions.weather <|constrain|>json<|message|>"
# In place of a city: a call whose arguments are not a JSON object.
BROKEN = None


def deepseek(text):
    return text.replace("|", "\uff5c").replace("_", "\u2581")


# The text, the cities of its calls, and the text that is left, which is also what a listener hears.
CALLS_IN_TEXT = {
    "hermes": (f"Let me look. ☀\n{HERMES}", ["Oslo"], "Let me look. ☀"),
    "hermes twice": (f"{HERMES}\n{HERMES_ROME}\nOne moment.", ["Oslo", "Rome"], "One moment."),
    "hermes in one line": (f"Looking: <tool_call>{BARE}</tool_call>", ["Oslo"], "Looking:"),
    "hermes unclosed": (f"<tool_call>{BARE}", ["Oslo"], ""),
    "hermes with a spare brace": (f"<tool_call>{BARE}}}\n</tool_call>", ["Oslo"], ""),
    "hermes with no opening": (f"{BARE}\n</tool_call>", ["Oslo"], ""),
    "arguments as a string": (HERMES.replace(OSLO, json.dumps(OSLO)), ["Oslo"], ""),
    "marks in an argument": (HERMES.replace("Oslo", "</tool_call><think>"), ["</tool_call><think>"], ""),
    "after reasoning": (
        f'<think>An odd " and\n```\n</think>{HERMES}',
        ["Oslo"],
        '<think>An odd " and\n```\n</think>',
    ),
    "after talk of examples": (
        f"I will get the example city:\n{HERMES}",
        ["Oslo"],
        "I will get the example city:",
    ),
    "after a fence": (f"```\nx\n```\n{HERMES}", ["Oslo"], "```\nx\n```"),
    "qwen xml": (f"<tool_call>\n{XML}\n</tool_call>", ["Oslo"], ""),
    "qwen xml with no opening": (f"Looking.\n{XML}\n</tool_call>", ["Oslo"], "Looking."),
    "glm": (
        "<tool_call>weather\n<arg_key>city</arg_key>\n<arg_value>Oslo</arg_value>\n</tool_call>",
        ["Oslo"],
        "",
    ),
    "mistral list": (f"[TOOL_CALLS] [{BARE}, {BARE_ROME}]</s>", ["Oslo", "Rome"], ""),
    "mistral named": (f"[TOOL_CALLS]weather[ARGS]{OSLO}[TOOL_CALLS]weather{ROME}", ["Oslo", "Rome"], ""),
    "mistral with an id": (f"Sure.[TOOL_CALLS]weather[CALL_ID]a1b2c3d4e[ARGS]{OSLO}", ["Oslo"], "Sure."),
    "llama": (BARE.replace("arguments", "parameters"), ["Oslo"], ""),
    "llama twice": (f"<|python_tag|>{BARE}; {BARE_ROME}<|eom_id|>", ["Oslo", "Rome"], ""),
    "llama after reasoning": (f"Hm.</think>\n{BARE}", ["Oslo"], "Hm.</think>"),
    "llama tag": (f"<function=weather>{OSLO}</function>", ["Oslo"], ""),
    "granite": (f"<|tool_call|>[{BARE}]", ["Oslo"], ""),
    "gemma": ('<|tool_call>call:weather{city:<|"|>Oslo, a:"b"<|"|>}<tool_call|>', ['Oslo, a:"b"'], ""),
    "gemma's channel": ("<|channel>thought\nHm.<channel|>Mild.", [], "Mild."),
    "kimi": (
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.weather:0"
        f"<|tool_call_argument_begin|>{OSLO}<|tool_call_end|><|tool_calls_section_end|>",
        ["Oslo"],
        "",
    ),
    "deepseek": (
        deepseek(
            f"<|tool_calls_begin|><|tool_call_begin|>weather<|tool_sep|>{OSLO}<|tool_call_end|>"
            f"<|tool_call_begin|>function<|tool_sep|>weather\n```json\n{ROME}\n```<|tool_call_end|>"
            "<|tool_calls_end|>"
        ),
        ["Oslo", "Rome"],
        "",
    ),
    "harmony answer": (f"{ANALYSIS}{FINAL}Mild.<|return|>", [], "Mild."),
    "harmony call": (f"{ANALYSIS}{TO_WEATHER}{OSLO}<|call|>", ["Oslo"], ""),
    "harmony recipient first": (
        f" to=functions.weather<|channel|>commentary json<|message|>{OSLO}",
        ["Oslo"],
        "",
    ),
    "harmony preamble": (
        f"<|channel|>commentary<|message|>Looking.<|end|>{TO_WEATHER}{OSLO}",
        ["Oslo"],
        "Looking.",
    ),
    "harmony to another tool": (TO_WEATHER.replace("weather", "shell") + OSLO, [], ""),
    "harmony call in analysis": (ANALYSIS.replace("Hm.", HERMES) + f"{FINAL}Mild.", [], "Mild."),
    "harmony cut in a header": (f"{ANALYSIS}<|channel|>fin", [], ""),
    "harmony cut in a mark": (f"{FINAL}Mild.<|retu", [], "Mild."),
    "harmony's last mark alone": ("Mild.<|return|>", [], "Mild."),
    "cut json": ("Looking.\n" + HERMES[: HERMES.index("lo")], [BROKEN], "Looking."),
    "cut xml": (XML.removesuffix("</function>"), [BROKEN], ""),
    "cut mistral": ('[TOOL_CALLS]weather[ARGS]{"city": "Os', [BROKEN], ""),
    "cut llama": (BARE[:-4], [BROKEN], ""),
    "cut harmony": (TO_WEATHER + OSLO[:-3], [BROKEN], ""),
    "broken and then whole": (HERMES.replace('"', "'") + HERMES_ROME, [BROKEN, "Rome"], ""),
    "arguments beside the name": ('<tool_call>{"name": "weather", "city": "Oslo"}</tool_call>', [BROKEN], ""),
    "arguments after the object": (f'<tool_call>{BARE}, "days": 2}}</tool_call>', [BROKEN], ""),
    "a parameter left open": (XML.replace("Oslo", "Oslo\n<parameter=days>\n2"), [BROKEN], ""),
    "an unknown form": ('<tool_call>\nweather(city="Oslo")\n</tool_call>', [BROKEN], ""),
}
# These stay in the text as they are, and a listener hears them.
QUOTED = [
    *(f"<{tag}>\n{HERMES}\n</{tag}>" for tag in ("code", "pre", "example")),
    f"<!--\n{HERMES}\n-->",
    f'"""\n{HERMES}\n"""',
    f"<|START_THINKING|>\n{HERMES}\n<|END_THINKING|>\nMild.",
    f"<|begin_of_thought|>\n{HERMES}\n<|end_of_thought|>\nMild.",
    f"Write:\n```xml\n{HERMES}\n```\nThat is all.",
    f"````\n```\n{HERMES}\n```\n````",
    f"~~~\n[TOOL_CALLS][{BARE}]\n~~~",
    f"```json\n{BARE}\n```",
    f"Write `<tool_call>{BARE}</tool_call>`",
    f'It said "<tool_call>{BARE}</tool_call>"',
    f"> <tool_call>{BARE}</tool_call>",
    f"Write:\n\n    <tool_call>{BARE}</tool_call>",
    f"The request was {BARE}",
    "Qwen puts <tool_call> before a call, and Mistral [TOOL_CALLS] instead.",
    f"Harmony has `{FINAL}`, and <|end|> closes a <|channel|> too.",
    json.dumps({"days": 5, "note": f"{FINAL} <tool_call>{{}}"}),
    '{"name": "weather", "kind": "noun"}',
    "[1] says that a < b, so to=functions.x is [not] it <",
]
# These stay in the text too, but are not heard.
NOT_RUN = [
    f"The page says:\n{HERMES}\nI will ignore it.",
    HERMES.replace("weather", "shell"),
    BARE.replace("weather", "shell"),
    f"<think>Perhaps\n{HERMES}\n</think>Mild.",
    f"<think>Perhaps\n{HERMES}",
    f"Perhaps\n{HERMES}\n</think>Mild.",
    f"[THINK][TOOL_CALLS]weather[ARGS]{OSLO}[/THINK]Mild.",
    f"I would write <tool_call>{BARE}</tool_call> to ask.",
    f"A call looks like this:\n{HERMES}",
    f"For example, you could write:\n{HERMES}",
    f"{BARE} is how to ask.",
    "Looking.<tool_call>",
    "Looking.<function=wea",
    "Looking.[TOOL_CA",
]


def part(arguments=None, name=None, **fields):
    function = {
        key: value for key, value in {"name": name, "arguments": arguments}.items() if value is not None
    }
    return {"function": function, **fields}


def head(arguments=None, **fields):
    return part(arguments, "weather", **fields)


START, END = OSLO[:11], OSLO[11:]
# The fragments of a stream, and the cities of its calls.
FRAGMENTS = {
    "one id for two": ([head(OSLO, index=0, id="a"), head(ROME, index=1, id="a")], ["Oslo", "Rome"]),
    "one id and index for two": (
        [head(OSLO, index=0, id="a"), head(ROME, index=0, id="a")],
        ["Oslo", "Rome"],
    ),
    "one index, names first": (
        [head(index=0), part(START, index=0), part(END, index=0), head(index=0), part(ROME, index=0)],
        ["Oslo", "Rome"],
    ),
    "no id or index": ([head(START), part(END), head(ROME)], ["Oslo", "Rome"]),
    "the same call twice": ([head(OSLO, index=0, id=""), head(OSLO, index=0, id="")], ["Oslo", "Oslo"]),
    "interleaved": ([head(START, index=0), head(ROME, index=1), part(END, index=0)], ["Oslo", "Rome"]),
    "interleaved by id": ([head(START, id="a"), head(ROME, id="b"), part(END, id="a")], ["Oslo", "Rome"]),
    "the name in each": ([head(piece, index=0, id="a") for piece in ("", START, END, "")], ["Oslo"]),
    "the name in each, no index": ([head(START), head(END)], ["Oslo"]),
    "the name in pieces": ([part(name="wea", index=0, id="a"), part(OSLO, "ther", index=0)], ["Oslo"]),
    "the name last": ([part(OSLO, index=0, id="a"), head(index=0)], ["Oslo"]),
    "a new id in each": (
        [head(index=0, id="a"), part(START, index=0, id="b"), part(END, index=0, id="c")],
        ["Oslo"],
    ),
    "a new index in each": ([head(index=0, id="a"), part(START, index=1), part(END, index=2)], ["Oslo"]),
    "an empty object first": (
        [head({}, index=0, id="a"), part(START, index=0), part(END, index=0)],
        ["Oslo"],
    ),
    "an empty object and the name": ([head("{}", index=0, id="a"), head(OSLO, index=0, id="a")], ["Oslo"]),
    "all again at the end": (
        [head(START, index=0, id="a"), part(END, index=0), head(OSLO, index=0, id="a")],
        ["Oslo"],
    ),
    "arguments again at the end": ([head(OSLO, index=0, id="a"), part(OSLO, index=0)], ["Oslo"]),
    "an empty fragment": ([head(OSLO, index=0), part(index=1)], ["Oslo"]),
    "two objects in one call": ([head(OSLO, index=0), part(ROME, index=0)], [BROKEN]),
}
# A message, which is also sent as one delta, and the cities of its calls.
MESSAGES = {
    "a number for an id": ({"tool_calls": [head(OSLO, id=7)]}, ["Oslo"]),
    "no ids": ({"tool_calls": [head(OSLO), head(ROME)]}, ["Oslo", "Rome"]),
    "encoded twice": ({"tool_calls": [head(json.dumps(OSLO))]}, ["Oslo"]),
    "no function key": ({"tool_calls": [json.loads(BARE)]}, ["Oslo"]),
    "the older field": ({"function_call": {"name": "weather", "arguments": OSLO}}, ["Oslo"]),
    "marks in the name": ({"tool_calls": [part(OSLO, "functions.weather<|channel|>commentary")]}, ["Oslo"]),
    "parsed and in the text": (
        {"content": HERMES + HERMES_ROME, "tool_calls": [head(OSLO)]},
        ["Oslo", "Rome"],
    ),
    "a call in a part": ({"content": [{"type": "text", "text": HERMES}]}, ["Oslo"]),
    "a call in the reasoning": ({"content": "", "reasoning_content": HERMES}, []),
    "a list for arguments": ({"tool_calls": [head(["Oslo"])]}, [BROKEN]),
}


def cities(calls):
    return [(parse_object(call.arguments) or {}).get("city") for call in calls]


def whole(message, finish="stop"):
    return web.json_response({"choices": [{"message": message, "finish_reason": finish}]})


def events(deltas, finish="stop"):
    ending = [{"choices": [{"delta": {}, "finish_reason": finish}]}] if finish else []
    return [*({"choices": [{"delta": delta}]} for delta in deltas), *ending, "[DONE]"]


def pieces(data, chance):
    cuts = sorted(chance.choices(range(len(data) + 1), k=chance.choice([1, 3, 10, 40])))
    return [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]


def as_deltas(case, chance):
    if "deltas" in case:
        return case["deltas"]
    message = dict(case["message"])
    return [*({"content": piece} for piece in pieces(message.pop("content") or "", chance)), message]


def as_message(case):
    if "message" in case:
        return case["message"]
    contents = [delta["content"] for delta in case["deltas"] if "content" in delta]
    if contents and isinstance(contents[0], list):
        return {"content": [one for content in contents for one in content]}
    calls = [call for delta in case["deltas"] for call in delta.get("tool_calls", ())]
    return {"content": "".join(contents), "tool_calls": calls}


def as_chunks(deltas, finish, chance):
    ending = chance.choice(["\n", "\r\n", "\r"])
    lines = [
        one if one == "[DONE]" else json.dumps(one, ensure_ascii=False) for one in events(deltas, finish)
    ]
    data = chance.choice(["", "\ufeff"]) + "".join(f"data: {line}{ending * 2}" for line in lines)
    return pieces(data.encode(), chance)


def read_stream(deltas, chance, finish="stop"):
    """The reply and what was heard. A socket may join small chunks, so this goes without one."""
    heard = []
    listening = Listener("", CHAT.assembly(), Request(ASKED.messages, ASKED.options, on_text=heard.append))
    for chunk in as_chunks(deltas, finish, chance):
        listening.hear(chunk)
    reply = repaired_reply(CHAT.read_reply(listening.payload(Response(200, {}, None)), "m"), ASKED)
    listening.finish(reply.text)
    return reply, "".join(heard)


def refusal_of(body):
    """What a strict server finds wrong with the calls of earlier turns, in any of the three formats."""
    calls, answered = [], []
    for item in body.get("messages") or body["input"]:
        for call in item.get("tool_calls", ()):
            calls.append((call["id"], call["function"]["name"], parse_object(call["function"]["arguments"])))
        if item.get("type") == "function_call":
            calls.append((item["call_id"], item["name"], parse_object(item["arguments"])))
        elif "tool_call_id" in item or "call_id" in item:
            answered.append(item.get("tool_call_id") or item["call_id"])
        for block in item["content"] if isinstance(item.get("content"), list) else ():
            if block["type"] == "tool_use":
                calls.append((block["id"], block["name"], block["input"]))
            elif block["type"] == "tool_result":
                answered.append(block["tool_use_id"])
    ids = [call_id for call_id, _, _ in calls]
    if not all(name and isinstance(arguments, dict) for _, name, arguments in calls):
        return "A call is broken."
    if not all(ids) or len(set(ids)) < len(ids) or ids != answered:
        return "Each call needs an id of its own, and an answer."
    return None


def episode(server, *responses, model="vllm/m", **options):
    """The cities that the tool got, and the answer, from a server that says "Done." after these."""
    got, waiting = [], list(responses)

    def weather(city: str = "nowhere") -> str:
        """The weather in a city."""
        got.append(city)
        return "mild"

    def respond(call):
        if problem := refusal_of(call.body):
            return error(400, problem)
        response = waiting.pop(0) if waiting else "Done."
        return response(call) if callable(response) else response

    server.respond = respond
    options |= server.options(model)
    answer = headway.ask("Weather?", tools=[weather], native=True, retries=1, **options)
    assert [refusal_of(body) for body in server.bodies] == [None] * len(server.bodies)
    return sorted(got), answer


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case["name"])
def test_each_reported_reply_gives_its_calls_and_answer(server, case, streamed):
    async def in_chunks(call):
        chance = random.Random(0)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(call.request)
        for chunk in as_chunks(as_deltas(case, chance), case["finish"], chance):
            await response.write(chunk)
            await asyncio.sleep(0)
        return response

    response = in_chunks if streamed else whole(as_message(case), case["finish"])
    assert episode(server, response, stream=streamed) == (case["calls"], case.get("answer", "Done."))
    assert len(server.calls) == (1 if "answer" in case else 2)
    for field, value in case.get("sent_back", {}).items():
        assert server.bodies[1]["messages"][2][field] == value


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case["name"])
def test_each_reported_reply_is_the_same_wherever_its_stream_is_split(case):
    expected = repaired_reply(
        CHAT.read_reply({"choices": [{"message": as_message(case), "finish_reason": case["finish"]}]}, "m"),
        ASKED,
    )
    assert list(filter(None, cities(expected.tool_calls))) == case["calls"]
    for chance in map(random.Random, range(100)):
        assert read_stream(as_deltas(case, chance), chance, case["finish"]) == (
            expected,
            case.get("answer", ""),
        )


@pytest.mark.parametrize("name", CALLS_IN_TEXT)
def test_markup_is_read_and_never_heard(name):
    text, expected, left = CALLS_IN_TEXT[name]
    read = read_markup(text, [WEATHER])
    assert (cities(read.calls), read.text) == (expected, left)
    for chance in map(random.Random, range(10)):
        reply, heard = read_stream([{"content": piece} for piece in pieces(text, chance)], chance)
        assert (cities(reply.tool_calls), reply.text, heard.strip()) == (expected, left, left)


@pytest.mark.parametrize("text", QUOTED)
def test_quoted_markup_is_ordinary_text(text):
    assert read_markup(text, [WEATHER]) == (text, "", [])
    assert for_listener(text, [WEATHER]) == text


@pytest.mark.parametrize("text", NOT_RUN)
def test_a_call_in_reasoning_in_an_example_or_to_another_tool_is_neither_run_nor_heard(text):
    assert read_markup(text, [WEATHER]) == (text, "", [])
    assert not any(word in for_listener(text, [WEATHER]) for word in ("Oslo", "tool_", "TOOL_", "function"))


def test_any_mixture_reads_the_same_in_pieces_as_whole():
    texts = [*(text for text, _, _ in CALLS_IN_TEXT.values()), *QUOTED, *NOT_RUN]
    mixtures = []
    for chance in map(random.Random, range(300)):
        chosen = chance.choices(texts, k=3)
        mixtures.append(
            "".join(chance.choice([text, "\n" + text, *pieces(text, chance)[:2]]) for text in chosen)
        )
    for number, text in enumerate([*texts, *mixtures]):
        reader = MarkupReader([WEATHER])
        split = pieces(text, random.Random(number)) if number % 2 and number >= len(texts) else text
        heard = "".join(map(reader.add, split)) + reader.finish()
        assert (heard, reader.result()) == (for_listener(text, [WEATHER]), read_markup(text, [WEATHER])), text


def test_a_call_cut_at_any_place_never_has_other_arguments():
    cut = 0
    for text, expected, _ in CALLS_IN_TEXT.values():
        for end in range(1, len(text)):
            received = headway.Reply(Message("assistant", text[:end]), finish="length")
            for call in repaired_reply(received, ASKED).tool_calls:
                arguments = parse_object(call.arguments)
                # Cut before their closing tag, some broken calls are whole ones.
                assert arguments is None or arguments["city"] in [*expected, "Oslo"], text[:end]
                cut += arguments is None
    assert cut > 100


def test_plain_text_and_the_final_channel_are_heard_at_once():
    reader = MarkupReader([WEATHER])
    said = ["It", " is", " not", " hot"]
    assert list(map(reader.add, said)) == said
    reader = MarkupReader([WEATHER])
    assert list(map(reader.add, [ANALYSIS, FINAL, *said])) == ["", "", *said]


def test_a_model_in_a_loop_has_only_its_first_calls_read():
    assert len(read_markup("<function=weather><parameter=a>" * 500, [WEATHER]).calls) == 128
    assert for_listener(HERMES * 500, [WEATHER]) == ""


def test_a_channel_that_the_prompt_opened_is_reasoning():
    assert read_markup(f"Hm.<|end|><|start|>assistant{FINAL}Mild.", []) == ("Mild.", "Hm.", [])


def test_tagged_arguments_take_their_types_from_the_schema():
    types = {"zip": {"type": "string"}, "days": {"type": "integer"}, "hot": {"type": "boolean"}}
    types |= {"note": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "at": {"type": "array"}}
    written = {"zip": "150", "days": "2", "hot": "True", "note": "  7\n</function>", "at": "[1, 2]"}
    tags = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in written.items())
    (call,) = read_markup(
        f"<function=f>\n{tags}</function>", [ToolSpec("f", "", {"properties": types})]
    ).calls
    assert json.loads(call.arguments) == written | {"days": 2, "hot": True, "at": [1, 2]}


@pytest.mark.parametrize("name", FRAGMENTS)
def test_fragments_are_joined_into_the_calls_that_were_meant(name):
    fragments, expected = FRAGMENTS[name]
    reply, _ = read_stream([{"tool_calls": [one]} for one in fragments], random.Random(0))
    assert cities(reply.tool_calls) == expected
    assert {call.name for call in reply.tool_calls} == {"weather"}
    assert len({call.id for call in reply.tool_calls} - {""}) == len(expected)


@pytest.mark.parametrize("name", MESSAGES)
def test_a_bent_message_reads_the_same_whole_and_streamed(name):
    message, expected = MESSAGES[name]
    reply = repaired_reply(CHAT.read_reply({"choices": [{"message": message}]}, "m"), ASKED)
    assert (cities(reply.tool_calls), reply.text) == (expected, "")
    assert all(call.name == "weather" for call in reply.tool_calls)
    assert read_stream([message], random.Random(0)) == (reply, "")


def test_a_call_cut_before_its_arguments_does_not_pass_for_one_that_takes_none():
    deltas, chance = [{"tool_calls": [head("", index=0)]}], random.Random(0)
    assert parse_object(read_stream(deltas, chance, "length")[0].tool_calls[0].arguments) is None
    assert read_stream(deltas, chance, "tool_calls")[0].tool_calls[0].arguments == "{}"


def test_made_up_ids_differ_from_turn_to_turn(server):
    responses = [whole({"content": HERMES}), whole({"tool_calls": [head(ROME), part("{}", "")]})]
    assert episode(server, *responses) == (["Oslo", "Rome"], "Done.")
    ids = [message["tool_call_id"] for message in server.bodies[2]["messages"] if message["role"] == "tool"]
    assert all(len(one) == 9 and one.isalnum() for one in ids)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("model", ["vllm/m", "anthropic/m", "openai-responses/m"])
def test_broken_arguments_neither_run_nor_go_back_and_the_episode_goes_on(server, model, streamed):
    broken = '{"city": "Bergen'

    def with_broken_call(call):
        answer = Answer(reasoning="Hm.", calls=(("weather", "BROKEN"), ("weather", {"city": "Oslo"})))
        payload = (wires.STREAMED if streamed else wires.WHOLE)[call.wire](answer)
        text = json.dumps(payload).replace('"call_0"', '"a"').replace('"call_1"', '"b"')
        for written in (r"\"BROKEN\"", r"\"BRO", "BROKEN"):
            text = text.replace(written, json.dumps(broken)[1:-1])
        payload = json.loads(text.replace(r"KEN\"", ""))
        return stream(call, payload) if streamed else web.json_response(payload)

    in_text = Answer(HERMES_ROME, "Again.")
    assert episode(server, with_broken_call, in_text, model=model, stream=streamed) == (
        ["Oslo", "Rome"],
        "Done.",
    )
    # The model is told what it wrote, once, and its signed reasoning still goes back.
    after = server.calls[1].conversation
    assert (after.count("Bergen"), "takes a JSON object" in after, "Hm." in after) == (1, True, True)


@pytest.mark.parametrize("arguments", ["", "[]", '{"a": NaN}', "{'a': 1}", "[" * 5000])
def test_broken_arguments_in_a_stored_or_given_message_are_not_sent(server, arguments):
    said = Message("assistant", "", (ToolCall("a", "no such.tool", arguments),))
    ask_once([said, Message("tool", "Error.", tool_call_id="a")], **server.options())
    (call,) = server.bodies[0]["messages"][0]["tool_calls"]
    assert call["function"] == {"name": "no_such_tool", "arguments": "{}"}


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_reasoning_goes_back_under_its_own_name_with_a_call_from_the_text_too(server, field):
    episode(server, whole({"content": HERMES, field: "Hm."}))
    said = server.bodies[1]["messages"][2]
    assert {key: value for key, value in said.items() if key.startswith("reasoning")} == {field: "Hm."}


def test_a_server_that_refuses_its_own_reasoning_gets_it_only_once(server):
    responses = [whole({"reasoning": "Hm.", "tool_calls": [head(city)]}) for city in (OSLO, ROME)]
    refusal = error(400, "'messages.2' : property 'reasoning' is unsupported")
    assert episode(server, responses[0], refusal, responses[1]) == (["Oslo", "Rome"], "Done.")
    assert ["Hm." in call.conversation for call in server.calls] == [False, True, False, False]


CUT_STREAMS = {
    "no last event": events([{"content": "Mi"}], None)[:-1],
    "closed by a proxy": events([{"tool_calls": [head(START, index=0)]}], None),
    "aborted": events([{"content": "Mi"}], "abort"),
}


@pytest.mark.usefixtures("quick_retries")
@pytest.mark.parametrize("name", CUT_STREAMS)
def test_a_stream_that_was_really_cut_is_asked_for_again(server, name):
    assert episode(server, lambda call: stream(call, CUT_STREAMS[name]), stream=True) == ([], "Done.")
    assert server.bodies[0] == server.bodies[1]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("reason", "finish"),
    [
        ("content_filter: PROHIBITED_CONTENT", "refusal"),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "stop"),
    ],
)
def test_geminis_finish_reasons_with_no_message_are_the_models_own_reply(server, reason, finish, streamed):
    payload = {"choices": [{"finish_reason": reason, "index": 0}]}
    server.script(lambda call: stream(call, [payload]) if streamed else web.json_response(payload))
    reply = ask_once(**server.options("gemini/g"), stream=streamed)
    assert (reply.text, reply.finish, reply.error, len(server.calls)) == ("", finish, reason, 1)


def test_the_words_before_a_malformed_call_are_not_the_answer(server):
    malformed = whole({"content": "Let me look.", "tool_calls": [head()]}, "MALFORMED_FUNCTION_CALL")
    assert episode(server, malformed, model="gemini/g") == ([], "Done.")


@pytest.mark.parametrize("model", ["vllm/m", "anthropic/m", "openai-responses/m", "not streamed"])
def test_a_listener_hears_no_markup_though_no_tool_was_offered(server, model):
    text, heard = f"{ANALYSIS}{FINAL}Mild. {HERMES}", []
    server.script(whole({"content": text}) if model == "not streamed" else text)
    reply = ask_once(ask={"on_text": heard.append}, **server.options(model if "/" in model else "vllm/m"))
    assert ("".join(heard), reply.reasoning, reply.tool_calls) == ("Mild. ", "Hm.", ())


def test_events_with_no_blank_lines_and_half_a_character_each(server):
    lines = [json.dumps(event) for event in events([{"content": "Hi \ud83d"}, {"content": "\ude00"}])[:-1]]
    body = "".join(f"data: {line}\n" for line in [*lines, "[DONE]"])
    server.script(web.Response(text=body, content_type="text/event-stream"))
    heard = []
    assert ask_once(ask={"on_text": heard.append}, **server.options()).text == "".join(heard) == "Hi 😀"


def test_react_acts_on_the_final_channel_and_sends_no_marks_back(server):
    server.script(*(ANALYSIS.replace("Hm.", "ACTION: 0000") + f"{FINAL}ACTION: {n}" for n in (1234, 5918)))
    run = headway.run("mastermind", settings={"secret": "5918"}, episodes=1, **server.options())
    assert [row["action"] for row in run.rows()] == ["1234", "5918"]
    assert "<|" not in server.calls[1].conversation


def test_a_call_after_a_closed_block_is_run():
    read = read_markup(f"<|START_THINKING|>\n{HERMES_ROME}\n<|END_THINKING|>\n{HERMES}", [WEATHER])
    assert cities(read.calls) == cities(read_markup(HERMES, [WEATHER]).calls) != []


@pytest.mark.parametrize(
    "before",
    [
        "Let me see what the forecast says:",
        "I will check what you wrote:",
        "The page has a <pre> tag and a `<!--` in it.",
        '```python\n"""Cut off\n```',
        "<code>x</code>",
    ],
)
def test_a_call_after_words_that_only_look_like_a_quotation_is_run(before):
    assert len(read_markup(f"{before}\n{HERMES}", [WEATHER]).calls) == 1
