"""Spans for OpenTelemetry, in files and posted to a collector on loopback."""

import json
import shutil
import socket
import sys
from pathlib import Path

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

import headway
from headway.core.messages import Message, Reply, ToolCall, Usage
from support import ROOT, against_5918, saying
from support.calling import call, write_lines
from support.server import Served

KEY = "s3cret/key=="


class Shop:
    def __init__(self, case):
        self.orders = {"A1": "A book."}

    def cancel(self, order: str) -> str:
        """Cancel an order."""
        return self.orders.pop(order)


class Collector(Served):
    """It gives its `answers` in turn, and then takes everything."""

    async def _start(self):
        self.answers, self.requests = [], []
        app = web.Application()
        app.router.add_post("/{path:.*}", self._take)
        self._runner = web.AppRunner(app)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _take(self, request):
        self.requests.append((request.path_qs, request.headers, await request.read()))
        return self.answers.pop(0) if self.answers else web.json_response({})


@pytest.fixture(autouse=True)
def own_variables(monkeypatch):
    monkeypatch.delenv("OTEL_SERVICE_NAME", raising=False)
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS", raising=False)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20s3cret%2Fkey==, x-team = red")


@pytest.fixture
def collector(quick_retries, monkeypatch):
    """With a run of 6 spans to post, in 2 requests."""
    monkeypatch.setattr("headway.compat.otlp._MOST_SPANS", 4)
    against_5918(saying("1234", "5918"), episodes=2)
    with Collector() as served:
        yield served


def spans_in(request):
    return request["resourceSpans"][0]["scopeSpans"][0]["spans"]


def facts(holder):
    return {one["key"]: next(iter(one["value"].values())) for one in holder["attributes"]}


def exported(*words):
    ran = call("export", *words, "--format", "otlp")
    assert ran.status == 0, ran.err
    spans = [span | facts(span) for line in ran.lines for span in spans_in(line)]
    ids = {span["spanId"] for span in spans}
    assert len(ids) == len(spans)
    assert {span.get("parentSpanId") for span in spans} <= {*ids, None}
    return spans


def nanoseconds(span):
    return int(span["endTimeUnixNano"]) - int(span["startTimeUnixNano"])


def run_shop():
    def answer(request):
        if not request.options.tools:
            return "Private words. [DONE]"
        orders = () if request.index else ("B2", "A1")
        calls = tuple(ToolCall(f"id-{one[0]}", "cancel", json.dumps({"order": one})) for one in orders)
        finish = "tool_calls" if calls else "stop"
        return Reply(Message("assistant", "Private words.", calls), Usage(10, 2, 4), finish, cost=0.5)

    def polite(episode, context):
        return headway.Score(0.5, context.ask("Was it polite?").text)

    expected = [{"name": "cancel", "arguments": {"order": "A1"}}]
    write_lines(
        "cases.jsonl", [{"question": "Private A1.", "user_goal": "Cancel.", "expected_calls": expected}]
    )
    settings, model = {"data": "cases.jsonl", "state": Shop}, headway.ScriptedModel(answer)
    headway.run(
        "qa", settings=settings, agent="persona", model=model, native=True, scorers={"polite": polite}
    )


def test_an_episode_is_a_trace_by_the_conventions():
    run_shop()
    first, failed, cancelled, second, user, root, scorer = spans = exported()
    assert {span.get("parentSpanId", span["spanId"]) for span in spans} == {root["spanId"]}
    assert (root["gen_ai.operation.name"], root["headway.outcome"]) == ("invoke_agent", "solved")
    assert (root["gen_ai.usage.input_tokens"], root["headway.cost_usd"], root["status"]) == ("20", 1, {})
    assert [one["headway.caller"] for one in (first, user, scorer)] == ["agent", "user", "scorer"]
    assert (first["name"], first["gen_ai.usage.cache_read.input_tokens"]) == ("chat scripted", "4")
    (said,) = json.loads(first["gen_ai.output.messages"])
    assert (said["finish_reason"], said["parts"][1]["arguments"]) == ("tool_call", {"order": "B2"})
    heard = json.loads(second["gen_ai.input.messages"])[-1]
    assert heard["parts"] == [{"type": "tool_call_response", "id": "id-A", "response": "A book."}]
    assert (failed["status"]["code"], failed["error.type"]) == (2, "tool_error")
    assert (cancelled["name"], cancelled["gen_ai.tool.call.id"]) == ("execute_tool cancel", "id-A")
    assert (cancelled["gen_ai.tool.call.result"], cancelled["status"]) == ("A book.", {})
    scores = {one["gen_ai.evaluation.name"]: one for one in map(facts, root["events"])}
    assert scores["success"]["gen_ai.evaluation.score.label"] == "pass"
    assert scores["polite"]["gen_ai.evaluation.score.value"] == 0.5
    assert {span["headway.timing"] for span in spans[:-1]} == {"measured"}
    assert scorer["startTimeUnixNano"] >= root["endTimeUnixNano"]
    assert (scorer["headway.scorer"], scorer["headway.timing"]) == ("polite", "duration_only")

    bare = exported("--no-content")
    assert len(bare) == len(spans)
    assert not any(words in json.dumps(bare) for words in ("Private", "B2", "A book"))


def test_protobuf_holds_the_same_spans():
    run_shop()
    assert call("export", "-o", "spans.pb").status == 0
    request = otlp.ExportTraceServiceRequest.FromString(Path("spans.pb").read_bytes())
    parsed = [span for one in request.resource_spans for span in one.scope_spans[0].spans]
    assert [(one.trace_id.hex(), one.span_id.hex(), len(one.attributes)) for one in parsed] == [
        (one["traceId"], one["spanId"], len(one["attributes"])) for one in exported()
    ]


