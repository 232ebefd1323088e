import pytest
from hypothesis import given
from hypothesis import strategies as st

from headway import Form, ToolSpec
from headway.agents.replies import _read_dressed, read_reply

DIGITS = Form("[0-9]{4}")


@pytest.mark.parametrize(
    "reply",
    [
        "THOUGHT: hm\nACTION: 0123",
        "1. Thought: hm\n2. Action: 0123\n3. Observation: 1 right\nThought: next\nAction: 5678",
        "- THOUGHT: hm\n- ACTION: 0123\n- OBSERVATION: none\n\nTHOUGHT: y\nACTION: 5678",
        "THOUGHT: hm ACTION: 0123 OBSERVATION: none THOUGHT: y ACTION: 5678",
        "THOUGHT: hm ACTION: 0123\nOBSERVATION: 1 right\nTHOUGHT: y\nACTION: 5678",
        "THOUGHT: hm\nAction 1: 9999\nObservation 1: nothing\nSo now\nACTION: 0123",
        "<think>hm, I need a <think> tag\n</think>\nACTION: 0123",
        "THOUGHT: hm\n**ACTION: 0123**.",
        "\ufeffTHOUGHT: hm\n**Action:**0123",
        "**THOUGHT:** hm\n- **ACTION:** 0123",
        "THOUGHT: hm\n> ACTION: 0123",
        "**Thought**\nhm\n**Action**\n0123",
        "Thought: hm. Action: 0123",
        "THOUGHT: hm ACTION: 0123",
        "THOUGHT: hm, no <think> tags.\nACTION: 0123",
        "THOUGHT: hm\nAction: 0123\nACTION: 4567",
        "THOUGHT: hm\nAction 1: 9999 gave 0.\nAction 2: 8888 gave 1.\nSo try new.\nACTION: 0123",
        "THOUGHT: hm, so far:\nAction: 9999 -> 0 right\nSo try new.\nACTION: 0123",
        "Let me review:\n- Action: 9999 (0 right)\n\nTHOUGHT: hm\nACTION: 0123",
        "THOUGHT: hm. ACTION: 9999 is silly. I go with another. ACTION: 0123",
        "[THINK]hm\nACTION: 9999\n[/THINK]\nACTION: 0123",
        "<seed:think>hm</seed:think>\nACTION: 9999\n</think>\nACTION: 0123",
        'Here:\n```\n{"thought": "hm", "action": "0123"}\n```',
        "THOUGHT: hm\r\nACTION: 0123\r\n",
        "**THOUGHT:** hm\n**ACTION:** 0123",
        "**Thought**: hm\n**Action**: **0123**",
        "THOUGHT: hm\n**ACTION: 0123**",
        "thought: hm\naction:0123",
        "Thought 1: hm\nAction 1: 0123",
        "### Thought\nhm\n\n### Action\n0123",
        "- Thought: hm\n- Action: `0123`",
        "1. THOUGHT: hm\n2. ACTION: 0123",
        "```\nTHOUGHT: hm\nACTION: 0123\n```",
        "THOUGHT: hm\n```text\nACTION: 0123\n```",
        "THOUGHT: hm\nACTION:\n```text\n0123\n```",
        "THOUGHT: hm\nACTION:\n\n0123",
        "THOUGHT: hm\nACTION: 0123\nOBSERVATION: You Won!\nTHOUGHT: again\nACTION: 9999",
        "THOUGHT: hm\nACTION: 0123\nACTION: 4567",
        "THOUGHT: hm\nACTION: 0123 ACTION: 4567",
        "THOUGHT: hm\nACTION: 0123 OBSERVATION: none right",
        "<think>\nACTION: 9999\n</think>\nTHOUGHT: hm\nACTION: 0123",
        "ACTION: 9999\n</think>THOUGHT: hm\nACTION: 0123",
        "<THINKING>hm</THINKING>ACTION: 0123",
        '{"thought": "hm", "action": "0123"}',
        '```json\n{"Thought": "hm", "Action": "0123"}\n```',
    ],
)
@pytest.mark.parametrize("form", [DIGITS, None])
def test_dressed_up_replies(reply, form):
    reading = read_reply(reply, form)
    assert reading.action == "0123"
    assert reading.thought.startswith("hm")


@pytest.mark.parametrize(
    "written",
    [
        '"0123"',
        "0123.",
        "[0123]",
        "<0123>",
        "0123 (to test)",
        "*0123*.",
        "(0123)",
        "0123<|im_end|>",
        "0123 - new",
        "0123 # new",
    ],
)
def test_the_form_tells_the_action_from_its_wrapping(written):
    assert read_reply(f"ACTION: {written}", DIGITS).action == "0123"


@pytest.mark.parametrize(
    "written",
    [
        *("01234", "012", "2 digits", "0 1 2 3", "guess 0123", "0123.5", "0123 5", "0123 + 30"),
        *("0123, 4567", "0123 4567", "0123 or 4567", "0123 (or 4567)", "0123. Wait, 4567.", "0123 and 4567"),
    ],
)
def test_a_wrong_action_is_not_trimmed_into_a_right_one(written):
    assert read_reply(f"THOUGHT: 5555\nACTION: {written}\nMake your next guess.", DIGITS).action == written


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "THOUGHT: 9999",
        "THOUGHT: That was bad. ACTION: 9999 gave nothing, so I need to think more.",
        "I would guess 9999.",
        "THOUGHT: I could write ACTION: 9999 but will not.",
        "THOUGHT: my next action: 9999",
        "THOUGHT: so far\n- Action: 9999 gave nothing",
        "<think>\nACTION: 9999",
        "Okay. <think>maybe\nACTION: 9999\nhmm",
        "<think>\nACTION: 9999\n</think>",
        "<think><think></think>\nACTION: 9999\n</think>",
        "THOUGHT: 9999\nACTION:",
        "ACTION:\nTHOUGHT: 9999",
    ],
)
def test_no_move_is_taken_from_the_thought(reply):
    reading = read_reply(reply, DIGITS)
    assert reading.action is None
    assert "ACTION:" in reading.problem


