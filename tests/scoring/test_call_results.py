"""An expected call is met, missed or unknown alike in played, recorded and imported episodes."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

import headway
from headway.store.runs import Store
from headway.viewer.calls import expected_against_made
from support import command
from support.calling import call, write_lines
from support.foreign import looking

EXPECTED = [{"name": "refund", "arguments": {"order": "A1", "to": "card"}}]
SCHEMA = {"properties": {"order": {"type": "string"}, "to": {"type": "string", "default": "card"}}}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": SCHEMA}}]
ASKED = {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"order": "A1"}'}}
PROGRAM = """
import json, os, sys, urllib.request
result, tools = json.load(open("script.json"))
def ask(messages):
    body = json.dumps({"model": "m", "messages": messages, **({"tools": tools} if tools else {})})
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, body.encode(), headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]
messages = [{"role": "user", "content": "Refund A1"}]
reply = ask(messages)
if result is not None:
    ask([*messages, reply, {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": result}])
print("Done")
"""
SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("shop", log_level="CRITICAL")
@server.tool()
def refund(order: str) -> dict[str, object]:
    return {"paid": {"success": True}, "declined": {"success": False}, "coded": {"note": "code 51"}}[order]
server.run()
"""


def cases(**columns):
    write_lines("cases.jsonl", [{"question": "Refund A1", "expected_calls": EXPECTED, **columns}])
    return {"data": "cases.jsonl"}


def episode():
    return call("export", "--format=episodes").lines[0]


def refunding(observation):
    return 'refund {"order": "A1"}' if observation.step == 1 else "Done"


def idle(observation):
    return "Done"


def as_function(result, columns, **options):
    def refund(order: str, to: str = "card"):
        return result

    headway.run("qa", settings=cases(**columns), agent=refunding, tools=[refund], **options)


def as_state(result, columns, **options):
    class Shop:
        def refund(self, order: str, to: str = "card"):
            return result

    headway.run("qa", settings=cases(**columns) | {"state": Shop}, agent=refunding, **options)


def as_program(result, columns, tools=TOOLS, calls=True, **options):
    Path("agent.py").write_text(PROGRAM)
    Path("script.json").write_text(json.dumps([result, tools]))
    asking = headway.Message("assistant", "", (headway.ToolCall("c", "refund", '{"order": "A1"}'),))
    model = headway.ScriptedModel([headway.Reply(asking), "Done"] if calls else ["Done"])
    headway.run(
        "qa", settings=cases(**columns), agent=f"exec:{sys.executable} agent.py", model=model, **options
    )


def as_transcript(result, columns, tool_failure=None):
    messages = [{"role": "user", "content": "Refund A1"}, {"role": "assistant", "tool_calls": [ASKED]}]
    if result is not None:
        messages.append({"role": "tool", "tool_call_id": "c", "content": result, "is_error": False})
    write_lines("log.jsonl", [{"messages": messages, "expected_calls": EXPECTED, "tools": TOOLS, **columns}])
    call("import", "log.jsonl", *([f"--tool-failure={tool_failure}"] if tool_failure else []))


@pytest.mark.parametrize("play", [as_function, as_state, as_program, as_transcript])
@pytest.mark.parametrize(
    ("result", "columns", "options", "outcome"),
    [
        ('{"errors": []}', {}, {}, "solved"),
        ('{"success": false, "message": "card declined"}', {}, {}, "failed"),
        ("code 51", {"tool_failure": r"code 5\d"}, {}, "failed"),
        ("code 51", {}, {"tool_failure": r"code 5\d"}, "failed"),
        ("Error: refunded already", {"tool_success": "already"}, {}, "solved"),
    ],
)
def test_one_rule_reads_every_result_and_a_default_counts_as_given(play, result, columns, options, outcome):
    play(result, columns, **options)
    assert episode()["outcome"] == outcome
    assert episode()["cause"] == (None if outcome == "solved" else "missing_call")


def test_a_script_that_prints_a_failure_meets_no_expected_call():
    Path("refund.py").write_text("print('Failed to refund')")
    headway.run(
        "qa",
        settings=cases(expected_calls="refund"),
        agent=lambda seen: "REFUND A1" if seen.step == 1 else "Done",
        tools=["refund.py"],
    )
    assert "the call failed" in episode()["finding"]["detail"]


@pytest.mark.slow
def test_the_rule_reads_the_results_of_an_mcp_server():
    pytest.importorskip("mcp")
    Path("server.py").write_text(SERVER)
    orders = ["paid", "declined", "coded"]
    write_lines("cases.jsonl", [{"question": order, "expected_calls": "refund"} for order in orders])
    headway.run(
        "qa",
        settings={"data": "cases.jsonl"},
        agent=lambda seen: f"refund {seen.text}" if seen.step == 1 else "Done",
        tools=[f"mcp:{sys.executable} server.py"],
        tool_failure=r"code 5\d",
    )
    outcomes = [line["outcome"] for line in call("export", "--format=episodes").lines]
    assert outcomes == ["solved", "failed", "failed"]


@pytest.mark.parametrize(("flags", "error"), [([], None), ([r"--tool-failure=code 5\d"], "code 51")])
def test_record_takes_a_pattern_of_failure(flags, error, server):
    Path("agent.py").write_text(PROGRAM)
    Path("script.json").write_text(json.dumps(["code 51", TOOLS]))
    server.respond = looking(1)
    command("record", *flags, "--base-url", server.url, "--", sys.executable, "agent.py")
    assert episode()["calls"][0]["error"] == error


def test_a_default_is_not_any_value():
    as_state("ok", {"expected_calls": "refund(to=credit)"})
    assert episode()["cause"] == "wrong_arguments"


@pytest.mark.parametrize("play", [as_program, as_transcript])
def test_a_call_with_no_result_is_unknown_and_stays_so_through_an_export(play):
    play(None, {})
    exported = episode()
    assert exported["outcome"] == "unjudged"
    assert "no result was seen" in exported["finding"]["detail"]
    assert exported["calls"][0]["has_result"] is False
    write_lines("again.jsonl", [exported])
    call("import", "again.jsonl")
    assert episode()["finding"] == exported["finding"]


def test_a_call_that_timed_out_is_unknown():
    async def refund(order: str, to: str = "card"):
        await asyncio.sleep(60)

    headway.run("qa", settings=cases(), agent=refunding, tools=[headway.Tool(refund, timeout=0.01)])
    assert episode()["outcome"] == "unjudged"


@pytest.mark.parametrize("columns", [{}, {"expected_calls": "", "checked_tools": "refund"}])
def test_calls_that_headway_cannot_see_are_unknown_everywhere(columns, caplog):
    headway.run("qa", settings=cases(**columns), agent=idle)
    why = "could not see whether the agent called refund"
    assert why in caplog.text
    assert episode()["success"] is None
    assert why in episode()["finding"]["detail"]
    gated = call("report", "--fail-under=0")
    assert gated.status == 1
    assert why in " ".join(gated.out.split())
    call("report", "--out=report.xml")
    assert why in Path("report.xml").read_text()
    headway.replay(agent=idle)


def test_a_wrong_answer_fails_whether_or_not_the_calls_were_seen():
    headway.run("qa", settings=cases(answer="42"), agent=lambda _: "41")
    assert episode()["cause"] == "wrong_answer"


@pytest.mark.parametrize(("tools", "outcome"), [(TOOLS, "failed"), (None, "unjudged")])
def test_a_program_that_calls_nothing_fails_if_its_model_had_the_tool(tools, outcome):
    as_program(None, {}, tools, calls=False)
    assert episode()["outcome"] == outcome


def test_an_agent_that_has_headways_tool_and_calls_nothing_fails():
    def refund(order: str):
        return "ok"

    headway.run("qa", settings=cases(), agent=idle, tools=[refund])
    assert "was not called" in episode()["finding"]["detail"]


@pytest.mark.parametrize("scorer", ["called:refund", "not_called:refund"])
def test_a_scorer_of_calls_gives_no_score_where_they_were_not_seen(scorer):
    settings = cases(expected_calls="", answer="Done")
    headway.run("qa", settings=settings, agent=idle, scorers={"success": scorer})
    assert episode()["outcome"] == "unjudged"
    assert episode()["scores"] == {}
    call("score", f"--scorer=success={scorer}")
    assert episode()["outcome"] == "unjudged"


def test_a_bad_pattern_is_refused_before_any_call():
    with pytest.raises(headway.HeadwayError, match=r"line 1.*not a regular expression"):
        as_state("ok", {"tool_failure": "("})


def test_the_viewer_does_not_call_an_unseen_call_missing():
    run = headway.run("qa", settings=cases(), agent=idle)
    with Store(run.db) as store:
        rows = expected_against_made(store.record(int(run.id), 0))
    assert [row["verdict"] for row in rows] == ["unknown"]


def test_a_scoring_function_that_ran_on_lost_state_decides_nothing():
    def refund(order: str):
        return "ok"

    def interrupted(observation):
        if observation.step == 2:
            raise KeyboardInterrupt
        return refunding(observation)

    settings = cases(expected_calls="") | {"function": lambda answer, row: True}
    headway.run("qa", settings=settings, agent=interrupted, tools=[refund])
    for rerun_tools in (False, True):
        headway.resume(settings=settings, agent=refunding, tools=[refund], rerun_tools=rerun_tools)
        assert "--restart 0" in episode()["finding"]["detail"]
