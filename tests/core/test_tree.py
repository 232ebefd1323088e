"""Which call a request continues, and what it adds."""

from headway.core.messages import Message
from headway.core.tree import Tree

SYSTEM = Message("system", "Be brief.")


def user(text):
    return Message("user", text)


def reply(text):
    return Message("assistant", text)


def nodes_of(*calls):
    tree = Tree()
    return [
        tree.add(("agent", number), "agent", tuple(asked), said) for number, (asked, said) in enumerate(calls)
    ]


def conversations(nodes):
    return [node.link.conversation for node in nodes]


def test_a_trimmed_history_whose_replies_are_all_alike_is_one_conversation():
    trimmed = [SYSTEM, user("Go."), reply("Again."), user("No.")]
    nodes = nodes_of((trimmed[:2], reply("Again.")), *[(trimmed, reply("Again."))] * 3)
    assert conversations(nodes) == [1, 1, 1, 1]
    assert [node.added for node in nodes[1:]] == [[user("No.")]] * 3


def test_another_sample_of_a_request_branches_off():
    asked = [user("Go."), reply("Where?"), user("Home.")]
    first, _, sample = nodes = nodes_of((asked[:1], asked[1]), (asked, reply("Yes.")), (asked, reply("No.")))
    assert conversations(nodes) == [1, 1, 2]
    assert sample.link.continues == first.key
    assert sample.added == [user("Home.")]


def test_a_request_that_is_sent_again_after_a_failure_adds_nothing():
    asked = [user("Go."), reply("Where?"), user("Home.")]
    nodes = nodes_of((asked[:1], asked[1]), (asked, None), (asked, reply("Yes.")))
    assert conversations(nodes) == [1, 1, 1]
    assert [message for node in nodes for message in node.messages] == [*asked, reply("Yes.")]


def test_an_edit_to_the_history_is_added_once():
    edited = [user("Go, in short."), reply("Where would you like to go?"), user("Home.")]
    longer = [*edited, reply("Yes."), user("Now.")]
    nodes = nodes_of(([user("Go.")], edited[1]), (edited, longer[3]), (longer, reply("Done.")))
    assert conversations(nodes) == [1, 1, 1]
    assert [node.added for node in nodes[1:]] == [[edited[0], user("Home.")], [user("Now.")]]
