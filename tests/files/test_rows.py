import gzip
import json
import pickle
import sys
import zipfile
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headway.core.errors import UsageError
from headway.files.rows import read_rows
from headway.files.table import LARGEST_FILE, row_error

WANTED = ("question", "input", "problem", "prompt", "answer", "target", "ideal", "expected")
MMLU = ("question", "a", "b", "c", "d", "answer")
ROWS = [{"input": "One?", "target": "1"}, {"input": "Two?", "target": "2"}]
TABLE = [["input", "target"], ["One?", 1], ["Two?", 2]]
CSV = "input,target\nOne?,1\nTwo?,2\n"


def values(path, wanted=WANTED, **options):
    return [row.values for row in read_rows(path, "data file", wanted, **options)]


def last_place(path):
    row = pickle.loads(pickle.dumps(read_rows(path, "data file", WANTED)[-1]))
    return str(row_error(path, row.line, "")).removeprefix(f"{path}, ").rstrip(": ")


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save("cases.xlsx")
    return Path("cases.xlsx")


def parquet(columns, **options):
    pq.write_table(pa.table(columns), "cases.parquet", **options)
    return Path("cases.parquet")


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        {"canary": "a ] b", "tags": ["x"], "examples": ROWS},
        {"authors": [{"name": "Ann"}], "meta": {"data": [{"input": "no"}]}, "data": ROWS},
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_rows_may_be_listed_or_wrapped(content, indent):
    assert values(saved("cases.json", json.dumps(content, indent=indent))) == ROWS


def test_two_lists_of_rows_are_refused():
    with pytest.raises(UsageError, match=r"several lists .*: train, test\. Keep one"):
        values(saved("cases.json", json.dumps({"train": ROWS, "test": ROWS})))


@pytest.mark.parametrize(
    "row",
    [
        {"input": [{"role": "user", "content": "Hi"}], "ideal": "x"},
        {"question": "Three?", "answer": "3", "examples": ROWS},
    ],
)
def test_a_single_row_with_a_list_is_no_wrapper(row):
    assert values(saved("cases.jsonl", json.dumps(row))) == [row]


def test_a_json_row_is_named_by_its_line_or_else_its_number():
    assert last_place(saved("a.json", json.dumps({"rows": ROWS}, indent=1))) == "line 7"
    assert last_place(saved("b.json", json.dumps({"rows": ROWS}))) == "row 2"
    assert last_place(saved("c.json", json.dumps(ROWS))) == "row 2"
    with pytest.raises(UsageError, match="row 3: Each row must be a JSON object"):
        values(saved("d.json", json.dumps({"rows": [*ROWS, 5]})))
    with pytest.raises(UsageError, match="stopped at line 9"):
        values(saved("e.json", json.dumps({"rows": ROWS}, indent=1).replace('"2"', "two")))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.jsonl.gz", "\n".join(map(json.dumps, ROWS))),
        ("cases.JSON.GZ", json.dumps({"cases": ROWS}, indent=2)),
        ("cases.csv.gz", CSV),
    ],
)
def test_gzip_is_unpacked(name, text):
    assert values(saved(name, gzip.compress(text.encode()))) == ROWS


@pytest.mark.parametrize("name", ["cases.xls", "cases.csv.gz", "cases.parquet"])
def test_text_is_read_under_any_name(name):
    assert values(saved(name, "PAR1 results\n" + CSV)) == ROWS


def test_other_wanted_names_in_a_title_or_a_row_do_not_move_the_header():
    table = [
        ["Problem"],
        ["Prompt", "Be brief"],
        ["input", "target", "note"],
        ["question", "answer", "ideal"],
    ]
    rows = [{"input": "question", "target": "answer", "note": "ideal"}]
    assert values(saved("cases.csv", "\n".join(map(",".join, table)))) == rows
    assert values(workbook(cases=table)) == rows


def test_an_untidy_workbook_reads_like_a_clean_one():
    untidy = [[], ["Problem"], [None, " Input ", "TARGET"], [None, "One? ", 1], [], [None, "input", "target"]]
    path = workbook(
        notes=[["input", "what is asked"], ["target", "what is right"]],
        old=TABLE,
        cases=[*untidy, [None, "Two?", 2.0]],
        hidden=["old"],
    )
    assert [{name: row[name] for name in ("input", "target")} for row in values(path)] == ROWS
    assert last_place(path) == "row 7"


