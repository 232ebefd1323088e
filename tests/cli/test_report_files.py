from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from junitparser import JUnitXml
from markdown_it import MarkdownIt

import headway
from headway.cli.display.markdown import literal, table
from support.calling import call, write_lines
from support.desk import in_error, load, missed, play, transcript, unfinished

ODD = "ODD <img src=x> ![a](b) @team #1 | \\| `` ` ]]> &amp; \x00\x1b\uffff\n\n# *ODD*"
PARSER = MarkdownIt("commonmark").enable("table")


def results(file):
    """For each test's name: the kind of its result, and its message."""
    (suite,) = JUnitXml.fromfile(file)
    assert suite.tests == len(list(suite))
    return {
        test.name: next(((type(one).__name__, one.message) for one in test.result), None) for test in suite
    }


def inline_tokens(text):
    return [child for token in PARSER.parse(text) for child in token.children or ()]


def test_a_report_as_junit():
    lines = [transcript("a", seconds=1.5), missed("a"), in_error("b"), unfinished("c"), transcript("d", None)]
    load(lines)
    assert call("report", "--fail-under", 0.5, "-o", "out.xml", "-o", "out.md").status == 1
    found = results("out.xml")
    assert {name: result and result[0] for name, result in found.items()} == {
        "--fail-under success=0.5": "Failure",
        "a": None,
        "a (repeat 2)": "Failure",
        "b": "Error",
        "c": "Error",
        "d": "Skipped",
    }
    assert found["a (repeat 2)"][1].startswith('missing call: refund. refund(order="A1") was expected')
    (suite,) = JUnitXml.fromfile("out.xml")
    assert ([test.time for test in suite][1:3], suite.failures, suite.errors) == ([1.5, None], 2, 2)
    assert Path("out.md").read_text().startswith("## Headway: failed\n")


def test_each_run_is_a_suite():
    headway.run("mastermind", agent="random", episodes=2, max_steps=1)
    play(["one"])
    assert call("report", 1, 2, "-o", "out.XML").status == 0
    first, second = JUnitXml.fromfile("out.XML")
    assert ([test.name for test in first], second.failures) == (["episode 0", "episode 1"], 0)


def test_a_comparison_as_junit_and_markdown():
    load([transcript("kept"), transcript("lost"), missed("never"), transcript("broken"), transcript("gone")])
    load([transcript("new"), in_error("broken"), missed("never"), missed("lost"), transcript("kept")])
    assert call("compare", 1, 2, "--max-lost", 0, "-o", "out.xml", "-o", "out.md").status == 1
    assert {name: result and result[0] for name, result in results("out.xml").items()} == {
        "--max-lost 0": "Failure",
        "kept": None,
        "lost": "Failure",
        "never": None,
        "broken": "Error",
        "gone": "Skipped",
        "new": "Skipped",
    }
    text = Path("out.md").read_text()
    assert "| `lost` | 100% (episode 1) | 0% (episode 3) | `missing call: refund." in text
    assert "tokens" not in text


def test_markdown_has_only_what_was_measured():
    load([transcript("a", None)], "--name", "nightly", "--tag", "commit=abc")
    call("report", "-o", "out.md")
    text = Path("out.md").read_text()
    assert [word in text for word in ("`nightly`", "`commit=abc`", "| steps |")] == [True] * 3
    assert [word for word in ("success", "progress", "tokens", "$", "Seconds") if word in text] == []


def test_text_from_cases_and_models_stays_text():
    fields = {"kind": ODD, "scores": {ODD: True}}
    load([transcript(ODD, **fields), transcript(f"2{ODD}")], "--name", "ODD <b>", "--tag", "a=ODD <b>")
    load([missed(ODD, ODD, **fields), transcript(2), in_error(3, ODD)], "--name", "ODD <b>")
    for words in (["report", "--by", "kind", "--fail-under", 1], ["compare", 1, 2, "--max-lost", 0]):
        ran = call(*words, "-o", "out.xml", "-o", "out.md")
        assert (ran.status, "\x1b" in ran.out + ran.err) == (1, False)
        assert any("ODD" in name for name in results("out.xml"))
        tokens = inline_tokens(Path("out.md").read_text())
        assert {token.type for token in tokens if "ODD" in token.content} == {"code_inline"}
        assert {token.type for token in tokens} <= {"text", "code_inline", "strong_open", "strong_close"}


@given(st.text("`|\\ \n<a>*@[]()", max_size=12))
def test_no_text_leaves_its_cell(text):
    tokens = inline_tokens(table(["A", "B"], [[literal(f"{text}."), "end"]]))
    assert [token.type for token in tokens] == ["text", "text", "code_inline", "text"]
    assert tokens[-1].content == "end"


def test_markdown_fits_in_a_comment():
    load([missed(f"{n}{'é' * 200}", f"tool{n}{'é' * 200}") for n in range(60)])
    assert call("report", *[1] * 5, "--by", "id", "--fail-under", 1, "-o", "out.md").status == 1
    text = Path("out.md").read_text()
    assert len(text.encode()) < 65_536
    assert (text.count("**Failed**"), "The rest is left out" in text) == (5, True)


@pytest.mark.parametrize("name", ["policy.md", "runs.xml", "base.xml", "out.txt", "no/folder.md"])
def test_no_input_or_store_is_overwritten(name, monkeypatch):
    Path("policy.md").write_text("Be brief.")
    write_lines("cases.jsonl", [{"question": "one", "answer": "yes"}])
    for db in ("runs.xml", "base.xml"):
        settings = {"data": "cases.jsonl", "instructions": "policy.md"}
        headway.run("qa", agent=lambda _: "yes", settings=settings, db=db)
    monkeypatch.setattr("headway.cli.output_files.FILES_READ", set())  # As in a process that only reports.
    assert call("compare", 1, 1, "--db", "runs.xml", "--baseline-db", "base.xml", "-o", name).status == 2
    assert (Path("policy.md").read_text(), Path("out.txt").exists()) == ("Be brief.", False)
