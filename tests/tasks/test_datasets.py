import zipfile
from pathlib import Path

import pytest
from pyarrow import Table, parquet

import headway
from support import column
from support.calling import call, write_lines
from support.league import Site

GSM8K = [{"question": "Two and two thousand?", "answer": "2 + 2000 = 2002\n#### 2,002"}]
MMLU = 'Which is red?,sky,"blood, fresh",grass,snow,B\n"The answer\nis?",a,b,c,d,D\n'


def is_right(task, answer, **settings):
    return headway.run(task, settings=settings, agent=lambda _: answer, episodes=1).success.mean == 1


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("2002", True),
        ("It is $2,002.00.", True),
        ("#### 2002", True),
        ("2002 or 2003", False),
        ("12002", False),
        ("more than 2002", False),
    ],
)
def test_gsm8k(answer, right):
    write_lines("data.jsonl", GSM8K)
    assert is_right("gsm8k", answer, data="data.jsonl") == right


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("B", True),
        ("(b)", True),
        ("B. blood", True),
        ("A", False),
        ("B or C", False),
        ("Blue", False),
        ("**Answer:** B", True),
        ("\\boxed{B}", True),
        ("B. no wait, C", False),
    ],
)
def test_mmlu(answer, right):
    Path("data.csv").write_text(MMLU)
    assert is_right("mmlu", answer, data="data.csv") == right


@pytest.mark.parametrize("above", ["", "My questions\n\n", "Question,A,B,C,D,Answer\n"])
def test_mmlus_subjects_take_turns_with_or_without_a_header(above):
    Path("one_test.csv").write_text(above + MMLU)
    Path("two_test.csv").write_text("Q?;1;2,5;3;4;a\n", "utf-8-sig")
    run = headway.run("mmlu", settings={"data": "."}, agent=lambda _: "C")
    assert [text[-1] for text in column(run, "observation")] == ["B", "A", "D"]
    assert call("check", "mmlu", "--set", "data=.").status == 0


def test_a_data_set_is_downloaded_once(monkeypatch, tmp_path):
    write_lines("data.jsonl", GSM8K)
    monkeypatch.setenv("HEADWAY_CACHE", str(tmp_path / "cache"))
    with Site() as site:
        monkeypatch.setattr("headway.tasks.datasets.gsm8k.SOURCE", site.url)
        assert "--set data=PATH" in call("run", "gsm8k", "--agent", "random").err
        site.pages["test.jsonl"] = Path("data.jsonl")
        assert (is_right("gsm8k", "2002"), is_right("gsm8k", "1"), len(site.requests)) == (True, False, 2)


@pytest.mark.parametrize(
    ("expected", "answer", "right"),
    [
        ("3/4,1/4", "3/4; 1/4", True),
        ("St. Ives, 7", "St Ives, 7", False),
        ("St. Ives", "st ives", True),
        ("1000", "$1,000", True),
        ("1000", "1e3", True),
        ("17", "17 years", False),
        ("7", "seven", False),
        ("castle", "The castle", False),
        ("a, b", "I looked it up.\n**FINAL ANSWER:** a, b.", True),
        ("17", "FINAL ANSWER: 17\nOr maybe 18.", False),
    ],
)
def test_gaia_marks_as_its_leaderboard_does_from_parquet(expected, answer, right):
    row = {"task_id": "1", "Question": "Q?", "Level": "1", "Final answer": expected, "file_name": ""}
    parquet.write_table(
        Table.from_pylist([row | {"Annotator Metadata": {"Steps": "1."}}]), "metadata.parquet"
    )
    assert is_right("gaia", answer, data=".", level=1) == right


def test_gaias_attachments_reach_the_agent():
    with zipfile.ZipFile("a.xlsx", "w") as book:
        book.writestr("xl/sharedStrings.xml", "<sst><si><t>Figs &amp; dates</t></si></sst>")
        book.writestr(
            "xl/worksheets/sheet1.xml", '<row><c r="A1" t="s"><v>0</v></c><c r="B1"><v>7</v></c></row>'
        )
    Path("b.png").write_bytes(b"\x89PNG\0")
    rows = [
        {"Question": "Q?", "Final answer": "St. Ives, 7", "file_name": name} for name in ("a.xlsx", "b.png")
    ]
    write_lines("metadata.jsonl", rows)
    seen = []
    run = headway.run(
        "gaia", settings={"data": "."}, agent=lambda asked: seen.append(asked.text) or "st.ives; $7.0"
    )
    assert (run.success.mean, is_right("gaia", "7, St. Ives", data=".")) == (1, False)
    assert "A1: Figs & dates | B1: 7" in "".join(seen)
    assert str(Path("b.png").resolve()) in "".join(seen)


@pytest.mark.parametrize(
    ("task", "name", "text", "complaint"),
    [
        (
            "gsm8k",
            "a.jsonl",
            '{"question": "Q", "answer": "1"}\n{"question": "Q", "answer": "x"}',
            "line 2: The answer",
        ),
        ("mmlu", "a.csv", MMLU + "Q,1,2,3,4,E", "line 4: A row is"),
        (
            "gaia",
            "a.jsonl",
            '{"Question": "Q", "Final answer": "1", "file_name": "../a.jsonl"}',
            "line 1: Its attach",
        ),
        ("lateral", "a.csv", "puzzle,solution,facts\nP,S,", "line 2: It needs 1 to"),
    ],
)
def test_a_bad_file_names_its_line_before_any_call(server, task, name, text, complaint):
    Path(name).write_text(text)
    ran = call("run", task, "--set", f"data={name}", *server.flags())
    assert (ran.status, complaint in ran.err, server.calls) == (2, True, []), ran.err
