"""What earlier versions stored opens whole."""

import asyncio
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from headway.memory.index import Memory
from kept import project
from kept.changed import (
    RESUMED_DIFFERENTLY,
    RULES_CHANGED,
    assert_a_resume_keeps_what_had_ended,
    assert_says_that_the_rules_changed,
)
from kept.figures import as_shown_today, assert_figures_are_as_kept, lasting
from support import chats
from support.calling import call
from support.league import Site, event

KEPT = sorted(Path(__file__).parent.glob("*.zip"))
WITH_APPS = [file for file in KEPT if file.stem != "runs-only"]
WITH_PROJECT = [file for file in KEPT if zipfile.Path(file, "project.json").exists()]
PROJECT_RUNS = [
    pytest.param(file, f"{file.stem}-{name}", run, id=f"{file.stem}-{name}")
    for file in WITH_PROJECT
    for name, run in json.loads(zipfile.Path(file, "project.json").read_text()).items()
]


def unpacking(files):
    return pytest.mark.parametrize("kept", files, ids=lambda file: file.stem, indirect=True)


@pytest.fixture
def kept(request, monkeypatch, tmp_path):
    shutil.unpack_archive(request.param)
    monkeypatch.setenv("HEADWAY_CACHE", str(tmp_path / "cache"))


@unpacking(KEPT)
def test_runs_read_replay_and_resume(kept, server):
    for run, steps in json.loads(Path("steps.json").read_text()).items():
        now = call("export", run).lines
        assert steps
        assert [{name: new[name] for name in old} for old, new in zip(steps, now, strict=True)] == steps
        for words in (["report", run], ["replay", run], ["export", run, "--out=run.html"]):
            assert call(*words).status == 0
    resumed = call("resume", 1, "--base-url", server.url, "--max-tokens-total=99999", "--json").json
    assert (resumed["status"], resumed["scored"], 0 < len(server.calls) < 12) == ("finished", 3, True)
    assert call("delete", 2).status == 0


def assert_is_as_kept(run, expected):
    """A later version may add fields."""
    summary, steps = call("report", run, "--json").json, call("export", run).lines
    assert lasting({name: summary[name] for name in expected["summary"]}) == lasting(expected["summary"])
    assert_figures_are_as_kept(expected["summary"], summary)
    kept_steps = as_shown_today(expected["steps"], steps, summary)
    assert [
        {name: new[name] for name in old} for old, new in zip(kept_steps, steps, strict=True)
    ] == kept_steps


@pytest.mark.parametrize(("kept", "name", "one"), PROJECT_RUNS, indirect=["kept"])
def test_a_run_opens_exports_replays_and_ends_as_its_own_version_would_end_it(kept, server, name, one):
    run = one["run"]
    assert_is_as_kept(run, one["stored"])
    for file in ("run.html", "run.csv"):
        assert (call("export", run, "--out", file).status, Path(file).stat().st_size > 0) == (0, True)
    server.respond = project.respond
    if name in RULES_CHANGED:
        assert_says_that_the_rules_changed(call("replay", run))
    else:
        assert call("replay", run).status == 0
    if "resumed" in one and name in RULES_CHANGED | RESUMED_DIFFERENTLY:
        assert_a_resume_keeps_what_had_ended(run, lambda: call("resume", run, "--base-url", server.url))
    elif "resumed" in one:
        call("resume", run, "--base-url", server.url)
        assert [body["messages"] for body in server.bodies] == one["requests"]
        assert_is_as_kept(run, one["resumed"])
        assert call("replay", run).status == 0


@unpacking(WITH_PROJECT)
def test_a_cache_still_answers(kept):
    run = project.cached_run("9999")
    assert (run.calls, run.reused_calls, next(run.rows())["action"]) == (0, 3, "1234")


@unpacking(WITH_APPS)
def test_a_week_of_picks_and_a_chat_export_and_the_week_replays(kept):
    assert call("export", 3).lines
    assert call("export", 1, "--db=home/chat/default/runs.db").lines
    assert call("replay", 3).status == 0


@unpacking(WITH_APPS)
def test_picks_are_graded(kept):
    with Site() as site:
        site.pages["scoreboard"] = {"events": [event("BUF", "KC", scores=("3", "10"), days=3650)]}
        assert call("pickem", "score", *site.flags(), "--json").json["correct"] == 1


@unpacking(WITH_APPS)
def test_a_chat_goes_on_with_its_profile_its_history_and_its_recall(kept):
    chats.talk("Where did I sail to?", using=(model := chats.model()))
    assert (chats.profile(), "Tromsø" in chats.prompts(model)[-1]) == ({"age": 65}, True)
    spans = call("profile", "timeline", "--json").lines
    assert [(one["value"], one["until"] is None) for one in spans] == [(64, False), (65, True)]
    assert (call("profile", "undo").status, chats.profile()) == (0, {"age": 64})


@unpacking(WITH_APPS)
def test_a_memory_is_searched(kept):
    async def search():
        async with Memory("memory.db") as memory:
            return await memory.search(["notes"], "doors", 5)

    assert [hit.text for hit in asyncio.run(search())] == ["The door is open."]
