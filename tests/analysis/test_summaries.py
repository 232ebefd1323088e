"""Each scored episode has a summary, which reports read in place of its steps."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import headway
from headway.analysis import summaries
from headway.analysis.overview import overview
from headway.store.runs import Store
from support import saying
from support.calling import call


def stored():
    with closing(sqlite3.connect(".headway/runs.db")) as db:
        return db.execute("SELECT run, episode, version, body FROM summaries ORDER BY 1, 2").fetchall()


def drop_all():
    with closing(sqlite3.connect(".headway/runs.db")) as db, db:
        db.execute("DELETE FROM summaries")


def ask_sums():
    Path("cases.jsonl").write_text(
        '{"question": "1 + 1?", "answer": "2"}\n{"question": "2 + 2?", "answer": "4"}'
    )
    return headway.run("qa", settings={"data": "cases.jsonl"}, model=saying("Answer: 2"))


def import_a_failure():
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "No."}]
    Path("log.jsonl").write_text(json.dumps({"messages": messages, "success": False}))
    call("import", "log.jsonl")


@pytest.mark.parametrize(
    "make",
    [
        lambda: headway.run("mastermind", model=saying(*["1234"] * 60), episodes=3, max_steps=5),
        lambda: headway.run("sudoku", agent="random", episodes=2, max_steps=20),
        lambda: headway.run("world", agent="random", episodes=2, max_steps=20),
        lambda: headway.run("support", agent="solver", episodes=3),
        lambda: headway.run("wordle", agent=lambda observation: 1 / 0, episodes=1),
        ask_sums,
        import_a_failure,
    ],
)
def test_a_summary_that_is_rebuilt_is_the_one_that_the_run_wrote(make):
    make()
    written = stored()
    assert {version for _, _, version, _ in written} == {summaries.VERSION}
    drop_all()
    call("report")
    assert stored() == written


def test_a_report_reads_only_the_example_of_each_cause(monkeypatch):
    run = headway.run("mastermind", agent="random", episodes=700, max_steps=2)
    with Store() as store:
        read, record = [], store.record
        monkeypatch.setattr(store, "record", lambda *key, **how: read.append(key[1]) or record(*key, **how))
        seen = overview(store, store.find(1), run.summary())
    assert read == [group["example"]["episode"] for group in seen["diagnosis"]]
    assert sum(row["episodes"] for row in seen["map"]) == 700


def test_a_scorer_that_decides_success_writes_the_summary_again():
    ask_sums()
    headway.score(scorers={"success": lambda episode: False})
    written = stored()
    assert call("report", "--json").json["diagnosis"][0]["episodes"] == 2
    drop_all()
    call("report")
    assert stored() == written


def test_an_episode_that_starts_again_gets_a_new_summary():
    headway.run("mastermind", model=saying(*["1234"] * 60), episodes=1, max_steps=5)
    assert call("report", "--json").json["diagnosis"][0]["cause"] == "looped"
    headway.resume(restart=[0], model=saying("1111", "2222", "3333", "4444", "6666"))
    assert call("report", "--json").json["diagnosis"][0]["cause"] != "looped"


def test_summaries_of_another_version_are_rebuilt(monkeypatch):
    ask_sums()
    monkeypatch.setattr(summaries, "VERSION", 99)
    call("report")
    assert [version for _, _, version, _ in stored()] == [99, 99]


def test_what_was_rebuilt_is_not_kept_over_a_later_write():
    ask_sums()
    drop_all()
    with Store() as store:
        for number, _, _ in summaries.summaries(store, store.find(1)):
            if number == 0:
                headway.score(scorers={"success": lambda episode: False})
    assert call("report", "--json").json["diagnosis"][0]["episodes"] == 2
