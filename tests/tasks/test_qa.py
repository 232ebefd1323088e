import json
from pathlib import Path

import pytest

import headway
from support import column, command, script


def answering(file, content, reply=lambda question: question.split()[-1], **settings):
    Path(file).write_bytes(content if isinstance(content, bytes) else content.encode())
    return headway.run(
        "qa", settings={"data": file, **settings}, agent=lambda observation: reply(observation.text)
    )


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.csv", 'question,answer\n"Well, é 1",1\nSay 2,3\n'),
        ("a.csv", "\ufeffMy cases;;\r\n\r\nID; Question ;ANSWER\r\n1;Well, é 1;1\r\n;;\r\n2;Say 2;3"),
        ("a.txt", "answer\tquestion\r1\tWell, é 1\r3\tSay 2\r".encode("utf-16")),
        ("a.csv", "sep=;\nquestion;answer\nWell, é 1;1\nSay 2;3\n".encode("cp1252")),
        ("a.jsonl", '{"question": "Well, é 1", "answer": 1}\n\n{"Question": "Say 2", "Answer": [3, 4]}\n'),
        (
            "a.json",
            json.dumps(
                [{"question": "Well, é 1", "answer": 1.0}, {"question": "Say 2", "answer": "3"}], indent=2
            ),
        ),
    ],
)
def test_files_as_people_save_them(file, content):
    seen = []
    run = answering(file, content, lambda question: seen.append(question) or question[-1])
    assert (sorted(seen), column(run, "outcome")) == (["Say 2", "Well, é 1"], ["solved", "failed"])


