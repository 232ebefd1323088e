"""A model's right reply loses no fact, and an undo takes back only what was meant."""

import pytest

from support.calling import call
from support.chats import model, profile, set_profile, talk

REPLACEMENTS = [
    ("assistant manager", "manager", "I was promoted to manager.", "The user is a manager."),
    ("manager", "assistant manager", "I stepped down to assistant manager.", "The user stepped down."),
    ("assistant manager", "manager", "Me ascendieron a gerente.", "From assistant manager to manager."),
    ("manager", "senior manager", "Me ascendieron.", "From manager to senior manager."),
    ("New York", "York", "I moved to York.", "The user moved."),
    ("does not eat meat", "eats meat", "I eat meat again.", "The user eats meat."),
    ("eats meat", "does not eat meat", "I don't eat meat any more.", "The user gave up meat."),
    ("不吃肉", "吃肉", "我又吃肉了。", "The user eats meat again."),
]


@pytest.mark.parametrize(("old", "new", "words", "news"), REPLACEMENTS)
@pytest.mark.parametrize(
    "reply", ["End fact: {0}\nAdd fact: {1}", "Add fact: {1}\nEnd fact: {0}", "Change fact: {0} -> {1}"]
)
def test_a_value_replaces_one_that_it_contains_or_is_a_part_of(old, new, words, news, reply):
    set_profile({"fact": old})
    talk(words, using=model(changes=[f"News: {news}", reply.format(old, new)]))
    assert profile() == {"fact": new}


def test_the_new_value_is_kept_where_the_check_doubts_the_ending():
    set_profile({"job": "assistant manager"})
    changes = ["End job: assistant manager", "Add job: manager"]
    talk("They made me manager.", using=model(changes=changes, has_ended="no"))
    assert profile() == {"job": ["assistant manager", "manager"]}


@pytest.mark.parametrize("added", ["assistant manager", "manager"])
def test_an_ended_value_does_not_come_back_from_the_news_of_its_ending(added):
    set_profile({"job": "assistant manager"})
    changes = ["News: The user quit as assistant manager.", "End job: assistant manager", f"Add job: {added}"]
    talk("I quit.", using=model(changes=changes))
    assert profile() == {}


@pytest.mark.parametrize(
    ("known", "words", "added", "after"),
    [
        ("playing tennis", "Tennis was fun.", ["tennis"], "playing tennis"),
        ("pine nuts", "I react to all nuts too.", ["nuts"], ["pine nuts", "nuts"]),
        ("no red meat", "I do eat meat.", ["meat"], ["no red meat", "meat"]),
        (None, "Table tennis and tennis.", ["table tennis", "tennis"], ["table tennis", "tennis"]),
        ("no", "Nuts make me ill.", ["nuts"], "nuts"),
    ],
)
def test_a_part_of_a_present_value_is_new_only_where_something_sets_it_apart(known, words, added, after):
    set_profile({"fact": known})
    talk(words, using=model(changes=[f"Add fact: {value}" for value in added]))
    assert profile() == {"fact": after}


@pytest.mark.parametrize(
    ("words", "news", "value"),
    [
        ("I don't eat meat.", "The user avoids meat.", "does not eat meat"),
        ("I never touch alcohol.", "The user avoids alcohol.", "no alcohol"),
        ("I gave up alcohol.", "The user gave up alcohol.", "no alcohol"),
        ("I don't drink.", "The user does not drink.", "no alcohol"),
        ("I don't eat ham.", "The user avoids ham.", "never eats ham"),
        ("No como carne.", "The user does not eat meat.", "does not eat meat"),
        ("Je ne bois jamais d'alcool.", "The user avoids alcohol.", "pas d'alcool"),
        ("Ich esse nie Ei.", "The user avoids eggs.", "kein Ei"),
        ("En syö lihaa.", "The user does not eat meat.", "ei lihaa"),
        ("我不吃肉。", "The user does not eat meat.", "no meat"),
        ("Odio el apio.", "The user hates celery.", "no celery"),
    ],
)
def test_a_negative_fact_is_stored(words, news, value):
    talk(words, using=model(changes=[f"News: {news}", f"Add diet: {value}"]))
    assert profile() == {"diet": value}


