"""Files that are edited during a run, and names that a user's code shares with Headway's."""

import json
import sqlite3
import sys
from pathlib import Path

import numpy
import pytest

import headway
from support import ROOT, column, responses_to
from support.calling import call, write_lines
from support.parts import Echo


@pytest.mark.parametrize("edit", [Path.unlink, lambda path: path.write_text("question,answer\nOther?,7\n")])
def test_cases_that_are_edited_in_mid_run_change_no_mark(edit):
    cases = Path("cases.csv")
    cases.write_text("question,answer\nOne?,1\nTwo?,2\nThree?,3\n")

    def agent(observation, context):
        if not context.episode:
            edit(cases)
        return str(context.episode + 1)

    run = headway.run("qa", settings={"data": cases}, agent=agent, concurrency=1)
    assert run.outcomes["solved"] == 3


def test_a_level_that_is_deleted_in_mid_run_is_still_played():
    level = Path("level.toml")
    level.write_text(next((ROOT / "src/headway/tasks/world").rglob("*.toml")).read_text())

    def agent(observation):
        level.unlink(missing_ok=True)
        return "wait"

    run = headway.run(
        "world", settings={"level": "level.toml"}, agent=agent, episodes=3, concurrency=1, max_steps=1
    )
    assert run.outcomes["out_of_steps"] == 3


