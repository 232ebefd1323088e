"""Trajectories in ATIF, out and in. benchmarks/validate_atif.py runs Harbor's own validation."""

import json
from pathlib import Path

import pytest

import headway
from headway.cli.commands import export
from headway.core.errors import StoreError
from headway.core.messages import Message, Reply, ToolCall, Usage
from support import against_5918, saying
from support.calling import call, write_lines

USER = {"source": "user", "message": "List the files."}
DONE = {"source": "agent", "message": "Done."}


class Shop:
    def __init__(self, case):
        self.orders = {"A1": "Error codes: a book"}

    def cancel(self, order: str) -> str:
        """Cancel an order."""
        return self.orders.pop(order)


def trajectory(*steps, **fields):
    numbered = [{"step_id": number, **step} for number, step in enumerate(steps, 1)]
    agent = {"name": "coder", "version": "1", "model_name": "big"}
    return {"schema_version": "ATIF-v1.6", "agent": agent, "steps": numbered, **fields}


def using(*names, results=(), **fields):
    calls = [{"tool_call_id": name, "function_name": name, "arguments": {"path": "."}} for name in names]
    return {**DONE, "tool_calls": calls, "observation": {"results": list(results)}, **fields}


def save(name, value):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(value, indent=2))


def exported(kind):
    ran = call("export", "--format", kind)
    assert ran.status == 0, ran.err
    return ran.lines


def imported(*paths):
    ran = call("import", *paths)
    assert ran.status == 0, ran.err
    return exported("episodes")


def read(value):
    save("one.json", value)
    (episode,) = imported("one.json")
    return episode


def assert_reads_back():
    before = exported("episodes")
    assert call("export", "--format", "atif", "-o", "all.jsonl").status == 0
    assert imported("all.jsonl") == before


def test_a_run_with_tools_uses_atifs_own_fields_and_reads_back():
    def reply(text, *orders):
        calls = tuple(ToolCall(one, "cancel", json.dumps({"order": one})) for one in orders)
        return Reply(Message("assistant", text, calls), Usage(10, 2, 4), cost=0.5)

    expected = [{"name": "cancel", "arguments": {"order": "A1"}}]
    write_lines("cases.jsonl", [{"id": "one", "user_script": ["Cancel A1."], "expected_calls": expected}])
    model = headway.ScriptedModel([reply("", "B2", "A1"), reply("Done.")])
    settings, scorers = {"data": "cases.jsonl", "state": Shop}, {"short": "max_steps:1"}
    headway.run("qa", settings=settings, agent="persona", model=model, native=True, scorers=scorers)
    (written,) = exported("atif")
    steps, own = written["steps"], written["extra"]["headway"]
    assert [step["step_id"] for step in steps] == list(range(1, len(steps) + 1))
    first, _ = [step for step in steps if step["source"] == "agent"]
    calls, results = first["tool_calls"], first["observation"]["results"]
    assert [one["arguments"] for one in calls] == [{"order": "B2"}, {"order": "A1"}]
    assert [one["extra"]["headway"]["failed"] for one in calls] == [True, False]
    assert [one["source_call_id"] for one in results] == [one["tool_call_id"] for one in calls]
    assert first["metrics"] == {
        "prompt_tokens": 10,
        "completion_tokens": 2,
        "cached_tokens": 4,
        "cost_usd": 0.5,
    }
    assert first["timestamp"].endswith("+00:00")
    assert written["final_metrics"]["total_cost_usd"] == 1
    assert written["agent"]["tool_definitions"][0]["function"]["name"] == "cancel"
    assert (own["case"], own["success"], own["scores"]["short"]) == ("one", True, False)
    assert_reads_back()


def test_a_game_reads_back():
    against_5918(saying("1234", "12", "5918"), episodes=2)
    assert_reads_back()


def test_an_untidy_log_becomes_valid_and_reads_back():
    def asking(*calls):
        listed = [{"id": one, "function": {"name": "find", "arguments": text}} for one, text in calls]
        return {"role": "assistant", "tool_calls": listed}

    def result(call_id=None):
        return {"role": "tool", "tool_call_id": call_id, "content": "Found."}

    messages = [result("early"), asking(("a", '{"b":  1}'), ("a", "{oops")), result("a"), result("a")]
    messages += [
        asking((None, "")),
        result(),
        result("other"),
        {"role": "user", "content": "Hi"},
        result("a"),
    ]
    write_lines("log.jsonl", [{"messages": messages}])
    imported("log.jsonl")
    (written,) = exported("atif")
    for step in written["steps"]:
        ids = [one["tool_call_id"] for one in step.get("tool_calls", ())]
        results = step.get("observation", {}).get("results", ())
        assert all(ids)
        assert len(set(ids)) == len(ids)
        assert {one.get("source_call_id") for one in results} <= {*ids, None}
        assert not {"metrics", "timestamp", "model_name"} & step.keys()
    assert written["final_metrics"] == {"total_steps": 5}
    assert_reads_back()


def test_a_folder_gets_a_file_for_each_episode():
    against_5918(saying("5918"), episodes=11)
    assert call("export", "--format", "atif", "-o", "new/inner/").status == 0
    assert call("export", "--format", "atif", "-o", "new/inner").status == 0
    files = list(Path("new/inner").iterdir())
    assert len({json.loads(file.read_text())["session_id"] for file in files}) == len(files) == 11
    assert exported("episodes") == imported("new/inner")


