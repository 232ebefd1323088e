"""An old store is read through a migrated copy, and upgraded by the first command that writes."""

import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock

import headway
from headway.store import migration, runs
from headway.store.runs import Store
from support import ROOT, command
from support.calling import call
from support.killing import killed_at_each_write

STORE, COPY = Path(".headway/runs.db"), Path(".headway/runs.format-1.db")
DELETE = [sys.executable, "-m", "headway", "delete", "2"]


@pytest.fixture(autouse=True)
def released():
    shutil.unpack_archive(ROOT / "tests/kept/5244c5d.zip")


def shape(path):
    with closing(sqlite3.connect(path)) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master")]
        query = "SELECT name, type, `notnull`, pk FROM pragma_table_info(?)"
        tables = {name: db.execute(query, (name,)).fetchall() for name in names}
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


def test_a_killed_upgrade_leaves_one_format_or_the_other():
    with closing(sqlite3.connect(STORE)) as db, db:  # More runs would only repeat the same statements.
        db.execute("DELETE FROM episodes WHERE run > 3 OR episode > 0")
    before, deleted = call("export", 1).out, call("export", 2).out
    copies = killed_at_each_write("delete", 2, 3)
    versions = [shape(copy / STORE)[0] for copy in copies]
    assert versions.count(1) >= 10
    assert versions.count(3) >= 1
    for copy, version in zip(copies, versions, strict=True):
        assert version == 3 or shape(copy / STORE) == shape(STORE)
        assert call("delete", 2, "--db", copy / STORE).status == (0 if version == 1 else 2)
        assert call("export", 2, "--db", copy / COPY).out == deleted
        assert not list(copy.rglob("*.partial"))
        assert call("export", 1, "--db", copy / STORE).out == before


def test_it_is_not_upgraded_under_a_run_that_is_going():
    with FileLock(f"{STORE}-locks/1"):
        ran = call("run", "mastermind", "--agent=random")
    assert (ran.status, "playing run 1" in ran.err, shape(STORE)[0]) == (2, True, 1)


def format_2():
    shutil.rmtree(".headway")
    shutil.unpack_archive(ROOT / "tests/kept/112f4b6.zip")


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return [db.execute("PRAGMA user_version").fetchone()[0], *db.iterdump()]


def test_format_2_becomes_what_a_new_store_is():
    format_2()
    for db in (STORE, "new.db"):
        headway.run("mastermind", agent="random", episodes=1, db=db)
    assert shape(STORE) == shape("new.db")


def test_every_old_chat_call_gets_its_link():
    format_2()
    with Store() as store:
        pasts = [
            store.record(row.id, number).past
            for row in store.runs()
            for number, _, _ in store.tallies(row.id)
        ]
    calls = [entry for past in pasts for entry in past.entries.values() if not entry.kind]
    assert all(entry.link for entry in calls if entry.request.is_generation)
    assert any(entry.link.conversation > 1 for entry in calls if entry.link)


def test_the_copy_is_made_once_until_the_file_changes(monkeypatch):
    made = []
    monkeypatch.setattr(runs, "migrate", lambda db: made.append(migration.migrate(db)))
    for run in (1, 2, 3):
        headway.load(run)
    assert len(made) == 1
    with closing(sqlite3.connect(STORE)) as db, db:
        db.execute("UPDATE runs SET settings = json_set(settings, '$.name', 'renamed') WHERE id = 1")
    assert headway.load(1).name == "renamed"


def test_the_copy_is_no_file_that_could_be_left(tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    before = set(STORE.parent.iterdir())
    program = "import headway, os; headway.load(1); os._exit(0)"
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"TMPDIR": str(temporary)}, check=True)
    assert not list(temporary.iterdir())
    assert set(STORE.parent.iterdir()) == before


def test_it_is_read_in_a_folder_that_cannot_be_written(monkeypatch):
    before = call("export", 1).out
    shutil.copytree(".headway", "locked")
    monkeypatch.setattr(os, "access", lambda *_: False)  # The superuser may write anywhere.
    Path("locked/runs.db").chmod(0o400)
    Path("locked").chmod(0o500)
    try:
        assert call("export", 1, "--db=locked/runs.db").out == before
        assert call("report", 1, "--db=locked/runs.db").status == 0
    finally:
        Path("locked").chmod(0o700)


