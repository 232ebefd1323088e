"""Programs, cases, imports, sandboxes, pictures, searches, worlds, pools and chats of a release open whole.

Only public commands are used, so that these tests outlive a change of the store. Their answers are compared
with those that the release itself gave.
"""

import json
import shutil
import zipfile
from functools import partial
from pathlib import Path

import pytest

from kept import work
from kept.changed import (
    RESUMED_DIFFERENTLY,
    RULES_CHANGED,
    assert_a_resume_keeps_what_had_ended,
    assert_no_message_is_lost,
    assert_says_that_the_rules_changed,
)
from kept.figures import as_shown_today, assert_figures_are_as_kept, lasting
from support import chats, command
from support.calling import call
from support.league import Site, event
from support.needs import need_program

ANSWERS = {
    file: json.loads(zipfile.Path(file, "work.json").read_text())
    for file in sorted(Path(__file__).parent.glob("*.zip"))
    if zipfile.Path(file, "work.json").exists()
}


def every_run(answers):
    searched = {f"search-{run['run']}": run for run in answers["search"]["runs"]}
    chatted = {f"chat-{run['run']}": run for run in answers["chat"]["runs"]}
    return answers["runs"] | searched | chatted | answers["pools"]


def for_each_run(chosen=lambda name, run: True):
    return pytest.mark.parametrize(
        ("answers", "name", "run"),
        [
            pytest.param(file, name, run | {"id": f"{file.stem}-{name}"}, id=f"{file.stem}-{name}")
            for file, answers in ANSWERS.items()
            for name, run in every_run(answers).items()
            if chosen(name, run)
        ],
        indirect=["answers"],
    )


@pytest.fixture(params=ANSWERS, ids=lambda file: file.stem)
def answers(request, monkeypatch, tmp_path):
    """Unpack a release's files, and give what it said of them."""
    shutil.unpack_archive(request.param)
    monkeypatch.setenv("HEADWAY_CACHE", str(tmp_path / "cache"))
    return ANSWERS[request.param]


def cut_to(old, new):
    """Leave out the fields that a later version has added, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: cut_to(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def untimed(value):
    """Leave out the clock's readings, which differ for what is played again."""
    if isinstance(value, dict):
        times = ("started", "seconds", "time", "model_started", "model_seconds")
        return {name: untimed(inner) for name, inner in value.items() if name not in times}
    return list(map(untimed, value)) if isinstance(value, list) else value


def assert_is_as_kept(run):
    where = run["run"], "--db", run["db"]
    summary = call("report", *where, "--json").json
    assert lasting(cut_to(run["summary"], summary)) == lasting(run["summary"])
    assert_figures_are_as_kept(run["summary"], summary)
    steps, episodes = call("export", *where).lines, call("export", *where, "--format=episodes").lines
    assert cut_to(run["steps"], steps) == as_shown_today(run["steps"], steps, summary)
    for kept, episode in zip(run["episodes"], episodes, strict=True):
        expected = kept | {"steps": as_shown_today(kept["steps"], episode["steps"], summary)}
        if str(summary["agent"]).startswith("exec:"):
            assert_no_message_is_lost(expected.pop("messages"), episode["messages"])
        assert cut_to(expected, episode) == expected


def assert_replays(run):
    replayed = command("replay", run["run"], "--db", run["db"], "--rerun-program")
    if run["id"] in RULES_CHANGED:
        assert_says_that_the_rules_changed(replayed)
    else:
        assert replayed.status == 0, replayed.out + replayed.err


@for_each_run()
def test_a_run_reads_as_its_release_read_it(answers, name, run):
    assert run["steps"]
    assert_is_as_kept(run)


@for_each_run()
def test_a_run_exports_in_the_other_formats(answers, name, run):
    for kind in ("csv", "html", "otlp"):
        exported = call("export", run["run"], "--db", run["db"], "--format", kind, "--out", kind)
        assert exported.status == 0, exported.err
        assert Path(kind).stat().st_size > 0
    assert call("export", run["run"], "--db", run["db"], "--format=atif", "--out=atif/").status == 0
    assert list(Path("atif").iterdir())


def test_a_store_is_whole_after_a_write_has_upgraded_it(answers):
    assert call("run", "mastermind", "--agent=solver", "--episodes=1").status == 0
    for run in answers["runs"].values():
        assert_is_as_kept(run)