@pytest.mark.parametrize("importer", ["task", "agent", "score"])
def test_a_tool_file_that_another_file_imports_is_loaded_once(importer, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    name = f"stock_of_{importer}"
    Path(f"{name}.py").write_text(
        "open('loads', 'a').write('x')\nSOLD = []\ndef sell(item: str):\n    SOLD.append(item)\n"
    )
    Path("shop.py").write_text(
        f"import headway\n{f'import {name}' if importer == 'task' else ''}\n"
        "class Shop:\n"
        "    def reset(self, seed): return 'Sell.'\n"
        f"    def step(self, action):\n        import {name}\n"
        f"        return headway.Feedback('.', solved={name}.SOLD == ['tea'], done=True)\n"
        "def agent(observation):\n"
        f"    {f'import {name}' if importer == 'agent' else 'pass'}\n"
        "    return 'SELL tea' if observation.step == 1 else 'done'\n"
    )
    run = headway.run("shop.py:Shop", agent="shop.py:agent", tools=[f"{name}.py:sell"], episodes=1)
    assert (run.success.mean, Path("loads").read_text()) == (1, "x")


def test_a_pattern_cannot_freeze_a_run():
    patterns = [r"^(\w+\s?)+$", "^(a|aa)+$", "a!$"]
    write_lines("cases.jsonl", [{"question": "Say it.", "pattern": pattern} for pattern in patterns])
    run = headway.run("qa", settings={"data": "cases.jsonl"}, agent=lambda _: "a" * 60 + "!")
    assert (column(run, "outcome"), run.errors) == (["failed", "solved"], 1)
    assert "^(a|aa)+$ took more than 1 s" in run.problems[0]


def test_nor_can_the_form_of_an_action():
    assert not headway.Form(r"(\w+\s?)+").fits("a" * 60 + "!")


OWN_MEMBERS = {
    "models": [["Corolla", "Golf"], {"small": object()}, 3, [object()], numpy.zeros(3), "many"],
    "board": [numpy.zeros((3, 3)), {(0, 0): "x"}, object(), lambda self, row, column: None],
    "episodes": [["Pilot", "Finale"]],
    "actors": [{1: "Bogart"}, 4, numpy.zeros(2)],
    "version": [object(), (1, 2)],
    "notices": [7, [{"text": "Wet paint"}]],
    "observe": [lambda self, thing: thing],
    "close": [lambda self, door: door, 10.5],
    "is_done": [True, lambda self: False],
    "check_tools": [["hammer"]],
}


@pytest.mark.parametrize(("name", "value"), [(name, one) for name, own in OWN_MEMBERS.items() for one in own])
def test_a_member_that_means_something_else_is_left_alone(name, value, caplog):
    task = type("Own", (Echo,), {name: value})
    run = headway.run(task, agent="planner", model=headway.ScriptedModel(lambda _: "1. win"), max_steps=2)
    assert (run.outcomes["solved"], caplog.text) == (10, "")
    assert headway.resume(task=task).status == "finished"


def test_an_agents_own_sources_are_no_tools():
    class Reader:
        sources = ("a.pdf", "b.pdf")

        def act(self, observation):
            return "win"

    assert headway.run(Echo, agent=Reader).success.mean == 1


@pytest.mark.parametrize("value", [3, "text", ["a"], {"a": 1}, [{"a": 1}]], ids=repr)
def test_a_note_may_have_any_name(value):
    names = "level world plan board tools refused observed trimmed mark warning pick week judge".split()  # noqa: SIM905
    Path("noting.py").write_text(
        "def agent(observation, context):\n"
        f"    for name in {names}:\n        context.note(name, {value!r})\n"
        "    return '1234' if observation.step < 4 else '5918'\n"
    )
    own = ["--agent=noting.py:agent"]
    game = ["run", "mastermind", "--set=secret=5918", "--episodes=1", *own]
    for words in (
        [*game, "--watch"],
        [*game, "--verbose"],
        ["export", "--format=chat"],
        ["review"],
        [*game, "--max-steps=3"],
        ["report"],
        ["export", "-o", "run.html"],
        ["ask", "Why?", *own, "--log=log.txt"],
    ):
        ran = call(*words)
        assert ran.status == 0, (words, ran.err)
    assert Path("log.txt").read_text() == "Why?\nSTOP 1234\n"


def test_a_driver_lets_its_task_ask_a_model_on_a_server(server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "none")

    class Asking(Echo):
        blocking = True

        def step(self, action, context):
            return headway.Feedback(context.ask(action).text + context.ask(action, model="azure/second").text)

    monkeypatch.setenv("HEADWAY_MODEL", "azure/first")
    Asking.models = [None]
    server.script("Yes.", "No.")
    with headway.Driver(Asking) as driver:
        driver.reset()
        assert driver.step("Was it day?").text == "Yes.No."
    assert driver.result().calls == 2


def test_a_stored_setting_that_the_task_no_longer_has_is_named():
    source = "from support.parts import Echo\nclass Task(Echo):\n    def __init__(self, {}): pass\n"
    for number, now in enumerate(["", "other=1"]):
        Path(f"old{number}.py").write_text(source.format("size=3"))
        Path(f"new{number}.py").write_text(source.format(now))
        headway.run(f"old{number}.py:Task", agent="support.parts:agreeing", episodes=1, max_steps=1)
        for name in ("resume", "replay"):
            ran = call(name, f"--task=new{number}.py:Task")
            assert (ran.status, "The run was made with size=3" in ran.err) == (2, True), ran.err


def test_a_stored_option_that_this_version_does_not_know_is_named():
    run = headway.run(Echo, agent="support.parts:agreeing", episodes=1, max_steps=1)
    with sqlite3.connect(run.db) as db:
        db.execute("UPDATE runs SET config = ?", [json.dumps({**run.settings, "sandbox_kind": "x"})])
    db.close()
    ran = call("resume")
    assert (ran.status, "sandbox_kind" in ran.err, "Upgrade" in ran.err) == (2, True, True)


def test_functions_may_return_bytes():
    def read(kind: str):
        return {"text": b"caf\xc3\xa9", "image": b"\x89PNG\0\xff", "inside": {"data": b"\xff\0"}}[kind]

    assert responses_to([read], "READ text", "READ image", "READ inside") == [
        "café",
        "(6 bytes that are not text)",
        '{"data":"(2 bytes that are not text)"}',
    ]
    run = headway.run(Echo, agent=lambda _: b"win", episodes=1)
    assert "An action is a string" in run.problems[0]
