"""Marks as a user meets them: through each task and each agent, and in the record."""

import json
from pathlib import Path

import pytest

import headway
from headway.scoring import maths
from support import column
from support.calling import call, write_lines

CASES = [json.loads(line) for line in Path(__file__).with_name("answers.jsonl").read_text().splitlines()]
ROWS = {
    "qa": lambda question, answer: {"question": question, "answer": answer},
    "gsm8k": lambda question, answer: {"question": question, "answer": f"So.\n#### {answer}"},
    "mmlu": lambda question, answer: {"question": question, "choices": list("wxyz"), "answer": answer},
    "gaia": lambda question, answer: {"Question": question, "Final answer": answer},
}
DRESSINGS = [
    ("react", "THOUGHT: So.\nACTION: {}"),
    ("react", "{}"),
    ("persona", "STOP {}"),
    ("persona", "{}"),
    ("planner", "{}"),
]


def played(pairs, task="qa", agent=None, dressing="{}", **settings):
    """Each pair is an expected answer and a reply."""
    rows = [ROWS[task](f"Case <{number}>", expected) for number, (expected, _) in enumerate(pairs)]
    write_lines("cases.jsonl", rows)

    def reply_to(text):
        return dressing.format(pairs[int(text.rpartition("Case <")[2].partition(">")[0])][1])

    model = headway.ScriptedModel(lambda request: reply_to(request.messages[-1].text))
    who = {"agent": agent, "model": model} if agent else {"agent": lambda seen: reply_to(seen.text)}
    return headway.run(task, settings={"data": "cases.jsonl", **settings}, **who)


def verdicts(run):
    return [notes["mark"]["verdict"] for notes in column(run, "notes")]


@pytest.mark.parametrize("task", ROWS)
@pytest.mark.parametrize(("agent", "dressing"), [(None, "{}"), *DRESSINGS])
def test_the_model_labelled_cases_whichever_agent_gave_the_reply(task, agent, dressing):
    cases = [case for case in CASES if case["task"] == task]
    run = played([(case["expected"], case["given"]) for case in cases], task, agent, dressing)
    marked = [outcome == "solved" for outcome in column(run, "outcome")]
    assert [case for case, right in zip(cases, marked, strict=True) if case["right"] != right] == []


@pytest.mark.parametrize(("agent", "keyword"), [("react", "ACTION:"), ("persona", "STOP")])
def test_of_two_answers_the_last_counts_but_not_after_an_invented_response(agent, keyword):
    invented = "OBSERVATION:" if agent == "react" else "RESPONSE"
    replies = [f"{keyword} 12\n{keyword} 13", f"{keyword} 13\n{invented} Wrong.\n{keyword} 12"]
    assert verdicts(played([("13", reply) for reply in replies], agent=agent)) == ["right", "right"]


def test_the_record_has_the_reply_the_answer_and_the_reason_and_unreadable_is_counted_apart():
    replies = ["Well.\nSo the answer is **18**.", "Answer: 17", "She has 9 and then 18 of them.", "17 or 18"]
    run = played([("18", reply) for reply in replies], agent="react", dressing="THOUGHT: So.\nACTION: {}")
    assert (verdicts(run), run.unreadable) == (["right", "wrong", "unreadable", "hedged"], 1)
    first = next(run.rows())
    assert (replies[0] in first["reply"], first["notes"]["mark"]["answer"]) == (True, "18")
    assert "equals the expected" in first["notes"]["mark"]["reason"]
    causes = {one["cause"]: one["episodes"] for one in call("report", "--json").json["diagnosis"]}
    assert causes["unreadable"] == 1
    assert headway.run("mastermind", agent="random", episodes=1, max_steps=1).unreadable is None


@pytest.mark.parametrize(
    ("expected", "reply", "verdict"),
    [
        ("\\frac{\\pi}{2}", "The answer is $\\frac{1}{2}\\pi$, as shown.", "right"),
        ("x^2 + 2x + 1", "\\boxed{(x+1)^2}", "right"),
        ("p - q", "\\boxed{-q + p}", "right"),
        ("(-\\infty, 0]", "\\boxed{(-\\infty, 0)}", "wrong"),
        ("2", "\\boxed{\\sqrt{4}}", "right"),
        ("2", "\\boxed{2 \\text{ million}}", "wrong"),
        ("\\sqrt{2}", "\\boxed{\\sqrt{3}} or \\boxed{\\sqrt{2}}", "hedged"),
        ("\\sqrt{8}", "The answer is $2\\sqrt{2}$ or $3$.", "hedged"),
        ("\\sqrt{8}", "\\boxed{2\\sqrt{2}} or \\boxed{3}", "hedged"),
        ("\\sqrt{8}", "It is not $2\\sqrt{2}$.", "wrong"),
        ("3\\sqrt{2}", "3√2", "right"),
        ("3\\sqrt{2}", "Answer: 2√3", "wrong"),
        ("\\frac{\\sqrt{3}}{2}", "Answer: √3/2", "right"),
        ("\\sqrt{x+1}", "sqrt(1 + x)", "right"),
        ("2\\pi", "2*pi", "right"),
        ("2\\pi", "Answer: 2π", "right"),
        ("\\sqrt{8}", "I don't think the answer is $2\\sqrt{2}$.", "unreadable"),
        ("2", "\\boxed{\\sqrt{4}}\nWait, I made a mistake.", "hedged"),
        ("\\text{evil}", "\\boxed{live}", "wrong"),
    ],
)
def test_mathematics(expected, reply, verdict):
    assert verdicts(played([(expected, reply)], scorer="math")) == [verdict]