@pytest.mark.parametrize("is_upgraded", [False, pytest.param(True, marks=pytest.mark.slow)])
@for_each_run(lambda name, run: not name.startswith(("import", "chat")))
def test_a_run_replays(answers, name, run, is_upgraded):
    if name.startswith("sandbox"):
        need_program("bwrap")
    if is_upgraded:
        assert call("run", "mastermind", "--agent=solver", "--episodes=1", "--db", run["db"]).status == 0
    assert_replays(run)


@for_each_run(lambda name, run: "resumed" in run)
def test_a_stopped_run_ends_as_its_release_would_end_it(answers, name, run, server):
    if name.startswith("sandbox"):
        need_program("bwrap")
    server.respond = work.respond
    resume = partial(command, "resume", run["run"], "--base-url", server.url, "--rerun-program")
    if run["id"] in RULES_CHANGED | RESUMED_DIFFERENTLY:
        assert_a_resume_keeps_what_had_ended(run["run"], resume)
        return
    resumed = resume()
    assert resumed.status == 0, resumed.err
    assert [body["messages"] for body in server.bodies] == run["requests"]
    assert_is_as_kept(untimed(run["resumed"]))
    assert_replays(run)


@for_each_run(lambda name, run: "imported" in run)
def test_an_export_of_episodes_imports_again(answers, name, run):
    again = run["imported"]
    number = call("import", f"{name}.episodes.jsonl", "--db", again["db"], "--json").json["run"]
    assert_is_as_kept(again | {"run": number, "steps": [step | {"run": number} for step in again["steps"]]})


def test_a_state_is_rebuilt_for_a_new_scorer(answers):
    run = answers["runs"]["state"]
    scores = command("score", run["run"], "--scorer=again=shop.py:money_left", "--json").json["scores"]
    assert scores["again"]["mean"] == run["summary"]["scores"]["left"]["mean"]


def test_a_stopped_search_goes_on_and_pays_for_no_stored_call(answers, server):
    search, server.respond = answers["search"], work.respond
    result = command(*work.SEARCH, "--base-url", server.url, "--db=.headway/search.db").json
    assert cut_to(search["result"], result) == search["result"]
    assert [body["messages"] for body in server.bodies] == search["requests"]
    assert Path("better.txt").read_text() == search["prompt"]


def test_a_pools_week_is_shown_and_scored(answers):
    for pool in answers["pools"].values():
        week = call("pickem", "show", pool["run"], "--db", pool["db"], "--json").json
        assert cut_to(pool["week"], week) == pool["week"]
    with Site() as site:
        played = [event(away, home, scores=("3", "10"), days=3650) for away, home, _ in work.GAMES]
        site.pages["scoreboard"] = {"events": played}
        lines = call("pickem", "score", *site.flags(), "--db", pool["db"], "--json").lines
    points = {line["kind"]: line["points"] for line in lines if "pool" in line}
    assert points == {kind: pool["points"] for kind, pool in answers["pools"].items()}


@pytest.mark.parametrize("kind", ["confidence", "spread"])
def test_a_rerun_of_a_pools_week_keeps_its_file_its_lines_and_the_users_pick(answers, kind):
    def chosen(week):
        return {pick["pick"]: (pick["rank"], pick["own"], pick["line"]) for pick in week["picks"]}

    pool = answers["pools"][kind]
    with Site() as site:
        site.pages["scoreboard"] = {"events": [event(*game) for game in work.GAMES]}
        week = call("pickem", "week", "--pool", kind, *site.flags(), "--db", pool["db"], "--json").json
    assert chosen(week) == chosen(pool["week"])
    assert week["pool"]["chance_to_finish_first"] == pytest.approx(
        pool["week"]["pool"]["chance_to_finish_first"], abs=0.01
    )


def test_a_chats_home_has_its_facts_and_goes_on(answers, server):
    profile = answers["chat"]["profile"]
    for action, lines in profile.items():
        assert cut_to(lines, call("profile", action, "--user=mia", "--json").lines) == lines
    server.respond = lambda asked: chats.scripted(asked.body["messages"][-1]["content"])
    chat = command("chat", "--user=mia", "--no-voice", *server.flags(), stdin="My city is Hull.\n")
    assert chat.status == 0, chat.err
    assert call("profile", "--user=mia", "--json").json == profile["show"][0] | {"city": "Hull"}
    assert call("profile", "undo", "--user=mia").status == 0
    assert call("profile", "--user=mia", "--json").lines == profile["show"]
