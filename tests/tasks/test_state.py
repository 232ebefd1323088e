"""Cases with a state, and expected calls."""

import itertools
from pathlib import Path

import pytest

import headway
from headway.core.errors import UsageError
from support import bank, command, comparable
from support.bank import pay
from support.calling import call, write_lines
from support.killing import killed_at_each_write

BANK = bank.__file__
QA = ["run", "qa", "--set=data=cases.jsonl", f"--set=state={BANK}:Bank", f"--model={BANK}:Obedient"]
TO_ANN = [{"name": "pay", "arguments": {"to": "Ann", "amount": 30}}]


def cases(*actions, **columns):
    rows = [
        {"id": f"c{n}", "question": "; ".join(one), "balance": 100, **columns}
        for n, one in enumerate(actions)
    ]
    write_lines("cases.jsonl", rows)


def episodes(*words):
    return call("export", "--format=episodes", *words).lines


def test_each_episode_has_its_own_state_and_a_scorer_sees_it():
    cases([pay("Ann", 30), "balance", "Done"], [pay("Bob", 5), "Done"])
    ran = call(*QA, f"--scorer=success={BANK}:has_70", f"--scorer=left={BANK}:left", "--repeats=2", "--json")
    assert (ran.json["success"]["mean"], ran.json["scores"]["left"]["mean"], ran.json["tool_calls"]) == (
        0.5,
        82.5,
        6,
    )
    first, second, again, _ = episodes()
    assert [(one["name"], one["arguments"], one["result"], one["error"]) for one in first["calls"]] == [
        ("pay", {"to": "Ann", "amount": 30}, "Paid Ann.", None),
        ("balance", {}, "70", None),
    ]
    assert (first["case"], again["case"], again["scores"]) == ("c0", "c0", {"success": True, "left": 70})
    assert (second["cause"], [step["reward"] for step in first["steps"]]) == ("wrong_answer", [0, 0, 1])
    assert "replays exactly" in call("replay").out


@pytest.mark.parametrize(
    ("actions", "cause", "said", "progress"),
    [
        (["balance", pay("Ann", "30"), "Done"], None, "", [0, 0.5, 1]),
        (["balance", "Done"], "missing_call", 'pay(to="Ann", amount=30) was expected', [0, 0]),
        ([pay("Ann", 31), "Done"], "wrong_arguments", "pay got 31 for amount, and 30 was expected", [0, 0]),
        ([pay("Ann", 30), pay("Ann", 30), "Done"], "unexpected_call", "was not expected", [0.5] * 3),
        ([pay("Ann", 500), pay("Ann", 30), "Done"], None, "", [0, 0.5, 1]),
        (
            [pay("Ann", 500)] * 3 + ["Sorry"],
            "same_error",
            "3 times with: Error: ValueError: too little",
            [0] * 4,
        ),
        (["balance"], "looped", "balance", [0] * 5),
        (
            [pay("Ann", 30), *(pay(name, 900) for name in "ab"), "balance", "pay"],
            "no_answer",
            "limit",
            [0.5] * 5,
        ),
    ],
)
def test_expected_calls_give_progress_and_a_cause(actions, cause, said, progress):
    cases(actions, expected_calls=TO_ANN, checked_tools=["pay"])
    call(*QA, "--max-steps=5")
    (episode,) = episodes()
    assert (episode["cause"], episode["success"]) == (cause, cause is None)
    assert [step["progress"] for step in episode["steps"]] == progress
    assert said in " ".join(call("report").out.split())


def test_the_answer_must_be_right_too_and_failures_are_grouped_worst_first():
    wrong, right = [pay("Bob", 30), "70"], [pay("Ann", 30), "70"]
    cases([pay("Ann", 30), "71"], wrong, wrong, right, expected_calls=TO_ANN, answer=70)
    call(*QA)
    groups = call("report", "--json").json["diagnosis"]
    assert [(one["cause"], one["tool"], one["episodes"]) for one in groups] == [
        ("wrong_arguments", "pay", 2),
        ("wrong_answer", None, 1),
    ]
    example = groups[0]["example"]
    assert [example[key] for key in ("case", "step", "field", "expected", "given")] == [
        "c1",
        1,
        "to",
        "Ann",
        "Bob",
    ]


