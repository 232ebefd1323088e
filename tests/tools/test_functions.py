import asyncio
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pydantic
import pytest

import headway
from headway import Tool
from headway.tools.base import BadCall
from headway.tools.calculator import calculator
from support import against_5918, column, responses_to, saying


@dataclass
class Forecast:
    city: str
    days: int


def forecast(city: str, days: int = 1, unit: Literal["C", "F"] = "C") -> Forecast:
    """The weather
    to come.

    Args:
        city: Where.
    """
    return Forecast(city, days)


def test_the_schema_comes_from_the_signature_and_the_docstring():
    model = headway.ScriptedModel(["Sunny."])
    headway.ask("Go.", tools=[forecast], model=model, native=True)
    (spec,) = model.requests[0].options.tools
    assert (spec.name, spec.description, spec.parameters["required"]) == (
        "forecast",
        "The weather to come.",
        ["city"],
    )
    assert spec.parameters["properties"] == {
        "city": {"type": "string", "description": "Where."},
        "days": {"type": "integer", "default": 1},
        "unit": {"type": "string", "enum": ["C", "F"], "default": "C"},
    }


def test_arguments_are_checked_and_bad_ones_are_observations():
    plain, numeric, whole, bad, unknown = responses_to(
        [forecast],
        "FORECAST New York",
        "FORECAST 1e3",
        'FORECAST {"city": "Oslo",\n"days": "3"}',
        'FORECAST {"city": "Oslo", "days": "many"}',
        'FORECAST {"city": "Oslo", "hours": 1}',
    )
    assert (plain, numeric, whole) == (
        '{"city":"New York","days":1}',
        '{"city":"1e3","days":1}',
        '{"city":"Oslo","days":3}',
    )
    assert "days: Input should be a valid integer" in bad
    assert "hours" in unknown
    assert column(headway.load(), "valid")[:5] == [True, True, True, False, False]


def test_failures_and_hangs_are_observations():
    def divide(json: int, /):
        return 1 / json

    def stall():
        time.sleep(3)

    async def doze():
        await asyncio.sleep(300)

    tools = [divide, *(Tool(hang, timeout=0.05, safe_to_repeat=True) for hang in (stall, doze))]
    assert responses_to(tools, "DIVIDE 4", "DIVIDE 0", "STALL", "DOZE") == [
        "0.25",
        "Error: ZeroDivisionError: division by zero",
        "Error: stall did not finish within 0.05 s.",
        "Error: doze did not finish within 0.05 s.",
    ]


def test_approval_can_be_a_function():
    tool = Tool(forecast, approve=lambda name, text: text == "Oslo")
    assert ["approval" in one for one in responses_to([tool], "FORECAST Oslo", "FORECAST Rome")] == [
        False,
        True,
    ]


def test_any_task_can_be_run_with_tools():
    model = saying("CALCULATOR 5900 + 18", "5918")
    run = against_5918(model, tools=["calculator"], guard="block")
    assert column(run, "observation") == ["RESPONSE 5918", "You Won!"]
    assert "CALCULATOR <expression>" in model.requests[0].messages[1].text
    assert [model.requests[0].options.form.fits(one) for one in ("CALCULATOR 1", "1234", "12")] == [
        True,
        True,
        False,
    ]
    headway.replay()


def test_two_tools_cannot_share_a_name():
    with pytest.raises(headway.HeadwayError, match="Two tools"):
        responses_to([forecast, "FORECAST=calculator"])


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("(2 + 3) * 4^2", "80"),
        ("0.1 + 0.2", "0.3"),
        ("$1,200 / 3 =", "400"),
        ("max(1,234)", "234"),
        ("2**64", str(2**64)),
        ("round(pi, 2)", "3.14"),
    ],
)
def test_the_calculator(expression, value):
    assert calculator(expression) == value


@pytest.mark.parametrize(
    "expression",
    [
        "9**9**9",
        "1/0",
        "__import__('os')",
        "(1).real",
        "'a' * 9",
        "1e999",
        "(-1)**0.5",
        "-" * 499 + "(",
        "1+" * 300,
        "\0",
        "",
    ],
)
def test_the_calculator_refuses_all_else(expression):
    with pytest.raises(BadCall):
        calculator(expression)


def test_the_file_reader_keeps_to_its_folder():
    Path("docs/sub").mkdir(parents=True)
    Path("docs-private").mkdir()
    for name in ("secret.txt", "docs-private/secret.txt", "docs/.env"):
        Path(name).write_text("classified")
    Path("docs/note.txt").write_bytes("one\r\ntwo".encode("utf-16"))
    Path("docs/photo.png").write_bytes(b"\x89PNG\0")
    Path("docs/link").symlink_to("../secret.txt")
    ways_out = [
        "../secret.txt",
        Path("secret.txt").resolve(),
        "link",
        "sub/../../docs-private/secret.txt",
        ".env",
        "a\0b",
        "photo.png",
        "none",
    ]
    listing, note, *refusals = responses_to(
        ["files:docs"], "FILES .", "FILES note.txt", *(f"FILES {way}" for way in ways_out)
    )
    assert (listing, note) == ("link\nnote.txt\nphoto.png\nsub/", "one\ntwo")
    assert [one.startswith("Error:") and "classified" not in one for one in refusals] == [True] * len(
        ways_out
    )


def test_a_long_file_is_read_in_parts():
    Path("long.txt").write_text("a" * 140 + "b" * 100)
    first, second = responses_to(
        [Tool("files:.", max_output=200)], "FILES long.txt", 'FILES {"path": "long.txt", "start": 140}'
    )
    assert (first, second) == ("a" * 140 + "\n(There is more, from start 140.)", "b" * 100)


def test_an_approval_that_is_not_a_bool_approves_nothing():
    with pytest.raises(headway.HeadwayError, match="True or False"):
        responses_to([Tool(forecast, approve=lambda name, text: "no")], "FORECAST Oslo")


def test_input_is_never_dropped_or_bent():
    def two(a: int = 1, b: int = pydantic.Field(2, description="More.")):
        return a + b

    def maybe(city: str | None = None):
        return city

    dropped, *right = responses_to([two, maybe], "TWO 5, 7", "TWO", 'TWO {"b": 9}', "MAYBE 1.10")
    assert (dropped[:6], right) == ("Error:", ["3", "10", "1.10"])