@pytest.mark.parametrize(
    ("words", "changes", "after"),
    [
        ("I don't smoke.", ["Add smokes: no"], {"smokes": "no"}),
        ("I have no allergies.", ["Add allergies: none"], {"allergies": "no"}),
        ("No thanks.", ["Add allergies: none", "Add smokes: no"], {}),
        ("Hello.", ["Add diet: no alcohol"], {}),
        ("I don't know.", ["Add allergies: no kiwi"], {}),
        ("Tengo setenta años.", ["News: The user is 70.", "Add age: 70"], {"age": 70}),
        ("J'adore la musique.", ["News: The user loves music.", "Add likes: music"], {"likes": "music"}),
        ("Hello.", ["News: The user is a locksmith.", "Add job: locksmith"], {}),
    ],
)
def test_a_value_needs_support_in_the_turn_and_may_share_plain_words_with_the_examples(words, changes, after):
    talk(words, using=model(changes=changes))
    assert profile() == after


@pytest.mark.parametrize("request_", ["Forget my city.", "Forget what I just said.", "Forget about Oslo."])
def test_an_undo_after_a_forget_changes_nothing(request_):
    shown = talk("My age is 64.", "My city is Oslo.", request_, "yes", "Undo that.", "Undo that.")
    assert shown.count("There is no change to take back.") == 2
    assert profile() == {"age": 64}


def test_an_undo_after_a_forget_brings_back_no_ended_fact():
    talk("My city is Bergen.", "My city is Oslo.", "Forget what I just said.", "yes", "Undo that.", "yes")
    assert profile() == {}


def test_an_undo_after_erasing_only_a_turn_changes_nothing():
    talk("My age is 64.", "I argued with Zebedee.", "Forget about Zebedee.", "yes", "Undo that.", "yes")
    assert profile() == {"age": 64}


def test_a_forget_stops_the_undo_of_later_chats_and_commands():
    talk("My age is 64.", "My city is Oslo.")
    call("profile", "forget", "city")
    talk("My job is baker.", "Undo that.", "Undo that.", "yes")
    refused = call("profile", "undo")
    assert refused.status == 2
    assert "A forget is final" in refused.err
    assert profile() == {"age": 64}


def test_a_change_before_a_forget_is_undone_by_its_number():
    talk("My age is 64.", "My city is Oslo.")
    call("profile", "forget", "city")
    (change,) = call("profile", "history", "--json").lines
    assert call("profile", "undo", change["id"]).status == 0
    assert profile() == {}


@pytest.mark.parametrize("between", [["Nice day."], ["Forget my hat."], ["Forget my age.", "No."]])
@pytest.mark.parametrize(("answer", "after"), [("No.", {"age": 64}), ("Yes, undo it.", {})])
def test_an_undo_after_a_turn_that_changed_nothing_asks_first(between, answer, after):
    shown = talk("My age is 64.", *between, "Undo that.", answer)
    assert "an earlier one: age: 64. Shall I take it back?" in shown
    assert profile() == after


@pytest.mark.parametrize(("answer", "after"), [([], {"age": 64}), (["Sí."], {})])
def test_an_undo_of_an_earlier_chat_asks_first(answer, after):
    talk("My age is 64.")
    assert "age: 64. ¿Lo deshago?" in talk("Deshaz eso.", *answer)
    assert profile() == after


def test_undos_in_a_row_go_back_turn_by_turn_and_stop_at_the_start_of_the_chat():
    set_profile({"name": "Ann"})
    shown = talk("My age is 64.", "My city is Oslo.", "Undo that.", "Undo that.", "Undo that.")
    assert shown.count("I took that back") == 2
    assert profile() == {"name": "Ann"}


def test_a_yes_takes_back_the_change_that_was_named_and_not_a_later_one():
    def agree_after_another_change():
        set_profile({"age": 64, "city": "Oslo"})
        return "yes"

    talk("My age is 64.", "Nice day.", "Undo that.", agree_after_another_change)
    assert profile() == {"city": "Oslo"}


def test_undoing_an_addition_by_its_number_leaves_a_later_value():
    talk("My city is Bergen.", "My city is Oslo.")
    first, _ = call("profile", "history", "--json").lines
    call("profile", "undo", first["id"])
    assert profile() == {"city": "Oslo"}


@pytest.mark.parametrize("answer", ["Undo it.", "Please take that back."])
def test_an_undo_in_answer_to_the_offer_to_erase_keeps_the_fact(answer):
    talk("My age is 64.", "Forget my age.", answer)
    assert profile() == {"age": 64}