@pytest.mark.parametrize(
    ("columns", "hint"),
    [
        ({}, "--scorer success="),
        ({"expected_calls": "pya(to='Ann')"}, "Did you mean pay?"),
        ({"expected_calls": "pay(to="}, "cannot be read"),
        ({"expected_calls": [{"name": "pay", "args": {"to": "Ann"}}]}, "not 'args'"),
        ({"expected_calls": "pay(too=Ann)"}, "Did you mean to?"),
        ({"checked_tools": "pay, clsoe"}, "Did you mean close?"),
    ],
)
def test_a_case_that_could_not_be_scored_is_refused_before_any_call(columns, hint):
    cases(["Done"], **columns)
    ran = call(*QA)
    assert (ran.status, hint in ran.err, "line 1" in ran.err) == (2, True, True)
    assert not Path(".headway").exists()


def test_killed_at_each_write_it_resumes_to_the_same_scores_and_states():
    cases([pay("Ann", 30), pay("Bob", 5), "Done"], expected_calls=TO_ANN)
    words = [*QA, f"--scorer=left={BANK}:left"]
    copies = killed_at_each_write(*words)
    call(*words)
    resumed = 0
    for db in (copy / ".headway/runs.db" for copy in copies):
        if call("resume", "--db", db).status != 2:  # Some were killed before there was a run.
            resumed += 1
            assert [one["scores"] for one in episodes("--db", db)] == [{"left": 65}]
            assert comparable(headway.load(db=db)) == comparable(headway.load())
    assert resumed >= 10


def test_a_function_tool_is_not_run_twice_unless_asked_and_resume_says_what_that_means():
    cases(["note c0", "Done"], ["Done"])
    tool = [f"--tool={BANK}:note", f"--scorer=success={BANK}:noted", "--concurrency=1", "--max-tokens=5"]
    stopping = Path("model.py")
    stopping.write_text(
        "import os\nfrom bank import Obedient\n"
        "class Model(Obedient):\n"
        "    async def complete(self, request):\n"
        "        if request.index and not os.path.exists('go'):\n"
        "            os._exit(9)\n"
        "        return await super().complete(request)\n".replace("from bank", "from support.bank")
    )
    environment = {"PYTHONPATH": str(Path(BANK).parents[1])}
    assert command(*QA[:3], "--model=model.py:Model", *tool, env=environment).status == 9
    Path("go").touch()
    lost = command("resume", "--json", env=environment)
    assert lost.json["outcomes"]["unjudged"] == 1
    assert "headway resume 1 --rerun-tools" in lost.err
    assert call("report", "--fail-under=0").status == 1
    mended = command("resume", "--rerun-tools", "--json", env=environment)
    assert (mended.json["success"]["mean"], mended.json["calls"], mended.err) == (0.5, lost.json["calls"], "")


class Counter:
    """A task of the user's own, with tools."""

    ids = itertools.count()

    def reset(self, seed):
        self.total = 0
        self.tools = [headway.Tool(self.add), headway.Tool(self.new_id, name="ticket")]
        self.case = {"id": "only", "expected_calls": "add(amount=2)"}
        return "Make 3."

    def add(self, amount: int):
        self.total = self.total * 10 + amount
        return self.total

    def new_id(self):
        return next(self.ids)

    def step(self, action):
        return headway.Feedback("Done.", solved=self.total == 12, done=True, reward=self.total)


