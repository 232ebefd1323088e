import tomllib
import tracemalloc
from pathlib import Path

import pytest

from headway.core.errors import UsageError
from headway.files.rows import read_rows
from headway.files.toml_parsing import parse_toml
from support.calling import call

DOTS = ".".join(["a"] * 20_000)
COSTLY = {
    "key": f"{DOTS} = 1",
    "key with no value": DOTS,
    "quoted key": " . ".join(['"a.b"', "'c'"] * 5000) + " = 1",
    "header": f"[{DOTS}]\nb.c = 1",
    "array's header": f"[[{DOTS}]]",
    "inline key": f"b = {{ {DOTS} = 1 }}",
    "key after quotes": f'b = """\\""""" # "\nc = \'\'\'x\'\'\'\'\n{DOTS} = 1',
    "many keys": "".join(f"k{number}.{DOTS[:119]} = 1\n" for number in range(5000)),
    "many headers": "".join(f"[k{number}.{DOTS[:119]}]\n" for number in range(5000)),
    "lists": "a = " + "[" * 200 + "]" * 200,
    "tables": "a = " + "{a = " * 5000,
    "keys in tables": "a = " + f"{{{DOTS[:99]} = " * 30 + "1" + "}" * 30,
}


@pytest.mark.parametrize("kind", COSTLY)
def test_costly_toml_is_refused_in_little_memory(kind):
    tracemalloc.start()
    try:
        with pytest.raises(UsageError, match=r"agent\.toml.* limit"):
            parse_toml(Path("agent.toml"), COSTLY[kind])
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", ['a = "{}"', "a = '{}'", 'a = """\n"\n{} = 1"""', "a = '''\n{}'''", "# {}"])
def test_dots_in_a_text_or_a_comment_are_no_key(form):
    text = form.format(DOTS)
    assert parse_toml(Path("agent.toml"), text) == tomllib.loads(text)


@pytest.mark.parametrize(
    "words", ["run mastermind --agent long.toml", "run long.toml", "chat --no-voice --config long.toml"]
)
def test_a_command_names_the_line_of_a_long_key(words):
    Path("long.toml").write_text(f"version = 1\n{DOTS} = 1")
    assert "long.toml, line 2: This key is over the limit" in call(*words.split()).err


def test_of_very_many_wrong_keys_the_first_is_named():
    Path("agent.toml").write_text("".join(f"k{number}=1\n" for number in range(30_000)))
    assert "line 1: Unknown key 'k0'" in call("run", "mastermind", "--agent", "agent.toml").err


@pytest.mark.parametrize("header", ["input,target\n", ""])
@pytest.mark.parametrize("cell", ["x" * 150_000, "a line, and\n" * 15_000 + "so on"], ids=["line", "lines"])
def test_a_long_cell_is_read(header, cell):
    Path("cases.csv").write_text(f'{header}"{cell}",1\nshort,2\n')
    rows = read_rows(Path("cases.csv"), "cases", ["input", "target"], header_is_optional=not header)
    assert [row.values["input"] for row in rows] == [cell, "short"]


def test_an_open_quote_before_many_rows_is_named():
    Path("cases.csv").write_text('input,target\nfirst,1\n"open,2\n' + "another,3\n" * 20_000)
    with pytest.raises(UsageError, match="line 3: A quote is opened here and never closed"):
        read_rows(Path("cases.csv"), "cases", ["input", "target"])