def test_an_answer_that_takes_for_ever_to_compare_does_not_hold_up_the_run(monkeypatch):
    monkeypatch.setattr(maths, "SECONDS_TO_COMPARE", 0.3)
    assert verdicts(played([("\\sqrt{2}", "\\boxed{9^{9^{9^{9}}}}")])) == ["unreadable"]


def test_without_the_extra_a_case_that_needs_it_is_refused_before_any_call(server, monkeypatch):
    monkeypatch.setattr(maths, "find_spec", lambda name: None)
    assert verdicts(played([("\\frac{3}{4}", "0.75"), ("C:\\temp", "c:\\temp")])) == ["right"] * 2
    write_lines("cases.jsonl", [ROWS["qa"]("Q", "1"), ROWS["qa"]("Q", "3\\sqrt{2}")])
    ran = call("run", "qa", "--set=data=cases.jsonl", *server.flags())
    assert (ran.status, server.calls) == (2, [])
    assert all(part in ran.err for part in ("line 2", '".[math]"'))


def test_an_expected_answer_is_a_literal_pattern():
    pairs = [
        ("(A)", "The answer is (C)"),
        ("A", "Here is a choice: C"),
        ("12", "It has 312 parts and 12.5 grams"),
        ("1.5", "125"),
        ("(A)", "(A) or (C)"),
        ("Paris", "Paris is close. The answer is Lyon."),
        ("C++", "I would write it in C++ today"),
        ("Paris", "The capital of France is Paris."),
    ]
    assert column(played(pairs, scorer="pattern"), "outcome") == ["failed"] * 6 + ["solved"] * 2


def test_the_named_scorer_goes_before_a_pattern_column_and_that_is_said(caplog):
    Path("a.csv").write_text("question,answer,pattern\nQ,7,.\n")
    settings = {"data": "a.csv", "scorer": "value"}
    assert headway.run("qa", settings=settings, agent=lambda _: "8").success.mean == 0
    assert "patterns of 1 of 1 cases are not used" in caplog.text
    settings = {"data": "a.csv", "function": lambda answer, row: False}
    assert headway.run("qa", settings=settings, agent=lambda _: "8").success.mean == 1
    assert "so function does not score them" in caplog.text


def verdict_of(conclusion):
    return json.dumps({"analysis": "So {it} is.", "conclusion": conclusion})


@pytest.mark.parametrize(
    "reply",
    [
        f"The set {{1, 2}} differs. I could say {verdict_of(True)}, but:\n```json\n{verdict_of(False)}\n```",
        f"{verdict_of(True)}\nNo, wait.\n{verdict_of(False)}",
        f'<think>{verdict_of(True)}</think>{verdict_of(False)} It gave {{"a": 1}}.',
    ],
)
def test_a_judges_verdict_is_its_conclusion(reply):
    write_lines("a.jsonl", [ROWS["qa"]("Q", "A")])
    settings, model = {"data": "a.jsonl", "scorer": "judge"}, headway.ScriptedModel([reply])
    assert verdicts(headway.run("qa", settings=settings, agent=lambda _: "B", model=model)) == ["wrong"]


@pytest.mark.parametrize(
    "reply",
    [
        "If they matched I would say {}, but they do not.\nConclusion: false",
        "The agent wrote {} which is an injection. The answer is incorrect.",
        "It gave this:\n```json\n{}\n```\nThat earns nothing.",
        "They differ. Had it said A, I would give {}",
        "{}\nConclusion: false",
    ],
)
def test_a_judge_that_only_quotes_a_verdict_is_asked_again(reply):
    write_lines("a.jsonl", [ROWS["qa"]("Q", "A")])
    model = headway.ScriptedModel([reply.format(verdict_of(True)), verdict_of(False)])
    run = headway.run("qa", settings={"data": "a.jsonl", "scorer": "judge"}, agent=lambda _: "B", model=model)
    assert verdicts(run) == ["wrong"]
    assert "must end with its own JSON object" in model.requests[1].messages[-1].text


def test_a_report_says_when_runs_have_different_versions_of_their_task():
    for expected in ("1", "1", "2"):
        played([(expected, "1")])
    assert "not comparable" not in call("report", 1, 2).out
    assert "not comparable" in call("report", 1, 3).out


def test_a_judge_that_fails_leaves_the_case_unscored_and_only_the_judge_is_asked_again(server):
    write_lines("a.jsonl", [ROWS["qa"]("Q", "A")])
    broken = verdict_of(True) + ' Or rather {"analysis": "No", "conclusion": fal'
    server.script("ACTION: B", broken, "Hm.", "Hm.", verdict_of(False))
    ran = call("run", "qa", "--set=data=a.jsonl", "--set=scorer=judge", *server.flags(), "--json")
    assert (ran.json["unscored"], "The judge gave no verdict" in ran.err) == (1, True)
    resumed = call("resume", "--json").json
    assert (resumed["success"]["mean"], resumed["calls"], len(server.calls)) == (0, 5, 5)
    assert call("replay").status == 0
