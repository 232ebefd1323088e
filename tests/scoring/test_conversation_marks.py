"""An answer that only looks like the expected one is no more right in a conversation than alone."""

import pytest

import headway
from support.calling import write_lines


def success(case, reply, **settings):
    write_lines("cases.jsonl", [case])
    return headway.run("qa", settings={"data": "cases.jsonl", **settings}, agent=lambda _: reply).success.mean


@pytest.mark.parametrize(
    ("answer", "reply", "is_right"),
    [
        ("Paris", "Paris (Texas)", False),
        ("Paris", "You fly to Paris (Texas) on Monday.", False),
        ("Paris", "You fly to Paris (France) on Monday.", True),
        ("approved", "approved (not really)", False),
        ("approved", "It is approved (not really), sorry.", False),
        ("shipped", "Your order has shipped (tracking 123).", True),
        ("80", "We refund $80 (to your card) today.", True),
        ("5 mW", "5 MW", False),
        ("5 mW", "It draws 5 MW in all, I find.", False),
        ("5 mW", "It draws 5 mW, which is far from 5 MW.", True),
    ],
)
def test_a_look_alike_in_a_conversation(answer, reply, is_right):
    case = {"question": "A question about France.", "user_script": ["Thanks."], "answer": answer}
    assert success(case, reply) == is_right


@pytest.mark.parametrize(("reply", "is_right"), [("It draws 5 MW.", False), ("It draws 5 mW.", True)])
def test_a_literal_pattern_keeps_a_units_case(reply, is_right):
    assert success({"question": "Power?", "answer": "5 mW"}, reply, scorer="pattern") == is_right