def test_an_earlier_headway_that_has_it_open_can_no_longer_write():
    with closing(sqlite3.connect(STORE)) as earlier:
        earlier.execute("SELECT settings FROM runs").fetchall()
        assert call("delete", 1).status == 0
        with pytest.raises(sqlite3.OperationalError, match="settings"):
            earlier.execute("INSERT INTO runs (batch, created, settings) VALUES (1, 1, '{}')")


def test_a_key_in_clear_stays_and_its_owner_is_told(caplog):
    key = "sk-a1b2c3d4e5f6a7b8c9d0e1f2"
    with closing(sqlite3.connect(STORE)) as db, db:
        db.execute(
            "UPDATE runs SET settings = json_set(settings, '$.task_settings.api_key', ?) WHERE id = 2", [key]
        )
    assert key not in call("report", 2, "--json").out
    call("delete", 1)
    assert "hold a key in clear: 2." in caplog.text
    with Store() as store:
        assert store.find(2).config_to_play().task_settings["api_key"] == key


def test_a_secret_in_old_notes_stays_in_the_store_and_out_of_exports(monkeypatch):
    secret = "a1b2c3d4e5f6-of-the-shop"
    notes = {"mine": secret, "mark": "A note with a detail's name.", "warning": "A detail."}
    with closing(sqlite3.connect(STORE)) as db, db:
        db.execute("INSERT INTO texts VALUES (2, 0, 9999, ?)", [json.dumps(notes)])
        db.execute("UPDATE steps SET notes = 9999 WHERE run = 2 AND episode = 0 AND number = 1")
    monkeypatch.setenv("SHOP_API_KEY", secret)
    call("delete", 1)
    assert secret not in call("export", 2).out
    monkeypatch.delenv("SHOP_API_KEY")
    assert command("export", 2).lines[0]["notes"] == notes


def test_a_damaged_episode_does_not_keep_the_others_from_being_read():
    format_2()
    before = call("export", 2).out
    with closing(sqlite3.connect(STORE)) as db, db:
        db.execute("UPDATE texts SET body = x'ffff' WHERE run = 1")
    assert call("export", 2).out == before
    assert "Restore it from a copy" in call("export", 1).err


@pytest.mark.parametrize("most_bytes", [40_000, 100_000, 200_000])
def test_a_full_disk_leaves_the_old_store(most_bytes):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    format_2()
    before = dump(STORE)
    ended = subprocess.run(DELETE, preexec_fn=limit_files, capture_output=True, text=True)
    assert "Free some space" in ended.stderr
    assert dump(STORE) == before
    assert not list(STORE.parent.glob("*.partial"))


@pytest.mark.slow
def test_kills_at_seeded_moments_leave_the_old_store_or_the_new():
    def delete_in_a_copy(name):
        folder = shutil.copytree(".headway", f"{name}/.headway")
        process = subprocess.Popen(DELETE, cwd=name, stderr=subprocess.DEVNULL)
        while process.poll() is None and not Path(folder, "runs.db-wal").exists():
            time.sleep(0.001)
        return process, time.monotonic()

    format_2()
    process, opened = delete_in_a_copy("whole")
    assert process.wait() == 0
    seconds, old, new = time.monotonic() - opened, dump(STORE), dump("whole" / STORE)
    moments, left_old = random.Random(0), 0
    for attempt in map(str, range(30)):
        process, _ = delete_in_a_copy(attempt)
        time.sleep(moments.uniform(0, seconds))
        process.kill()
        process.wait()
        if dump(attempt / STORE) == old:
            left_old += 1
            assert call("delete", 2, "--db", attempt / STORE).status == 0
        assert dump(attempt / STORE) == new
        assert dump(attempt / STORE.with_name("runs.format-2.db")) == old
    assert left_old
