import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headway.files.toml_writing import as_toml, with_key
from headway.runner.improve.prompt_files import agent_file_with

VALUES = st.recursive(
    st.text() | st.integers(-99, 99) | st.booleans() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60)
@given(st.dictionaries(st.text(), VALUES, max_size=4))
def test_what_is_written_reads_back(values):
    assert tomllib.loads(as_toml(values)) == values


def test_one_key_changes_and_the_other_lines_stay():
    text = '# Mine\nnote = """\nsize = 1\n"""\nSize = 2  # of all\n[part]\nsize = 3\n'
    assert with_key(text, "size", 9) == text.replace("Size = 2", "Size = 9")
    assert with_key(text, "note", None) == "# Mine\nSize = 2  # of all\n[part]\nsize = 3\n"
    assert with_key(text, "kind", "a") == f'kind = "a"\n{text}'


@pytest.mark.parametrize(
    "text", ['\nsay """hi"""\n', 'ends "\n"', "a\\\nb", "a\r\nb", "\x1b[0m\x7f\n", "\x1b"]
)
def test_any_prompt_reads_back(text):
    assert tomllib.loads(as_toml({"persona": text})) == {"persona": text}


def test_an_improved_agent_keeps_its_comments_in_another_folder():
    Path("notes").mkdir()
    agent = Path("agent.toml").absolute()
    agent.write_text('persona = "Old."\n# Why these.\n[tools]\nREAD = "files:notes"  # Only these.\n')
    text = agent_file_with(agent, "New.", agent.parent / "improved")
    assert "# Why these." in text
    assert "# Only these." in text
    assert tomllib.loads(text) == {"persona": "New.\n", "tools": {"READ": f"files:{Path('notes').resolve()}"}}
