"""What is unfinished, unjudged or not measured never looks final."""

import re
from pathlib import Path

import pytest

import headway
from headway.analysis.searches import read_search, verdict_of
from headway.runner.improve.examples import ExampleSearch
from headway.store.runs import Store
from support import start
from support.calling import call, write_lines
from support.server import error

KILLER = """
import os, time

def judge(episode):
    if episode.number == 3:
        time.sleep(0.3)
        os._exit(9)
    return False

def strict(episode):
    return False
"""
HELLO = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]


def answer(right, cases=8):
    write_lines("cases.jsonl", [{"question": str(number), "answer": "yes"} for number in range(cases)])

    def agent(observation, context):
        return "yes" if context.episode < right else "no"

    return headway.run("qa", settings={"data": "cases.jsonl"}, agent=agent)


def test_a_killed_score_looks_unfinished_everywhere():
    answer(8), answer(8)
    Path("scorers.py").write_text(KILLER)
    killed = start("score", 1, "--scorer=success=scorers.py:judge", "--concurrency=1")
    killed.communicate()
    assert killed.returncode == 9
    assert headway.load(1).status == "stopped"
    reported = call("report", 1, "-o", "report.md", "-o", "report.xml")
    assert "scoring unfinished" in reported.out
    assert "headway score 1" in reported.err
    assert "not final" in Path("report.md").read_text()
    assert 'type="unfinished"' in Path("report.xml").read_text()
    assert "not final" in call("export", 1).err
    compared = call("compare", 1, 2, "--max-lost=0")
    assert "scoring unfinished" in compared.out
    assert compared.status == 1
    call("score", 1, "--scorer=success=scorers.py:strict")
    assert headway.load(1).status == "finished"


def test_a_resume_that_retries_crashes_is_running():
    statuses = []

    def agent(observation):
        statuses.append(headway.load().status)
        raise KeyError("lost")

    assert headway.run("mastermind", agent=agent, episodes=1).status == "finished"
    assert headway.resume(agent=agent).status == "finished"
    assert statuses == ["running", "running"]


def test_unjudged_episodes_are_not_scored():
    write_lines("chats.jsonl", [{"messages": HELLO}] * 40)
    call("import", "chats.jsonl")
    summary = call("report", "--json").json
    assert summary["scored"] == 0
    assert summary["unjudged"] == 40
    assert re.search(r"0/40 .*40 unjudged", call("runs").out)
    assert "40 unjudged" in call("report").out
    assert "0 of 40 scored" in headway.load()._repr_html_()
    assert call("report", "--fail-under=0").status == 1


@pytest.mark.parametrize("right", [0, 4, 8])
def test_progress_is_not_shown_where_it_is_not_measured(right):
    run = answer(right)
    summary = call("report", "--json").json
    assert summary["progress"]["mean"] is None
    assert all(cause["steps_after_last_gain"] is None for cause in summary["diagnosis"])
    assert run.progress_curve() == []
    texts = [call("report", "--by=id", "-o", "report.md", "--plot=plot.svg").out, run._repr_html_()]
    texts += [Path("report.md").read_text(), Path("plot.svg").read_text(), call("compare", 1, 1).out]
    assert not re.search("progress|last gain", "".join(texts), re.IGNORECASE)
    gated = call("report", "--fail-under=progress=0.5")
    assert "the gate is on success" in gated.err
    assert gated.status == (right < 4)


def search_now():
    with Store() as store:
        return read_search(store, store.find(1).settings["search"]["id"])


def improve(server):
    write_lines("cases.jsonl", [{"question": str(number), "answer": "yes"} for number in range(30)])
    words = "--set=data=cases.jsonl", "--candidates=1", "--out=better.txt", "--retries=0"
    return call("improve", "qa", *words, *server.flags())


def test_a_search_has_no_verdict_while_it_runs_or_after_it_stops_between_runs(server, monkeypatch):
    verdicts = []

    def interrupted(_):
        verdicts.append(verdict_of(search_now())[0])
        raise KeyboardInterrupt

    server.respond = lambda asked: "ACTION: yes"
    with monkeypatch.context() as patch:
        patch.setattr(ExampleSearch, "run", interrupted)
        assert improve(server).status == 130
    verdicts.append(verdict_of(search_now())[0])
    assert improve(server).status == 0
    verdicts.append(verdict_of(search_now())[0])
    assert verdicts == ["running", "stopped", "no_candidate"]


def test_an_outage_gives_a_prompt_no_score(server):
    server.respond = lambda asked: error(503)
    assert improve(server).status == 1
    assert headway.load(1).errors > 0
    assert search_now().candidates[0].score is None
    assert search_now().status == "stopped"