def test_ids_stay_the_same_and_differ_between_runs_and_stores():
    for db in ("a.db", "a.db", "b.db"):
        against_5918(saying("5918"), episodes=2, db=db)
    runs = [exported(run, "--db", db) for run, db in (("1", "a.db"), ("2", "a.db"), ("1", "b.db"))]
    assert exported("1", "--db", "a.db") == runs[0]
    assert len({span["traceId"] for spans in runs for span in spans}) == 6


def test_a_crash_is_an_error_and_a_loss_is_not():
    against_5918(saying("1234"), max_steps=1)
    assert exported()[-1]["status"] == {}
    against_5918(agent=lambda observation: 1 / 0)
    (root,) = exported()
    assert (root["status"]["code"], root["error.type"]) == (2, "agent_exception")


def test_an_import_has_no_invented_figures():
    asked = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "ls"}}]}
    write_lines("log.jsonl", [{"messages": [asked, {"role": "assistant", "content": "Done."}]}])
    call("import", "log.jsonl")
    *calls, root = spans = exported()
    assert [(span["name"], nanoseconds(span)) for span in calls] == [
        ("chat", 0),
        ("execute_tool ls", 0),
        ("chat", 0),
    ]
    assert {span["headway.timing"] for span in spans} == {"unknown"}
    assert "usage" not in json.dumps(spans)
    assert "cost" not in json.dumps(spans)
    assert not root["events"]


def test_a_nested_agent_of_store_format_1_is_within_its_tool_call():
    shutil.unpack_archive(ROOT / "tests/kept/5244c5d.zip")
    spans = exported("6")
    by_id = {span["spanId"]: span for span in spans}
    span, names = next(span for span in spans if span["name"] == "execute_tool STOCK"), []
    while span := by_id.get(span.get("parentSpanId")):
        names.append(span["gen_ai.operation.name"])
    assert names == ["invoke_agent", "execute_tool", "invoke_agent"]
    assert {span["headway.timing"] for span in spans} == {"duration_only", "unknown"}
    assert (spans[0]["gen_ai.provider.name"], spans[0]["gen_ai.request.model"]) == ("openai", "nested")


def test_spans_are_posted_in_batches_with_retries(collector):
    collector.answers = [web.Response(status=503, text=f"Busy, {KEY}")]
    ran = call("export", "--collector", collector.url, "--json")
    assert (ran.status, ran.json["accepted"]) == (0, 6)
    assert "retry 1" in ran.err
    assert "s3cret" not in ran.err
    paths, headers, bodies = zip(*collector.requests, strict=True)
    assert set(paths) == {"/v1/traces"}
    assert (headers[0]["authorization"], headers[0]["x-team"]) == (f"Bearer {KEY}", "red")
    assert [len(spans_in(json.loads(body))) for body in bodies] == [4, 4, 2]


def test_protobuf_is_posted_to_the_path_given(collector):
    answer = otlp.ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "Old."})
    collector.answers = [web.Response(body=answer.SerializeToString(), content_type="application/x-protobuf")]
    ran = call("export", "--collector", f"{collector.url}/otel/traces?key=hidden", "--protobuf")
    assert ran.status == 1
    assert "accepted 5 spans and rejected 1. It says: Old." in ran.err
    path, headers, body = collector.requests[0]
    assert (path, headers["content-type"]) == ("/otel/traces?key=hidden", "application/x-protobuf")
    assert otlp.ExportTraceServiceRequest.FromString(body).resource_spans
    assert "hidden" not in ran.err


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (200, '{"partialSuccess": {"rejectedSpans": "2"}}', "application/json", "4 spans and rejected 2"),
        (401, json.dumps({"message": f"Bad {KEY}"}), "application/json", "401 (Bad [key removed]). Give its"),
        (404, "", "text/plain", "/v1/traces. It has accepted only 4 spans."),
        (307, "", "text/plain", "Redirects are not followed"),
        (200, "<html>", "text/html", "a web page"),
    ],
)
def test_a_refusal_is_one_line_and_a_failure(collector, status, body, kind, words):
    collector.answers = [web.Response(), web.Response(status=status, text=body, content_type=kind)]
    ran = call("export", "--collector", collector.url)
    assert (ran.status, ran.err.count("\n")) == (1, 1)
    assert words in ran.err
    assert "s3cret" not in ran.err


def test_a_collector_that_is_not_there_is_named(collector):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ran = call("export", "--collector", f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert ran.status == 1
    assert "Cannot reach" in ran.err
    assert "no span" in ran.err


def test_bad_options_are_refused_before_anything_is_sent(collector, monkeypatch):
    def refusal(*words):
        ran = call("export", *words)
        assert ran.status == 2
        assert "s3cret" not in ran.err
        assert not collector.requests
        return ran.err

    assert "http://" in refusal("--collector", collector.url.removeprefix("http://"))
    assert "no password" in refusal("--collector", collector.url.replace("//", "//me:s3cret@"))
    assert "either" in refusal("--collector", collector.url, "-o", "spans.json")
    assert "are for --format otlp" in refusal("--collector", collector.url, "--format", "atif")
    assert "are for --format otlp" in refusal("--no-content")
    for headers in ("s3cret", "a=s3cret%0Ab", "Bearer s3cret=="):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", headers)
        assert "Item 1 of OTEL_EXPORTER_OTLP_HEADERS" in refusal("--collector", collector.url)
    monkeypatch.setitem(sys.modules, "opentelemetry.proto.collector.trace.v1", None)
    assert "extra 'otel'" in refusal("-o", "spans.pb")
    assert not Path("spans.pb").exists()
