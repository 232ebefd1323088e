"""What a codec writes, it reads back the same. Each row of the table of formats is tested."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headway.core.errors import AccessDenied, ContextOverflow
from headway.core.messages import Message, Reply, Request, RequestOptions, ToolCall, ToolSpec, Usage
from headway.core.options import ModelSettings
from headway.core.text import to_json
from headway.net.client import Response
from headway.wire.decoding import decode, encode
from headway.wire.failures import failure
from headway.wire.formats import CODECS, error_reply, overflow_reply, read_log
from headway.wire.listening import Listener, Relay
from headway.wire.quirks import Quirks

every_codec = pytest.mark.parametrize("codec", CODECS.values(), ids=CODECS)
STREAMED = Response(200, {}, None)

# Anthropic refuses a text of only white space, so that is sent as a placeholder.
texts = st.text(min_size=1, max_size=12).filter(str.strip)
names = st.sampled_from(["look", "pay_bill", "x-1"])
arguments = st.dictionaries(st.text(max_size=3), st.integers(-9, 9) | st.text(max_size=5), max_size=2)
tools = st.builds(ToolSpec, names, texts, st.just({"type": "object", "properties": {"a": {}}}))
counts = st.integers(1, 10**6)


@st.composite
def assistant_messages(draw, turn=0):
    asked = draw(st.lists(st.tuples(names, arguments.map(to_json)), max_size=3))
    calls = tuple(ToolCall(f"call_{turn}_{place}", *call) for place, call in enumerate(asked))
    return Message("assistant", draw(texts | st.just("") if calls else texts), calls)


@st.composite
def requests(draw):
    messages = [Message("system", text) for text in draw(st.lists(texts, max_size=1))]
    messages.append(Message("user", draw(texts)))
    for turn in range(draw(st.integers(0, 3))):
        messages.append(said := draw(assistant_messages(turn)))
        messages += [Message("tool", draw(texts), tool_call_id=call.id) for call in said.tool_calls]
        if not said.tool_calls or draw(st.booleans()):
            messages.append(Message("user", draw(texts)))
    offered = tuple(draw(st.lists(tools, max_size=2)))
    options = RequestOptions(
        tools=offered,
        require_tool=bool(offered) and draw(st.booleans()),
        max_tokens=draw(st.integers(16, 999)),
    )
    return Request(tuple(messages), options)


@st.composite
def replies(draw):
    message, cached = draw(assistant_messages()), draw(counts)
    finish = draw(st.sampled_from(["tool_calls" if message.tool_calls else "stop", "length", "refusal"]))
    return Reply(message, Usage(cached + draw(counts), draw(counts), cached), finish)


class Program:
    """It keeps what a stream has given it."""

    def __init__(self):
        self.received = ""

    def push(self, events):
        self.received += events


@every_codec
@settings(max_examples=50)
@given(sent=requests())
def test_a_request_reads_back_the_same(codec, sent):
    writer = codec.writer(codec, "m", Quirks("", None), ModelSettings())
    body = decode(encode(writer.body(sent, stream=False)))
    fields = {name: body[name] for name in body.keys() - {codec.messages_field, codec.system_field}}

    turns = codec.read_turns(codec.read_items(body), body.get(codec.system_field))
    assert tuple(turn.message for turn in turns) == sent.messages
    assert codec.translate(body, fields, codec.read_options(fields), False).options == sent.options
    assert codec.read_extent(body).cap == sent.options.max_tokens


@every_codec
@settings(max_examples=50)
@given(reply=replies())
def test_a_whole_reply_reads_back_the_same(codec, reply):
    raw = codec.renderer({}, "m").finish(reply)
    assert codec.read_reply(decode(raw.body.encode()), "m") == reply


@every_codec
@settings(max_examples=50)
@given(reply=replies(), heard=st.integers(0, 12), chunk_size=st.integers(1, 300))
def test_a_stream_reads_back_the_same_and_is_relayed_unchanged(codec, reply, heard, chunk_size):
    fields = {"stream": True}
    renderer = codec.renderer(codec.asking_for_usage(fields) or fields, "m", Program())
    renderer.hear(reply.text[:heard])
    raw = renderer.finish(reply)

    program, data = Program(), raw.body.encode()
    relay = Relay("", codec.assembly(), program, hides_usage=False)
    for reader in (Listener("", codec.assembly(), Request(())), relay):
        for start in range(0, len(data), chunk_size):
            reader.hear(data[start : start + chunk_size])
        assert codec.read_reply(reader.payload(STREAMED), "m") == reply
    assert relay.raw(STREAMED) == raw
    assert raw.body.startswith(program.received)
    assert program.received != raw.body, "The end must wait until the reply is stored."


@every_codec
def test_an_error_reads_back_as_its_kind(codec):
    def read(raw):
        body = raw.body.encode()
        return failure("", Response(raw.status, {}, body), decode(body))

    assert isinstance(read(overflow_reply(codec.provider, "Too much.")), ContextOverflow)
    assert isinstance(read(error_reply(codec.provider, 402, "Spent.")), AccessDenied)
    assert "Headway: No such tool." in str(read(error_reply(codec.provider, 400, "No such tool.")))


@every_codec
def test_a_log_gives_the_tokens_of_any_format(codec):
    raw = codec.renderer({}, "m").finish(Reply(Message("assistant", "Hi"), Usage(100, 7, 60)))
    (turn,) = read_log([{"role": "assistant", "content": "Hi", "usage": decode(raw.body.encode())["usage"]}])
    assert turn.figures == {"model": None, "input_tokens": 100, "output_tokens": 7}


def test_a_count_that_a_log_leaves_out_is_unknown():
    (turn,) = read_log([{"role": "assistant", "content": "Hi", "usage": {"prompt_tokens": 0}}])
    assert turn.figures == {"model": None, "input_tokens": 0}


@pytest.mark.parametrize(
    ("text", "parsed", "is_well_formed"),
    [
        ('{"a": 1}', {"a": 1}, True),
        ('{"a": "two\nlines"}', {"a": "two\nlines"}, False),
        ('{"a": NaN}', {"a": None}, False),
        ('{"a": ', {}, False),
        ("[1]", {}, False),
    ],
)
def test_arguments_are_parsed_once_and_stored_as_they_were_written(text, parsed, is_well_formed):
    call = ToolCall("1", "look", text)
    assert call.parsed == parsed
    assert call.parsed is call.parsed
    assert call.is_well_formed == is_well_formed
    assert decode(to_json(call).encode()) == {"id": "1", "name": "look", "arguments": text}
