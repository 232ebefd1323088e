import re
from itertools import product
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headway import Form, HeadwayError
from headway.core import patterns
from headway.core.forms import allowed, excluding, read_form

WORDS = ["".join(letters) for length in range(5) for letters in product("ab", repeat=length)]
small_patterns = st.recursive(
    st.sampled_from(["a", "b", "[ab]", "[^a]"]),
    lambda inner: (
        st.builds("{}{}".format, inner, inner)
        | st.builds("(?:{}|{})".format, inner, inner)
        | st.builds("(?:{}){}".format, inner, st.sampled_from(["?", "*", "+", "{2}", "{1,2}"]))
    ),
    max_leaves=5,
)


def as_regex(node):
    match node:
        case None:
            return "(?!)"
        case patterns.Chars(ranges):
            return (
                "["
                + "".join(f"\\U{low:08x}-\\U{min(high, 127):08x}" for low, high in ranges if low < 127)
                + "\0]"
            )
        case patterns.Chain(items):
            return "".join(map(as_regex, items))
        case patterns.Either(options):
            return f"(?:{'|'.join(map(as_regex, options))})"
    return f"(?:{as_regex(node.item)}){{{node.least},{'' if node.most is None else node.most}}}"


@given(small_patterns, st.sets(st.sampled_from(WORDS), max_size=8))
def test_taking_words_out_leaves_exactly_the_rest(pattern, words):
    rest = re.compile(as_regex(patterns.without(patterns.parse(pattern), words)))
    assert {word for word in WORDS if rest.fullmatch(word)} == {
        w for w in WORDS if re.fullmatch(pattern, w)
    } - words


@pytest.mark.parametrize("pattern", [r"^\d{2,3}$", r"(go|take) \w+", r"[^\W\d]\s.", r"\D\S\W", "é+"])
def test_samples_fit(pattern):
    form, random = Form(pattern), Random(0)
    assert all(form.fits(form.sample(random)) for _ in range(100))


def test_a_form_can_be_used_up():
    form = excluding(Form("[0-2]"), ["0", "2", "junk"])
    assert (form.excluded, form.sample(Random(0))) == (("0", "2"), "1")
    assert allowed(excluding(form, ["1"])) is None
    assert allowed(excluding(Form(choices=("a",)), ["a"])) is None


def test_a_set_of_actions_has_one_order():
    assert read_form({"b", "c", "a"}).choices == ("a", "b", "c")


@pytest.mark.parametrize("pattern", ["(", "(?=a)b", r"(a)\1", r"\bword"])
def test_a_pattern_that_no_grammar_can_hold_is_refused(pattern):
    with pytest.raises(HeadwayError, match="cannot be used"):
        Form(pattern)
