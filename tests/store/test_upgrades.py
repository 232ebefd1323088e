"""An earlier format is upgraded only by a write, which keeps a copy of the old file and says so."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import headway
from headway.apps.chat.forgetting import Target, ever_held, forget
from headway.apps.chat.history import History
from headway.apps.chat.home import Home
from headway.store.runs import Store
from support import ROOT, command
from support.calling import call

STORE, COPY = Path(".headway/runs.db"), Path(".headway/runs.format-1.db")
HOME = Path("home/chat/default")


@pytest.fixture(autouse=True)
def format_1():
    shutil.unpack_archive(ROOT / "tests/kept/5244c5d.zip")


def databases():
    return {path: path.read_bytes() for path in Path().rglob("*.db")}


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return [db.execute("PRAGMA user_version").fetchone()[0], *db.iterdump()]


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("delete 99", 2),
        ("delete 1 99", 2),
        ("resume 99", 2),
        ("resume 2", 0),
        ("resume 3", 0),
        ("resume 19", 2),
        ("resume 2 --restart 999", 2),
        ("fork 1 --episode 999 --step 1", 2),
        ("run no-such-task", 2),
        ("run mastermind --agent random --episodes 0", 2),
        ("score 99 --scorer exact", 2),
        ("score 1 --scorer own=missing.py:own", 2),
        ("import missing.jsonl", 2),
        ("improve mastermind -o missing/better.txt", 2),
        ("profile", 0),
        ("profile history", 0),
        ("profile timeline", 0),
        ("profile undo 999", 2),
        ("profile remove no_such_key", 2),
        ("profile forget no_such_key", 2),
        ("chat --no-voice --config missing.toml", 2),
    ],
)
def test_a_command_with_nothing_to_write_changes_no_byte(words, status):
    before = databases()
    assert call(*words.split()).status == status
    assert databases() == before


def test_a_write_that_fails_takes_the_upgrade_back():
    before = databases()
    with Store() as store:
        with pytest.raises(ZeroDivisionError):
            store.add_runs([store.find(1).settings], lambda run: 1 / 0)
        assert store.record(1, 0).past.steps
    assert databases() == before


def test_the_first_write_keeps_the_old_file_and_says_so():
    before = dump(STORE)
    first, second = (command("run", "mastermind", "--agent=random", "--episodes=1") for _ in range(2))
    assert f"The old file is kept as {COPY.resolve()}" in first.err
    assert "Upgraded" not in second.err
    assert dump(COPY) == before
    assert dump(STORE)[0] == 3
    assert COPY.stat().st_mode & 0o777 == 0o600


def test_a_run_that_was_killed_is_upgraded_when_it_goes_on():
    with closing(sqlite3.connect(STORE)) as db, db:
        for table in ("episodes", "steps", "calls", "texts"):
            db.execute(f"DELETE FROM {table} WHERE run = 2 AND episode = 0")
    assert headway.load(2).status != "finished"
    assert call("resume", 2).status == 0
    assert headway.load(2).status == "finished"
    assert COPY.exists()


def test_an_earlier_copy_is_never_overwritten():
    COPY.write_text("Another store's.")
    assert call("delete", 1).status == 0
    assert COPY.read_text() == "Another store's."
    assert dump(".headway/runs.format-1-2.db")[0] == 1


def test_a_store_that_another_upgraded_since_it_was_opened_can_be_written():
    with Store() as late:
        call("delete", 1)
        late.delete(2)
        assert late.runs()[0].id == 3
    assert list(STORE.parent.glob("*.format-*.db")) == [COPY]


def test_delete_names_the_copy_only_for_a_run_that_is_in_it():
    new = headway.run("mastermind", agent="random", episodes=1)
    assert "still in" not in call("delete", new.id).err
    assert f"Run 2 is still in {COPY.resolve()}" in call("delete", 2).err
    assert call("delete", 3, "--json").lines[0]["still_in"] == [str(COPY.resolve())]


def test_setting_what_is_already_so_upgrades_nothing():
    before = databases()
    key, value = next(iter(call("profile", "--json").json.items()))
    assert "There are no changes" in call("profile", "add", key, value).err
    assert databases() == before


def test_a_forget_within_a_chat_leaves_no_copy():
    history = History(Home())
    forget(history, Target(ever_held(history)[:1]))
    assert not list(HOME.glob("*.format-*"))


def test_a_change_to_the_profile_keeps_the_old_history_until_something_is_forgotten(caplog):
    before = dump(HOME / "history.db")
    assert call("profile", "set", "drink", "tea").status == 0
    assert dump(HOME / "history.format-1.db") == before
    assert "history.format-1.db" in caplog.text
    assert call("profile", "forget", "drink").status == 0
    assert not list(HOME.glob("*.format-*"))
    assert caplog.text.count("Removed") == 2
