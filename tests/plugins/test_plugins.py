import os
from pathlib import Path
from typing import Literal

import pytest

import headway
from headway.files.text import read_text
from headway.plugins.arguments import bind
from support import command


def task(
    size: int = 1,
    ratio: float | None = None,
    hard: bool = False,
    level: Literal["easy", "hard"] = "easy",
    word="a",
    n=0,
):
    """Only its signature matters."""


def test_settings_are_converted_by_annotation_or_default():
    given = {"size": "07", "ratio": "0.5", "hard": "Yes", "level": "HARD", "word": "007", "n": "3"}
    assert bind(task, given, "task") == {
        "size": 7,
        "ratio": 0.5,
        "hard": True,
        "level": "hard",
        "word": "007",
        "n": 3,
    }


@pytest.mark.parametrize(
    ("settings", "hint"), [({"hard": "maybe"}, "true or false"), ({"level": "hrd"}, "mean hard")]
)
def test_a_bad_value_says_what_is_wanted(settings, hint):
    with pytest.raises(headway.HeadwayError, match=hint):
        bind(task, settings, "task")


def test_an_installed_plugin_is_found_and_a_broken_one_harms_nothing():
    Path("mine.py").write_text("def stubborn(observation):\n    return '1111'\n")
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    points = "[headway.agents]\nstubborn = mine:stubborn\nbroken = absent:Agent\nrandom = mine:stubborn\n"
    Path("mine-1.dist-info/entry_points.txt").write_text(points)
    environment = {**os.environ, "PYTHONPATH": "."}
    ran = command(
        "run",
        "mastermind",
        "--agent",
        "stubborn",
        "--agent",
        "random",
        "--max-steps",
        2,
        "--json",
        env=environment,
    )
    assert [line["repetition"]["mean"] for line in ran.lines] == [1, 0]
    assert "'random' is taken" in ran.err
    assert "Cannot load the agent broken" in command("list", env=environment).out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_alike_however_it_was_saved(encoding):
    Path("prompt.txt").write_bytes("Café “one”\r\ntwo".encode(encoding))
    assert read_text("prompt.txt", "prompt") == "Café “one”\ntwo"


@pytest.mark.parametrize(
    ("content", "hint"),
    [(b"PK\0\0", "not a text file"), (b"x" * (2 << 20), "limit of 1 MB")],
    ids=["zip", "huge"],
)
def test_a_file_that_is_no_prompt_is_refused(content, hint):
    Path("prompt.txt").write_bytes(content)
    with pytest.raises(headway.HeadwayError, match=hint):
        read_text("prompt.txt", "prompt")
