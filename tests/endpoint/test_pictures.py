"""A program's pictures and PDFs, recorded, passed on and translated."""

import base64
import json
import urllib.error
import urllib.request

import pytest

import headway
from headway import Attachment
from headway.store.runs import Store
from support.foreign import play
from support.pictures import pdf, photo, picture
from support.sdk_types import request_errors
from support.stored import contents
from support.wires import Answer

SHOWN, DOCUMENT, TAKEN = Attachment(picture(1)), Attachment(pdf(), "b.pdf"), Attachment(picture(2))
TEXT = {"type": "text", "text": "What?"}


def encoded(attachment):
    return base64.b64encode(attachment.data).decode()


def block(kind, one):
    return {"type": kind, "source": {"type": "base64", "media_type": one.media_type, "data": encoded(one)}}


def chat(reply):
    file = {"type": "file", "file": {"filename": "b.pdf", "file_data": DOCUMENT.data_url}}
    shown, taken = ({"type": "image_url", "image_url": {"url": one.data_url}} for one in (SHOWN, TAKEN))
    messages = [{"role": "user", "content": [TEXT, shown, file]}]
    if reply:
        said = reply["choices"][0]["message"]
        result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "Taken."}
        asked = {"role": "assistant", "tool_calls": said["tool_calls"]}
        messages += [asked, result, {"role": "user", "content": [taken]}]
    return "chat/completions", {"messages": messages}


def responses(reply):
    file = {"type": "input_file", "filename": "b.pdf", "file_data": DOCUMENT.data_url}
    shown, taken = (
        {"type": "input_image", "image_url": one.data_url, "detail": "auto"} for one in (SHOWN, TAKEN)
    )
    items = [{"role": "user", "content": [TEXT | {"type": "input_text"}, shown, file]}]
    if reply:
        asked = reply["output"][-1]
        items += [asked, {"type": "function_call_output", "call_id": asked["call_id"], "output": [taken]}]
    return "responses", {"input": items}


def messages(reply):
    turns = [{"role": "user", "content": [TEXT, block("image", SHOWN), block("document", DOCUMENT)]}]
    if reply:
        asked = reply["content"][-1]
        result = {"type": "tool_result", "tool_use_id": asked["id"], "content": [block("image", TAKEN)]}
        turns += [{"role": "assistant", "content": [asked]}, {"role": "user", "content": [result]}]
    return "messages", {"messages": turns, "max_tokens": 100}


def post(context, path, body):
    url = path if path.startswith("http") else f"{context.endpoint.url}/{path}"
    headers = {"Authorization": f"Bearer {context.endpoint.key}"}
    request = urllib.request.Request(url, json.dumps({"model": "own", **body}).encode(), headers)
    try:
        with urllib.request.urlopen(request) as response:
            return json.load(response)
    except urllib.error.HTTPError as refusal:
        with refusal:
            return json.load(refusal)


@pytest.mark.parametrize("model", ["openai/test", "openai-responses/test", "anthropic/test"])
@pytest.mark.parametrize("request_of", [chat, responses, messages])
def test_they_go_from_each_format_to_each_and_are_stored_once(provider, request_of, model):
    def agent(observation, context):
        post(context, *request_of(post(context, *request_of(None))))
        return "Done."

    provider.script(Answer(calls=(("look", {}),)), "Done.")
    assert play(agent, **provider.options(model)).calls == 2
    assert [request_errors(call) for call in provider.calls] == [[], []]
    assert [provider.calls[1].conversation.count(encoded(one)) for one in (SHOWN, DOCUMENT, TAKEN)] == [
        1,
        1,
        1,
    ]
    with Store() as store:
        record = store.record(1, 0)
    first = next(iter(record.past.entries.values())).request.messages[0]
    assert (first.text, [one.data for one in first.attachments]) == ("What?", [SHOWN.data, DOCUMENT.data])
    assert record.past.steps[0].attachments == (TAKEN,)
    assert encoded(SHOWN)[60:120].encode() not in contents(store.path)
    headway.replay(agent=agent, rerun_program=True)


def test_one_that_is_given_by_its_address_is_not_fetched_for_another_format(provider):
    def agent(observation, context):
        part = {"type": "image_url", "image_url": {"url": f"{provider.url}/a.png"}}
        return post(context, "chat/completions", {"messages": [{"role": "user", "content": [part]}]})[
            "error"
        ]["message"]

    (row,) = play(agent, **provider.options("anthropic/test")).rows()
    assert ("type image_url" in row["action"], "in base64" in row["action"], provider.calls) == (
        True,
        True,
        [],
    )


def test_a_tool_over_mcp_gives_them_as_content(provider):
    results = []

    def agent(observation, context):
        for name in ("photo", "report"):
            asked = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
            results.append(post(context, context.endpoint.mcp_url, asked)["result"])
        return "Done."

    play(agent, tools=[photo, headway.Tool(lambda: DOCUMENT, name="report")], **provider.options())
    from mcp.types import CallToolResult

    image, document = (CallToolResult.model_validate(one).content[1] for one in results)
    assert (image.data, document.resource.blob) == (encoded(TAKEN), encoded(DOCUMENT))
