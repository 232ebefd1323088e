"""What a spreadsheet or another tool did to a file of cases loses no expectation."""

import json
import re
import zipfile
from datetime import date
from pathlib import Path

import openpyxl
import pytest

import headway
from headway.core.errors import UsageError
from support.calling import call

REFUND = 'refund(order="A1")'


def saved(text, name="cases.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("cases.xlsx")
    return "cases.xlsx"


def episodes(run):
    return call("export", run, "--format=episodes").lines


def refund(order: str):
    return "Refunded."


def successes(data, reply="Done.", **settings):
    """With a tool of Headway's, an agent that calls nothing is seen to."""
    settings = {"data": data, **settings}
    run = headway.run("qa", settings=settings, agent=lambda observation: reply, tools=[refund])
    return [episode["success"] for episode in episodes(run.id)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("05/03/2024", "25/12/2024"),
        ("03/05/2024", "12/25/2024"),
        ("5-3-2024", "25-12-2024"),
        ("05/03/24", "25/12/24"),
        ("05/03/2024 00:00", "25/12/2024 00:00"),
        ("05.03.2024", "03.05.2024"),
        ("5-Mar-24", "3-May-24"),
        ("45356", "45357"),
    ],
)
def test_the_column_settles_which_day_is_meant(first, second):
    assert successes(saved(f"question,answer\nA?,{first}\nB?,{second}\n"), "2024-03-05") == [True, False]


@pytest.mark.parametrize(("reply", "is_right"), [("05/03/2024", True), ("2024-05-03", False)])
def test_a_settled_date_is_right_as_written_and_wrong_when_swapped(reply, is_right):
    assert successes(saved("question,answer\nWhen (DD/MM/YYYY)?,05/03/2024\n"), reply) == [is_right]


@pytest.mark.parametrize("others", ["", "B?,25/12/2024\nC?,12/25/2024\n"])
def test_a_date_that_nothing_settles_is_refused(others):
    with pytest.raises(UsageError, match="line 2: The answer 05/03/2024 may be 2024-03-05 or 2024-05-03"):
        successes(saved(f"question,answer\nA?,05/03/2024\n{others}"))


def test_a_cell_formatted_as_a_date_is_that_date():
    assert successes(workbook([["question", "answer"], ["A?", date(2024, 3, 5)]]), "5 March 2024") == [True]


def test_the_question_tells_a_version_from_an_amount():
    cases = saved("question,answer\nWhich version?,3.10\nHow much is it?,3.10\n")
    assert successes(cases, "3.1") == [False, True]


def test_an_id_saved_as_a_decimal_pairs_with_the_whole_number():
    successes(saved("id,question,answer\n1,A?,x\n2,B?,y\n", "a.csv"))
    successes(saved("id,question,answer\n2.0,Now B?,y\n1.0,Now A?,x\n", "b.csv"))
    compared = call("compare", 1, 2, "--json").json
    assert compared["only_b"] == []
    assert compared["changed"] == 2


def test_an_import_reads_a_decimal_id_and_expected_tool_calls():
    messages = [{"role": "user", "content": "Refund A1."}, {"role": "assistant", "content": "Done."}]
    call(
        "import",
        saved(json.dumps({"id": 1.0, "expected_tool_calls": REFUND, "messages": messages}), "a.jsonl"),
    )
    (episode,) = episodes(1)
    assert episode["case"] == 1
    assert episode["success"] is False


@pytest.mark.parametrize("column", ["expected_tool_calls", "Expected Function Calls"])
def test_other_names_of_expected_calls_are_read(column):
    assert successes(saved(f"question,{column},checked_tools\nRefund A1.,refund,refund\n")) == [False]


@pytest.mark.parametrize(
    "column",
    [
        "expected_tools",
        "expectedToolCalls",
        "gold_actions",
        "must_call",
        "tool_calls",
        "expected_status",
        "patern",
    ],
)
def test_a_case_whose_expectation_nothing_checks_is_refused(column):
    with pytest.raises(UsageError, match=f"line 2: Nothing checks the column {column.lower()}"):
        successes(saved(f"question,{column},checked_tools\nRefund A1.,refund,refund\n"))


def test_an_unread_column_beside_an_answer_gets_a_notice():
    cases = saved("question,answer,expected_tone,tool_count\nA?,x,calm,2\n")
    ran = call("run", "qa", "--set", f"data={cases}", "--agent", "random")
    assert "can check what is under expected_tone." in ran.err


def test_each_row_of_a_merged_cell_has_its_value():
    rows = [
        ["Refunds"],
        ["question", "expected_calls", "checked_tools"],
        ["A", REFUND, "refund"],
        ["B", None, "refund"],
    ]
    assert successes(workbook(rows, "A1:C1", "B3:B4")) == [False, False]


def test_a_case_that_is_merged_whole_is_one_case():
    assert successes(workbook([["question", "answer"], ["A", "Done"]], "A2:A3", "B2:B3")) == [True]


def test_a_case_spread_over_rows_is_refused():
    with pytest.raises(UsageError, match="row 3: Its question is merged"):
        successes(workbook([["question", "expected_calls"], ["A", "find"], [None, REFUND]], "A2:A3"))


@pytest.mark.parametrize(("cached", "is_right"), [("Done", True), ("Other", False)])
def test_a_formula_is_read_as_its_saved_value(cached, is_right):
    source = zipfile.ZipFile(workbook([["question", "answer"], ["A", "=Z1"]]))
    with source, zipfile.ZipFile("calculated.xlsx", "w") as target:
        for name in source.namelist():
            cell = f'<c r="B2" t="str"><f>Z1</f><v>{cached}</v></c>'
            target.writestr(name, re.sub('<c r="B2".*?</c>', cell, source.read(name).decode()))
    assert successes("calculated.xlsx") == [is_right]


@pytest.mark.parametrize("column", ["expected_calls", "pattern"])
@pytest.mark.parametrize(
    ("cell", "cause"), [('="refund"', "has a formula"), ("#REF!", "holds the error #REF!")]
)
def test_a_formula_without_a_value_is_refused(column, cell, cause):
    with pytest.raises(UsageError, match=f"row 2: The cell C2 {cause}"):
        successes(workbook([["question", "checked_tools", column], ["A", "refund", cell]]))