def test_an_action_on_a_line_of_its_own_beats_one_in_the_thought():
    assert read_reply("THOUGHT: Hm. ACTION: 9999 failed.\nACTION: 0123", DIGITS).action == "0123"
    assert read_reply("THOUGHT: Try new digits. ACTION: 0123", DIGITS).action == "0123"


def test_an_action_that_may_have_been_cut_short_is_not_taken():
    assert "cut off" in read_reply("THOUGHT: hm\nACTION: open the", cut_off=True).problem
    assert read_reply("ACTION: 0123\nTHOUGHT: and th", DIGITS, cut_off=True).action == "0123"


def test_a_listed_action_is_matched_in_any_case():
    assert read_reply("ACTION: go north, quickly", Form(choices=("Go", "Go North"))).action == "Go North"


def test_free_actions_keep_their_own_punctuation_and_lines():
    assert read_reply('ACTION: say("a", "b").').action == 'say("a", "b").'
    assert read_reply("ACTION:\n```python\nx = 1\nprint(x)\n```\nDone.").action == "x = 1\nprint(x)"


@pytest.mark.parametrize(
    ("written", "action"),
    [
        (" if x:\n    y()\n\nz()\nOBSERVATION: Done.", "if x:\n    y()\n\nz()"),
        ('\n```python\nprint("```")\n```', 'print("```")'),
        ("\n```sh\n`ls`\n```", "`ls`"),
        ("\n````\n```\na\n```\n````", "```\na\n```"),
        ("\n```md\nRun:\n```sh\nls\n```\nDone.\n```", "Run:\n```sh\nls\n```\nDone."),
        ("\n```yaml\naction: deploy\nobservation: none\n```", "action: deploy\nobservation: none"),
        (" ```python\n    x = 1```", "    x = 1"),
        (" RUN\n```python\nprint(`a`)\n```\nI will wait.", "RUN print(`a`)"),
        (" RUN DELETE FROM shelf\nWHERE id = 1\nRESPONSE Done.", "RUN DELETE FROM shelf\nWHERE id = 1"),
    ],
)
def test_an_action_of_several_lines_stays_whole(written, action):
    reading = read_reply(f"THOUGHT: hm\nACTION:{written}", tools=[ToolSpec("run", "", {})])
    assert (reading.action, reading.dropped) == (action, False)


def test_lines_are_not_dropped_to_fit_a_form():
    assert read_reply("ACTION: DELETE FROM t\nWHERE id = 1", Form("DELETE .*")).action.endswith("id = 1")
    assert read_reply("ACTION: 0123\nOr maybe 4567.", DIGITS).action == "0123\nOr maybe 4567."


@pytest.mark.parametrize(
    ("reply", "dropped"),
    [
        ("Thought: hm\nAction: 0123\nI expect two hits. Then\nACTION: 5678", True),
        ("ACTION:\n- 0123\n- 4567", True),
        ("ACTION:\n1. 0123\n2. 4567", True),
        ("ACTION: 0123\n4567", True),
        ("ACTION: 0123 ACTION: 4567", True),
        ("ACTION:\n```\n0123\n4567\n```", True),
        ('{"action":"0123"}\n{"action":"4567"}', True),
        ("ACTION: 0123\nOBSERVATION: z\nACTION: 4567", True),
        ("ACTION:\n```\n0123\n```\nThen:\n```\n4567\n```", True),
        ("ACTION: 0123\nThat tests four digits.", False),
        ("ACTION: 0123\nOBSERVATION: z", False),
    ],
)
def test_a_second_action_is_known_to_be_dropped(reply, dropped):
    reading = read_reply(reply, DIGITS)
    assert (reading.action, reading.dropped) == ("0123", dropped)


pieces = [
    "ACTION:",
    "THOUGHT:",
    "action",
    "<think>",
    "</think>",
    "```",
    "**",
    "\n",
    " ",
    "0123",
    "{",
    "}",
    '"',
    ".",
    "#",
]


@given(st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=12).map("".join), st.booleans())
def test_any_reply_gives_an_action_or_a_reason(reply, cut_off):
    for form in (DIGITS, None):
        reading = read_reply(reply, form, cut_off)
        assert bool(reading.action) != bool(reading.problem)


@pytest.mark.parametrize(
    ("form", "written"), [(Form(choices=("go", "go north")), "go south"), (Form(r"\d+"), "1,000")]
)
def test_the_start_of_a_wrong_action_is_not_taken_for_a_right_one(form, written):
    assert read_reply(f"ACTION: {written}", form).action == written


def test_an_observation_invented_before_the_action_is_not_kept():
    reply = "THOUGHT: x\nOBSERVATION: 3 in place\nTHOUGHT: great\nACTION: 0123"
    assert read_reply(reply, DIGITS).kept == "THOUGHT: x\nTHOUGHT: great\nACTION: 0123"


PIECES = st.lists(st.sampled_from([*"a1 .*_-#>\r\t\uff1a{", "ACTION", "Thought", "0123"]), max_size=6).map(
    "".join
)


@given(PIECES, PIECES, st.sampled_from([None, DIGITS]))
def test_the_quick_way_reads_what_the_thorough_way_does(thought, action, form):
    reply = f"THOUGHT: a{thought}\nACTION: 0123{action}"
    assert read_reply(reply, form) == _read_dressed(reply, form, cut_off=False)