def test_all_cases_run_in_the_files_order_under_other_column_names():
    content = "Task,Gold answer\n" + "".join(f"Say {number},{number}\n" for number in range(25))
    run = answering("a.csv", content, question="task", answer="Gold Answer")
    assert (column(run, "action"), run.success.mean) == ([str(number) for number in range(25)], 1)


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("a.csv", 'question,answer\n"Two\nlines",1\nNo answer,\n', "a.csv, line 4: The answer is empty"),
        ("a.csv", "question,answer\nA,1\n,2\n", "line 3: The question is empty"),
        ("a.csv", "question,answer\nA, or B?,1\n", "line 2: It has 3 cells for 2 columns"),
        ("a.csv", 'question,answer\nA,"1\nB,2\n', "line 2: A quote is opened"),
        ("a.csv", 'question,answer\n"a,b\nc,d\n"e,f\n', "line 2: A quote is opened"),
        ("a.csv", "question,answer,milestones\nA,1,text:a; tol:X\n", "line 2: A milestone is"),
        ("a.csv", "question,answr\nA,1\n", "Did you mean answr?"),
        ("a.csv", "q,a\nA,1\n", "--set question=NAME"),
        ("a.csv", "question,answer\n", "has no rows"),
        ("a.csv", "question,pattern\nA,(\n", "line 2: The pattern is not"),
        ("a.csv", "question,answer,scorer\nA,1,juge\n", "line 2: Unknown scorer 'juge'. Did you mean judge?"),
        ("a.csv", "question,answer,scorer\nA,1,function\n", "line 2: It is scored by a function"),
        ("a.csv", "question,answer,milestones\nA,1,PANTRY\n", "line 2: A milestone is"),
        (
            "a.jsonl",
            '{"question": "A", "answer": 1}\n{"question": "B" "answer": 1}\n',
            "line 2: This is not valid JSON",
        ),
        ("a.jsonl", '{"question": "A", "answer": 1}\n[1]\n', "line 2: Each row must be a JSON object"),
        ("a.jsonl", '{"question": "A", "answer": ' + "[" * 99_999, "line 1: It is nested deeper"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_bad_row_names_the_file_the_line_and_the_cause_before_anything_runs(file, content, complaint):
    with pytest.raises(headway.HeadwayError) as raised:
        answering(file, content)
    assert complaint in str(raised.value)
    assert not Path(".headway").exists()


def test_a_case_can_be_scored_by_a_pattern_a_function_or_a_judge(server):
    Path("score.py").write_text("def short(answer, case):\n    return len(answer) <= int(case['most'])\n")
    rows = [
        "A,,^yes\\b,,",
        "B,,^no\\b,,",
        "C,,,function,20",
        "D,,,function,2",
        "E,Aye,,judge,",
        "F,Nay,,judge,",
    ]
    Path("a.csv").write_text("\n".join(["question,answer,pattern,scorer,most", *rows]))

    def respond(call):
        verdict = json.dumps({"analysis": "Compared.", "conclusion": "Aye" in call.conversation})
        return verdict if call.body["model"] == "judge" else "THOUGHT: Hm.\nACTION: Yes, we can."

    server.respond = respond
    settings = ["--set", "data=a.csv", "--set", "function=score.py:short", "--set", "judge=openai/judge"]
    assert command("run", "qa", *settings, *server.flags(), "--json").json["calls"] == 8
    assert column(headway.load(), "outcome") == ["solved", "failed"] * 3
    assert command("replay").status == 0


def test_milestones_give_a_progress_curve():
    Path("a.csv").write_text("question,answer,milestones\nA,yes,tool:look; text:Eggs; text:ham\n")
    options = {
        "settings": {"data": "a.csv"},
        "agent": "persona",
        "tools": [script("look.sh", 'echo "$1" | tr x e')],
    }
    model = headway.ScriptedModel(["LOOK a", "LOOK b", "LOOK xggs", "STOP Yes."])
    assert headway.run("qa", model=model, **options).progress_curve() == [0.25, 0.25, 0.5, 1]
    with pytest.raises(headway.HeadwayError, match="line 2: Its milestone names the tool look"):
        headway.run("qa", model=model, **options | {"tools": ["calculator"]})
    with pytest.raises(headway.HeadwayError, match="only 1 cases"):
        headway.run("qa", model=model, **options, episodes=2)


def asked(rows, reply="B", **settings):
    """The questions as the agent saw them, and its score."""
    seen = []
    run = answering("a.json", json.dumps(rows), lambda question: seen.append(question) or reply, **settings)
    return sorted(seen), run.success.mean


@pytest.mark.parametrize("question", ["input", "Problem", "prompt"])
@pytest.mark.parametrize("answer", ["target", "ideal", "Expected"])
def test_the_usual_columns_are_found(question, answer):
    assert asked({"canary": "x", "examples": [{question: "Q?", answer: "(B)"}]}) == (["Q?"], 1)


def test_columns_in_doubt_are_not_guessed():
    rows = [{"input": "Q?", "prompt": "Be brief.", "target": "B"}]
    with pytest.raises(headway.HeadwayError, match=r"input or prompt\. Say which: --set question=input"):
        asked(rows)
    assert asked(rows, question="input") == (["Q?"], 1)


def test_a_question_may_be_chat_messages():
    system, user = {"role": "system", "content": "Be brief."}, {"role": "user", "content": [{"text": "Q?"}]}
    turns = [user, {"role": "assistant", "content": "Which?"}, {"role": "user", "content": "This."}]
    rows = [{"input": [system, user], "ideal": ["A", "B"]}, {"input": turns, "ideal": "B"}]
    assert asked(rows) == (["Be brief.\n\nQ?", "User: Q?\n\nAssistant: Which?\n\nUser: This."], 1)
    with pytest.raises(headway.HeadwayError, match="give the answer away"):
        asked([{"input": turns[:2], "ideal": "B"}])


@pytest.mark.parametrize(
    "cells",
    [
        {"A": "red", "B": "blue", "C": "green", "D": "", "answer": "b"},
        {"option_a": "red", "Option B": "blue", "option_c": "green", "answer": "(B)"},
        {"choice1": "red", "choice2": "blue", "choice3": "green", "answer": "Blue"},
        {"choices": ["red", "blue", "green"], "answer": 1},
        {"options": "['A. red', 'B. blue', 'C. green']", "answer": "B"},
        {"choices": {"text": ["red", "blue", "green"], "label": ["A", "B", "C"]}, "answer": "B"},
    ],
)
@pytest.mark.parametrize(("reply", "score"), [("(B)", 1), ("Answer: blue", 1), ("C", 0)])
def test_choices_in_columns_or_in_a_list(cells, reply, score):
    assert asked([{"question": "Sky?", **cells}], reply) == (["Sky?\nA. red\nB. blue\nC. green"], score)


def test_answers_that_are_numbers_among_choices(caplog):
    rows = [{"question": "Q?", "choices": ["2", "1", "0"], "answer": 2}]
    with pytest.raises(headway.HeadwayError, match="--set answer_is=text or from0 or from1"):
        asked(rows)
    assert [asked(rows, answer_is=way)[1] for way in ("text", "from0", "from1")] == [0, 0, 1]
    assert asked([{"question": "Add them.", "a": 5, "b": 7, "answer": 12}], "12") == (["Add them."], 1)
    assert "not among them" in caplog.text


def test_several_answers_in_a_cell_need_a_stated_separator():
    rows = [{"question": "Q?", "answer": "Paris | Lutetia"}]
    assert (asked(rows, "Lutetia", separator="|")[1], asked(rows, "Lutetia")[1]) == (1, 0)


def test_a_worked_solution_is_expected_to_its_last_line():
    rows = [
        {"question": "Q?", "answer": "2 * 9 = 18\n#### 18"},
        {"question": "R?", "answer": "So \\boxed{18}."},
    ]
    assert asked(rows, "18")[1] == 1
