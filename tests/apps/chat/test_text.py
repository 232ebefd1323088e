from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headway.apps.chat.farewell import is_goodbye
from headway.apps.chat.reply_filter import ReplyFilter, asks_for_json

REPLIES = {
    'Nice! {"dog_name": "Rex"}': "Nice!",
    'Nice!\n\n```json\n{\n  "a": {"b": "}"},\n\n  "c": 1\n}\n```\n': "Nice!",
    '{"age": 65} Happy birthday!': "Happy birthday!",
    'Nice! {"age": 65, "name": "An': "Nice!",
    "Nice! {'age': 65,, }\nAnd you?": "Nice!\nAnd you?",
    'Nice! {"age": 65\n\nAnd you?': "Nice!\n\nAnd you?",
    "Nice!\n**JSON:**\n{age: 65}": "Nice!",
    'Nice! [{"a": 1}, {"b": 2}]': "Nice!",
    "Nice! {dog-name: Rex} {age 64}": "Nice!",
    'Nice! {\n // new\n "a": 1}}': "Nice!",
    "Nice! {'a': 'x}y', 'b': 2}": "Nice!",
    'Nice!\n```json\n"a": 1\n```': "Nice!",
    "Nice!\n```json\n{": "Nice!",
    "<think>Be kind.</think>Hello.": "Hello.",
    "The set {1, 2} has 2 < 3 members.\nFacts: few.\nNew ones [too]": None,
}


def through(reply_filter, text, cuts):
    edges = sorted({0, len(text), *(cut % len(text) for cut in cuts)})
    return "".join([*(reply_filter.add(text[a:b]) for a, b in pairwise(edges)), reply_filter.finish()])


@pytest.mark.parametrize("reply", REPLIES)
@given(st.lists(st.integers(0, 200), max_size=8) | st.just(range(200)))
def test_json_is_never_shown_however_it_is_split(reply, cuts):
    assert through(ReplyFilter(), reply, cuts) == (REPLIES[reply] or reply)


def test_plain_words_are_not_held_back():
    assert ReplyFilter().add("Hello there. How") == "Hello there. How"


def test_json_that_was_asked_for_stays():
    asked = [
        "Give me that as an object.",
        "Write the code for it.",
        "My zip code is 90210.",
        "I saw a TV program.",
    ]
    assert list(map(asks_for_json, asked)) == [True, True, False, False]
    assert through(ReplyFilter(keep_json=True), 'Here: {"a": 1}', range(20)) == 'Here: {"a": 1}'


@pytest.mark.parametrize(
    "words",
    [
        "goodbye",
        "GOODBYE!!",
        "Good-bye.",
        " good bye… ",
        "Okay, goodbye",
        "I must go. Goodbye, my friend!",
        "Goodbye Raven!",
        "I have to go now goodbye",
        "thank you goodbye",
        "Goodbye, see you tomorrow, take care",
    ],
)
def test_a_goodbye(words):
    assert is_goodbye(words)


@pytest.mark.parametrize(
    "words",
    [
        "I never said goodbye",
        "Goodbye is a sad word.",
        "How do you say 'goodbye'?",
        "She said, goodbye.",
        "Goodbye, Columbus is my favourite novel.",
        "We waved, goodbye, and then we left for home",
        "Goodbye, my dog died today",
        "Goodbye? No!",
        "He told me, 'goodbye'",
        "I kissed her goodbye.",
        "",
    ],
)
def test_no_goodbye(words):
    assert not is_goodbye(words)