@pytest.mark.parametrize("out", ["kept.json", "out/"])
def test_an_export_that_fails_leaves_nothing_of_itself(out, monkeypatch):
    def failing(row, number, record, is_measured):
        if number:
            raise StoreError("The store is damaged.")
        return {}

    against_5918(saying("5918"), episodes=2)
    Path("kept.json").write_text("earlier")
    monkeypatch.setattr(export, "trajectory_of", failing)
    assert call("export", "--format", "atif", "-o", out).status == 1
    assert Path("kept.json").read_text() == "earlier"
    assert not [*Path().glob("*.partial"), *Path().glob("out/*")]


def test_another_programs_trajectory_is_read():
    picture = {"type": "image", "source": {"media_type": "image/png", "path": "a.png"}}
    results = [
        {"source_call_id": "rm", "content": "Not allowed.", "extra": {"is_error": True}},
        {"content": [{"type": "text", "text": "a.png"}, picture]},
    ]
    metrics = {"prompt_tokens": 7, "completion_tokens": 3, "cost_usd": 0.25}
    summary = {"results": [{"subagent_trajectory_ref": [{"trajectory_path": "absent.json"}]}]}
    episode = read(
        trajectory(
            {**USER, "timestamp": "2026-01-01T00:00:00Z"},
            using("ls", "rm", results=results, metrics=metrics, timestamp="2026-01-01T00:00:02.5"),
            {"source": "system", "message": "Summarised.", "observation": summary},
            {**DONE, "reasoning_content": "Hm.", "observation": {"results": [{"content": "Sure?"}]}},
            extra={"success": False, "team": "red"},
        )
    )
    calls = [(one["name"], one["result"], bool(one["error"])) for one in episode["calls"]]
    assert calls == [("ls", "a.png\n[image]", False), ("rm", "Not allowed.", True)]
    figures = [(one["input_tokens"], one["cost"], one["time"], one["model"]) for one in episode["steps"]]
    assert figures == [(7, 0.25, 2.5, "big"), (None, None, None, "big")]
    assert episode["messages"][-2]["reasoning_content"] == "Hm."
    assert episode["messages"][-1] == {"role": "user", "content": "Sure?"}
    assert (episode["started"], episode["seconds"], episode["success"]) == (1767225600, 2.5, False)
    assert episode["row"] == {"agent": "coder", "team": "red"}


@pytest.mark.parametrize("version", ["ATIF-v1.0", "ATIF-v1.8", "1.4", None])
def test_every_first_version_is_read(version):
    assert read(trajectory(USER, DONE, schema_version=version))["outcome"] == "unjudged"


def test_expected_calls_can_be_added_to_a_trajectory():
    extra = {"headway": {"expected_calls": [{"name": "cat"}]}}
    assert read(trajectory(USER, using("ls"), extra=extra))["cause"] == "missing_call"


def test_a_job_gives_each_trial_with_its_result():
    def trial(name, task, reward=None, **fields):
        marked = reward is not None and {"rewards": {"reward": reward}}
        result = {"task_name": task, "trial_name": name, "verifier_result": marked or None, **fields}
        save(f"jobs/monday/{name}/result.json", result)

    for name in ("config.json", "result.json", "a/config.json", "a/agent/native.json"):
        save(f"jobs/monday/{name}", {"other": 1})
    for name in ("a/user-agent", "a/artifacts", "b/agent", "d/steps/build/agent"):
        save(f"jobs/monday/{name}/trajectory.json", trajectory(USER, DONE))
    first = trajectory(USER, using("ls"), continued_trajectory_ref="trajectory.cont-1.json")
    save("jobs/monday/a/agent/trajectory.json", first)
    save("jobs/monday/a/agent/trajectory.cont-1.json", trajectory(using("ls", is_copied_context=True), DONE))
    trial("a", "sort", 1.0)
    trial("b", "sort", 0.5)
    trial("c", "grep", exception_info={"exception_type": "Timeout", "exception_message": "No start."})
    trial("d", "ship", step_results=[{"step_name": "build", "verifier_result": {"rewards": {"tests": 1}}}])
    for folder in ("jobs", "jobs/monday"):
        assert [(one["case"], one["outcome"], len(one["steps"])) for one in imported(folder)] == [
            ("sort", "solved", 2),
            ("sort", "failed", 1),
            ("grep", "error", 0),
            ("ship/build", "solved", 1),
        ]
    assert_reads_back()
    for part in ("a", "a/agent", "a/agent/trajectory.json"):
        assert [one["scores"] for one in imported(f"jobs/monday/{part}")] == [{"reward": 1}]


def test_other_transcripts_beside_a_trajectory_are_not_dropped():
    for name in ("trajectory.json", "second.json", "inner/trajectory.json"):
        save(f"logs/{name}", trajectory(USER, DONE))
    assert len(imported("logs")) == 3


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (trajectory(), "needs steps"),
        (trajectory(DONE, schema_version="ATIF-v2.0"), "reads ATIF-v1. Upgrade"),
        (trajectory(steps="many"), "steps must be a list"),
        (trajectory(USER, {"source": "robot"}), "Step 2: Its source must be"),
        (trajectory({**DONE, "tool_calls": [{}]}), "Step 1: A tool call has no function_name"),
        (trajectory({**DONE, "observation": {"results": "ok"}}), "results must be a list"),
        (trajectory(DONE, continued_trajectory_ref="one.json"), "no further trajectory"),
        (trajectory(DONE, continued_trajectory_ref="../outside.json"), "no further trajectory"),
    ],
)
def test_a_bad_trajectory_gets_one_line(value, words):
    save("outside.json", trajectory(DONE))
    save("in/one.json", value)
    ran = call("import", "in/one.json")
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert "one.json, line 1" in ran.err
    assert words in ran.err