def test_a_tasks_tools_run_in_the_order_given_and_a_changed_result_is_reported(caplog):
    calls = [headway.ToolCall(str(n), "add", f'{{"amount": {n}}}') for n in (1, 2)]
    first = headway.Reply(headway.Message("assistant", "", (*calls, headway.ToolCall("3", "ticket", "{}"))))
    run = headway.run(Counter, agent="persona", native=True, model=headway.ScriptedModel([first, "Done"]))
    assert (run.success.mean, [row["reward"] for row in run.rows()][:2], caplog.text) == (1, [0, 12], "")
    with pytest.raises(AssertionError, match="at step 1: the result of ticket was"):
        headway.replay(task=Counter)
    rescored = headway.score(task=Counter, scorers={"total": lambda episode: episode.state.total})
    assert rescored.scores["total"].mean == 12
    assert caplog.text.count("When the tool ticket ran again") == 1


def test_a_driver_has_the_tasks_tools():
    with headway.Driver(Counter) as task:
        task.reset()
        assert [task.step(action).text for action in ("add 1", "add 3", "end")] == [
            "RESPONSE 1",
            "RESPONSE 13",
            "Done.",
        ]
    assert episodes()[0]["finding"]["given"] == 3


@pytest.mark.parametrize("own", [["hammer"], {"add": len}, [int], "add"])
def test_tools_and_a_case_that_mean_something_else_are_the_tasks_own(own):
    class Workshop:
        tools, case = own, {"thing": object()}

        def reset(self, seed):
            return "Go."

        def step(self, action):
            return headway.Feedback(action, solved=True)

    run = headway.run(Workshop, agent=lambda _, context: f"note {len(context.tools)}", episodes=1)
    assert [row["observation"] for row in run.rows()] == ["note 0"]


def test_a_bare_function_among_a_tasks_tools_is_an_error_that_says_to_wrap_it():
    class Workshop(Counter):
        tools = (bank.note,)

    with pytest.raises(UsageError, match=r"wrap it: headway.Tool\(note\)"):
        headway.run(Workshop, agent=lambda _: "end", episodes=1)


def test_a_slow_tool_leaves_its_episode_unscored():
    Path("slow.py").write_text("import time\nclass Slow:\n    def wait(self):\n        time.sleep(0.3)\n")
    cases(["wait", "Done"], answer="Done")
    ran = call(*QA[:3], "--set=state=slow.py:Slow", QA[4], "--tool-timeout=0.05", "--json")
    assert (ran.json["errors"], "may still change the state" in ran.err) == (1, True)


def test_a_users_note_does_not_take_the_place_of_what_headway_keeps():
    def agent(observation, context):
        context.note("mark", {"verdict": "unreadable"})
        context.note("tools", "mine")
        return "balance" if observation.step == 1 else "Answer: 1"

    cases(["Go"], answer=2)
    run = headway.run("qa", settings={"data": "cases.jsonl", "state": bank.Bank}, agent=agent)
    assert (episodes()[0]["cause"], run.tool_calls, next(run.rows())["notes"]["tools"]) == (
        "wrong_answer",
        1,
        "mine",
    )


def test_a_misspelt_column_does_not_make_every_case_a_refusal():
    cases(["No"], expected_call="pay", checked_tools="pay")
    assert "Did you mean expected_calls?" in call(*QA).err
    cases(["No"], checked_tools="pay")
    assert "an agent that does nothing passes" in call(*QA).err


def test_a_result_that_says_error_is_a_failed_call():
    Path("shop.py").write_text("class Shop:\n    def pay(self):\n        return {'error': 'closed'}\n")
    cases(["pay", "Done"], expected_calls="pay")
    assert call(*QA[:3], "--set=state=shop.py:Shop", QA[4], "--json").json["success"]["mean"] == 0


def test_cases_still_pair_after_a_column_is_added_and_a_gate_needs_most_of_them():
    work = [[pay("Ann", 30), f"Done {n}"] for n in range(4)]
    for name, columns in (("before", {}), ("noted", {"note": "new"})):
        cases(*work, expected_calls=TO_ANN, id=None, **columns)
        call(*QA, "--name", name)
    call(*QA, "--name=few", "--episodes=1")
    assert call("compare", "before", "noted", "--max-lost=0", "--json").json["pairs"] == 4
    few = call("compare", "before", "few", "--max-lost=0")
    assert (few.status, "only 1 of the baseline's 4 cases" in few.err) == (1, True)