def test_a_workbooks_cells_come_as_from_json():
    cells = [12.0, 0.1 + 0.2, 1e-7, 0, "007", False, None, date(2024, 1, 2), datetime(2024, 1, 2, 3), time(9)]
    path = workbook(cases=[["question", "answer"], *(["q", cell] for cell in cells)])
    assert [row["answer"] for row in values(path)] == [
        "12", "0.3", "0.0000001", "0", "007", False, None, "2024-01-02", "2024-01-02T03:00:00", "09:00:00",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ({"train": TABLE, "test": TABLE}, "several sheets: train, test"),
        ({"cases": [["q", "a"], [1, 2]]}, "no header .* It starts: q, a"),
        ({"cases": [["input", "Input"], [1, 2]]}, "row 1: The column input is there twice"),
        ({"cases": TABLE[:1]}, "has no rows"),
        ({}, "has no rows"),
    ],
)
def test_a_workbook_without_one_clear_table_is_refused(sheets, cause):
    with pytest.raises(UsageError, match=cause):
        values(workbook(**sheets))


def test_opendocument_is_read():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in TABLE)
    with zipfile.ZipFile("cases.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="cases">{rows}</table:table>')
    assert values(Path("cases.ods")) == ROWS


def test_the_header_is_optional_in_workbooks_and_parquet():
    row = ["Two?", 1, 2, 3, 4, "B"]
    paths = (
        lambda: workbook(notes=[["Read me"]], cases=[["Anatomy"], [], [None, *row]]),
        lambda: workbook(cases=[[name.upper() for name in MMLU], row]),
        lambda: parquet({str(index): [cell] for index, cell in enumerate(row)}),
        lambda: parquet({name: [cell] for name, cell in zip(MMLU[::-1], row[::-1], strict=True)}),
    )
    for path in paths:
        assert values(path(), MMLU, header_is_optional=True) == [dict(zip(MMLU, map(str, row), strict=True))]


def test_parquet_cells_come_as_from_json():
    path = parquet(
        {
            "Input": [None, [{"role": "user", "turn": 1}]],
            "ideal": [float("nan"), 12.0],
            "short": pa.array([None, [0.1]], pa.list_(pa.float32())),
            "long": [None, 2**62 + 1],
            "price": [None, Decimal("1.10")],
            "day": [None, datetime(2024, 1, 2)],
            "map": pa.array([None, [("a", True)]], pa.map_(pa.string(), pa.bool_())),
            "picture": [None, b"\x89PNG\0"],
        }
    )
    assert values(path) == [
        {
            "input": [{"role": "user", "turn": "1"}],
            "ideal": "12",
            "short": ["0.1"],
            "long": "4611686018427387905",
            "price": "1.10",
            "day": "2024-01-02",
            "map": {"a": True},
            "picture": None,
        }
    ]
    assert last_place(path) == "row 2"


def test_a_file_that_is_cut_short_is_refused():
    for path in saved("a.csv.gz", gzip.compress(CSV.encode())), workbook(a=TABLE), parquet({"input": [1]}):
        with pytest.raises(UsageError, match=r"cannot be (read|unpacked)"):
            values(saved(path, path.read_bytes()[:-12]))


def test_what_unpacks_past_the_limit_is_refused():
    large = b" " * (LARGEST_FILE + 1)
    with zipfile.ZipFile(workbook(cases=TABLE), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/large.xml", large)
    repeated = pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 100_000])
    for path in (
        saved("cases.csv.gz", gzip.compress(large, 1)),
        Path("cases.xlsx"),
        parquet({"input": repeated}, store_schema=False),
    ):
        with pytest.raises(UsageError, match="unpacks to more than the limit of 64 MB"):
            values(path)


def test_too_many_cells_are_refused():
    book = openpyxl.load_workbook(workbook(cases=TABLE))
    book["cases"]["XFD1048576"] = "stray"
    book.save("cases.xlsx")
    for path in Path("cases.xlsx"), parquet({"input": pa.nulls(5_000_001)}):
        with pytest.raises(UsageError, match="limit of 5,000,000 cells"):
            values(path)


def test_the_missing_extra_is_named(monkeypatch):
    paths = workbook(cases=TABLE), parquet({"input": [1]})
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for path in paths:
        with pytest.raises(UsageError, match="needs the extra 'tables'"):
            values(path)
