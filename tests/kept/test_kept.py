"""What earlier versions stored opens whole."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from headway.memory.index import Memory
from support import chats
from support.calling import call
from support.league import Site, event

KEPT = sorted(Path(__file__).parent.glob("*.zip"))
WITH_APPS = [file for file in KEPT if file.stem != "runs-only"]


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


@unpacking(WITH_APPS)
def test_picks_are_graded(kept):
    with Site() as site:
        site.pages["scoreboard"] = {"events": [event("BUF", "KC", scores=("3", "10"), days=3650)]}
        assert call("pickem", "score", *site.flags(), "--json").json["correct"] == 1


@unpacking(WITH_APPS)
def test_a_chat_goes_on_with_its_profile_its_history_and_its_recall(kept):
    chats.talk("Where did I sail to?", using=(model := chats.model()))
    assert (chats.profile(), "Tromsø" in chats.prompts(model)[-1]) == ({"age": 65}, True)
    assert (call("profile", "undo").status, chats.profile()) == (0, {"age": 64})


@unpacking(WITH_APPS)
def test_a_memory_is_searched(kept):
    async def search():
        async with Memory("memory.db") as memory:
            return await memory.search(["notes"], "doors", 5)

    assert [hit.text for hit in asyncio.run(search())] == ["The door is open."]
