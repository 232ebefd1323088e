import re

import pytest

import headway
from headway.tools import server_formats, servers
from support import column, responses_to
from support.calling import call
from support.odd_mcp_server import SCHEMAS, OverHttp
from support.wires import Answer

KEY = "made-up-7c1e9b40d2a6"


@pytest.fixture(scope="module")
def one():
    with OverHttp("one") as served:
        yield f"mcp:{served.url}"


def offered(server, *tools):
    server.script("Done.")
    headway.ask("Go.", tools=list(tools), native=True, **server.options())
    return {tool["function"]["name"]: tool["function"] for tool in server.bodies[-1]["tools"]}


def test_a_schema_without_properties_works(one, server):
    tools = offered(server, one)
    assert all(isinstance(tool["parameters"]["properties"], dict) for tool in tools.values())
    calls = ["WHO", 'NEEDS {"x": 1}', "NEEDS hello", 'FREE {"any": 2}', "REFERRED 3"]
    assert [said.split(" ", 2)[2] for said in responses_to([one], *calls)] == [
        "{}",
        '{"x": 1}',
        '{"x": "hello"}',
        '{"any": 2}',
        '{"n": 3}',
    ]
    server.script(Answer("", calls=[("who", {})]), "Done.")
    headway.ask("Go.", tools=[one], native=True, **server.options())
    assert server.bodies[-1]["messages"][-1]["content"] == "one who {}"


def test_names_that_collide_stay_apart_and_the_others_stay(one, server):
    names = list(offered(server, one))
    assert len({name.upper() for name in names}) == len(SCHEMAS)
    assert (names[0], names[7]) == ("who", "stop_tool")
    said = responses_to([one], *(name.upper() for name in names[:8]))
    assert [text.split()[1] for text in said] == list(SCHEMAS)[:8]
    headway.replay()


def test_two_servers_and_a_function_with_one_name_stay_apart(one, server):
    def who() -> str:
        return "the function"

    with OverHttp("two") as two:
        tools = [one, who, f"mcp:{two.url}"]
        names = offered(server, *tools)
        assert len({name.upper() for name in names}) == 2 * len(SCHEMAS) + 1
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
        said = responses_to(tools, "MCP1_WHO", "MCP2_WHO", "WHO")
    assert said == ["one who {}", "two who {}", "the function"]
    headway.replay(tools=tools)


def test_approval_covers_every_tool_that_had_the_name(one, server):
    names = [name.upper() for name in offered(server, one, one) if "_a_b_" in name]
    server.script(*names, "STOP done")
    ran = call("ask", "Go.", "--tool", one, "--tool", one, "--approve", "a_b", "--guard=off", *server.flags())
    assert (len(names), ran.status, ran.err.count("did not get it")) == (4, 0, 4)


def test_a_listing_from_the_release_still_reaches_the_same_tool(one, server, monkeypatch):
    def as_released(tools, prefix):
        entry = {"description": "", "parameters": {"type": "object"}}
        names = {server_formats.plain_name(tool.name, prefix): tool.name for tool in tools[:5]}
        return {name: {"own_name": own_name, **entry} for name, own_name in names.items()}

    with monkeypatch.context() as patch:
        patch.setattr(servers, "listing_of", as_released)
        responses_to([one], "WHO")
    forked = headway.fork(episode=0, step=2, action="A_B", model=headway.ScriptedModel(["STOP done"]))
    assert column(forked, "observation")[1] == "RESPONSE one a_b {}"


def test_structured_content_and_links_reach_the_agent_once(one):
    assert responses_to([one], "WEATHER", "TWICE", "EMPTY", "LINKS") == [
        'It is mild.\n{"celsius":14}',
        '{"celsius": 14}',
        "{}",
        "Link: report <file:///report.csv> (text/csv)\n(resource <file:///a.bin>, not shown)",
    ]


def test_a_401_says_that_a_key_is_wanted(server, monkeypatch):
    def ask(after=""):
        return call("ask", "Go.", "--tool", f"mcp:{locked.url} {after}", *server.flags())

    def expire(_):
        locked.key = "another"
        return "WHO"

    header = "--header 'Authorization: Bearer ${SERVICE}'"
    with OverHttp("locked", KEY) as locked:
        for after, hint in [
            ("", "wants a key (HTTP 401). After its URL, add --header"),
            ("-H 'X-Key: wrong-0123456789'", "wants a key, and refused"),
            (header, "needs SERVICE"),
            (f"--header X-Key: {KEY}", "each in quotes"),
            (f"--header 'X-Key: {KEY}", "No closing quotation"),
        ]:
            ran = ask(after)
            assert (ran.status, ran.err.count("\n"), server.calls) == (2, 1, [])
            assert (hint in ran.err, KEY in ran.err, "0123456789" in ran.err) == (True, False, False)
        monkeypatch.setenv("SERVICE", KEY)
        server.script("WHO", expire, "STOP done")
        said = ask(header).err
    assert "locked who {}" in said
    assert "who was not run. Its server wants a key" in said
