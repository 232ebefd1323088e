"""A store of the release is read as it is, and upgraded by the first command that writes."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock

import headway
from support import ROOT
from support.calling import call
from support.killing import killed_at_each_write

STORE, COPY = Path(".headway/runs.db"), Path(".headway/runs.format-1.db")


@pytest.fixture(autouse=True)
def released():
    shutil.unpack_archive(ROOT / "tests/kept/5244c5d.zip")


def shape(path):
    with closing(sqlite3.connect(path)) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        tables = {name: db.execute(f"PRAGMA table_info({name})").fetchall() for name in names}
        return db.execute("PRAGMA user_version").fetchone()[0], tables


def exports(db):
    return [call("export", run, "--db", db, "--format=episodes").out for run in range(1, 21)]


def test_reading_changes_no_byte_and_an_upgrade_changes_no_episode():
    stored, before = STORE.read_bytes(), exports(STORE)
    assert [call(*words).status for words in (["runs"], ["report", 1], ["replay", 1])] == [0, 0, 0]
    assert (STORE.read_bytes() == stored, shape(STORE)[0]) == (True, 1)
    for db in (STORE, "new.db"):
        headway.run("mastermind", agent="random", episodes=1, db=db)
    assert shape(STORE) == shape("new.db")
    assert exports(STORE) == before


def test_its_tool_calls_are_found_with_their_arguments():
    run = next(line for line in call("runs", "--json").lines if line["task"] == "question")
    (episode,) = call("export", run["run"], "--format=episodes").lines
    (made,) = episode["calls"]
    assert (made["name"], made["error"], len(made["arguments"]), run["tool_calls"]) == ("stock", None, 1, 1)
    assert made["result"] == next(headway.load(run["run"]).rows())["observation"].removeprefix("RESPONSE ")
    assert (episode["seconds"], run["seconds"]["episodes"]["median"]) == (None, None)


def test_a_killed_upgrade_leaves_one_format_or_the_other(monkeypatch):
    before, deleted = call("export", 1).out, call("export", 2).out
    copies = killed_at_each_write("delete", 2, 3)
    versions = [shape(copy / STORE)[0] for copy in copies]
    assert versions.count(1) >= 10
    assert versions.count(2) >= 1
    for copy, version in zip(copies, versions, strict=True):
        assert version == 2 or shape(copy / STORE) == shape(STORE)
        assert call("delete", 2, "--db", copy / STORE).status == (0 if version == 1 else 2)
        assert call("export", 2, "--db", copy / COPY).out == deleted
        assert not list(copy.rglob("*.partial"))
        assert call("export", 1, "--db", copy / STORE).out == before


def test_it_is_not_upgraded_under_a_run_that_is_going():
    with FileLock(f"{STORE}-locks/1"):
        ran = call("run", "mastermind", "--agent=random")
    assert (ran.status, "playing run 1" in ran.err, shape(STORE)[0]) == (2, True, 1)
