"""What becomes of the profile, also when the model is wrong."""

import asyncio

import pytest

from headway.apps.chat.edits import decide
from headway.apps.chat.facts import edited, pairs_of

DOG = {"pets": ["cat", "dog"], "dog_name": "Rex", "dog_age": 3, "cat_name": "Tom", "city": "Oslo"}
NO_DOG = {"pets": ["cat"], "cat_name": "Tom", "city": "Oslo"}


def after(before, words, proposed, still_true=True, question="", believed=False):
    async def judge(key, value, words):
        return still_true

    return edited(before, asyncio.run(decide(before, proposed, question, words, judge, believed)))


def test_one_value_is_replaced_and_another_kind_adds():
    assert after({"age": 64}, "I am sixty-five now.", {"age": "65"}) == {"age": 65}
    assert after({"pet": "cat"}, "I got a dog.", {"pets": "dog"}) == {"pet": ["cat", "dog"]}
    assert after({}, "I like tea and jazz.", {"likes": ["tea", "jazz"]}) == {"likes": ["tea", "jazz"]}


@pytest.mark.parametrize(("still_true", "cars"), [(True, ["Volvo", "Fiat"]), (False, "Fiat")])
def test_in_doubt_the_model_says_whether_it_replaces_or_adds(still_true, cars):
    assert after({"car": "Volvo"}, "I drive a Fiat.", {"car": "Fiat"}, still_true) == {"car": cars}


@pytest.mark.parametrize(
    ("words", "proposed"),
    [
        ("We gave the dog away.", {"dog": None}),
        ("We gave the dog away.", {"dog_name": "None", "dog_age": "None", "pets": None}),
        ("Rex died.", {"rex": None}),
        ("Rex died.", {"dog_name": None}),
    ],
)
def test_related_keys_go_together(words, proposed):
    assert after(DOG, words, proposed) == NO_DOG


def test_a_wrong_name_does_not_take_the_dog_with_it():
    now = after(DOG, "His name is not Rex, it is Max.", {"rex": None, "dog_name": "Max"})
    assert now == DOG | {"dog_name": "Max"}


@pytest.mark.parametrize("proposed", [{"city": "Rome", "oslo": None}, {"location": "Rome", "city": None}])
def test_a_contradiction_does_not_delete_both_facts(proposed):
    assert list(after({"city": "Oslo"}, "I left Oslo and live in Rome.", proposed).values()) == ["Rome"]


def test_a_contradiction_does_not_keep_both_facts():
    assert after({"city": "Oslo"}, "I live in Rome.", {"location": "Rome"}) == {"city": "Rome"}
    assert after({"likes": ["tea", "jazz"]}, "I hate jazz.", {"dislikes": "jazz"}) == {
        "likes": ["tea"],
        "dislikes": "jazz",
    }


@pytest.mark.parametrize(
    "proposed", [{"dog_name": "Rex"}, {"dog_name": None}, {"pets": "dog", "rex": "None"}]
)
def test_saying_a_fact_twice_does_not_delete_it(proposed):
    assert after(DOG, "My dog is called Rex.", proposed) == DOG


@pytest.mark.parametrize(
    ("words", "proposed"),
    [
        ("I love jazz.", {"city": None}),
        ("I love jazz.", {"city": "Paris"}),
        ("I do not ski.", {"city": None}),
    ],
)
def test_an_unrelated_fact_is_not_retired(words, proposed):
    assert after(DOG, words, proposed) == DOG


@pytest.mark.parametrize(
    ("before", "words", "proposed"),
    [
        ({"job": "nurse"}, "I work as a nurse.", {"occupation": "a Nurse"}),
        ({"hobbies": ["hiking"]}, "I love to hike.", {"hobby": "hikes"}),
        ({"hobbies": ["playing tennis"]}, "I love tennis.", {"hobbies": "tennis"}),
        ({"hobbies": ["hiking"]}, "I go hiking a lot.", {"likes": "hiking"}),
        ({"favorite_color": "teal"}, "Teal is my colour.", {"favouriteColour": "teal"}),
        ({"dog_name": "Rex"}, "My dog is Rex.", {"pet_name": "Rex"}),
    ],
)
@pytest.mark.parametrize("believed", [False, True])
def test_a_reworded_fact_is_not_stored_twice(before, words, proposed, believed):
    assert after(before, words, proposed, believed=believed) == before


def test_one_value_may_be_two_facts():
    assert len(after({"dog_name": "Max"}, "My son is Max too.", {"son_name": "Max"})) == 2
    assert len(after({"city": "Oslo"}, "I was born in Oslo.", {"birthplace": "Oslo"})) == 2


def test_another_persons_age_is_not_the_users():
    now = after({"age": 40}, "I am tired and my daughter is seven.", {"age": 7})
    assert now == {"age": 40, "daughter_age": 7}


def test_a_question_states_nothing():
    assert after({}, "What is the capital of Peru?", {"country": "Peru"}) == {}


def test_an_ending_that_was_overlooked_is_put_to_the_model():
    assert after(DOG, "We gave the dog to a farm.", {}, still_true=False) == NO_DOG
    assert after(DOG, "We gave the dog a bone.", {}, still_true=True) == DOG


def test_a_bare_answer_is_read_with_its_question():
    assert after({}, "Yes.", {"vegetarian": True}, question="Are you vegetarian?") == {"vegetarian": True}


def test_odd_shapes_do_no_harm():
    proposed = {"dog": {"name": "Rex", "more": {"deep": 1}}, "": "Rex", "x": [], "y": "", "z": "Rex " * 200}
    assert after({}, "My dog is Rex.", proposed) == {"dog_name": "Rex"}


@pytest.mark.parametrize(
    ("before", "words", "proposed", "left"),
    [
        (
            {"son_name": ["Max", "Leo"], "son_school": "Eton"},
            "Max died last year.",
            {"son_name": None},
            {"son_name": ["Leo"], "son_school": "Eton"},
        ),
        (
            {"dog_name": "Rex", "fears": "big dogs"},
            "We gave the dog away.",
            {"dog": None},
            {"fears": "big dogs"},
        ),
        (
            {"pets": ["cat", "dog"]},
            "The dog died but I still have the cat.",
            {"pets": None},
            {"pets": ["cat"]},
        ),
        ({"car": "Honda", "hobby": "car racing"}, "I sold my car.", {"car": None}, {"hobby": "car racing"}),
        ({"city": "Paris", "paris_friend": "Luc"}, "I left Paris.", {"city": None}, {"paris_friend": "Luc"}),
        (
            {"allergies": ["peanuts"]},
            "I can't eat peanuts and now shellfish is a problem.",
            {"allergies": "shellfish"},
            {"allergies": ["peanuts", "shellfish"]},
        ),
        ({"favorite_food": "stew"}, "I just had soup.", {"favorite_food": "soup"}, {"favorite_food": "stew"}),
        ({"age": 58}, "I rang my mum. Ninety years old!", {"age": 90}, {"age": 58, "mum_age": 90}),
    ],
)
def test_only_what_has_ended_goes(before, words, proposed, left):
    assert after(before, words, proposed) == left


@pytest.mark.parametrize(
    ("key", "old", "words", "new"),
    [
        ("city", "Paris", "I moved to Berlin because Paris was too dear.", "Berlin"),
        ("city", "New York", "I moved to York.", "York"),
        ("status", "not married", "I am married now.", "married"),
        ("birthday", "1990-03-04", "It is 1990-04-03.", "1990-04-03"),
        ("blood_type", "A+", "Mine is A-.", "A-"),
        ("salary", 40000, "My salary is 50,000.", 50000),
    ],
)
def test_a_correction_replaces(key, old, words, new):
    assert after({key: old}, words, {key: new}) == {key: new}


def test_a_sign_makes_another_value():
    assert after({"languages": ["C"]}, "I write C++.", {"languages": "C++"}) == {"languages": ["C", "C++"]}


def test_small_talk_that_a_model_took_for_facts_is_left_out():
    words = "I queued for ten minutes and my back is sore, so no tennis."
    assert after({}, words, {"queue": "ten minutes", "back_sore": "yes", "sport": "tennis"}) == {}


def test_a_correction_replaces_and_a_thing_takes_its_details_along():
    assert after({"son_name": "Jo"}, "He is Joe, not Jo.", {"son_name": "Joe"}) == {"son_name": "Joe"}
    assert after({"car": "Fiat", "car_colour": "red"}, "I sold the car.", {"car": None}) == {}


def test_an_ending_is_noticed_beside_a_new_fact_or_behind_a_pronoun():
    assert after(DOG, "Rex died. I am 70.", {"age": 70}, still_true=False) == NO_DOG | {"age": 70}
    assert after(DOG, "I had to give him away.", {}, still_true=False, question="How is Rex?") == NO_DOG


def test_where_she_lives_is_not_where_the_user_does():
    assert after({"city": "Oslo"}, "One sister, Ada. She lives in Rome.", {"city": "Rome"})["city"] == "Oslo"


LIFE = {
    "hobbies": ["tennis", "painting"],
    "medications": ["aspirin", "statins"],
    "allergies": ["peanuts"],
    "girlfriend_name": "Jade",
    "girlfriend_job": "vet",
    "dog_name": "Rex",
    "car": "Fiat",
}


@pytest.mark.parametrize(
    ("question", "words", "gone"),
    [
        ("", "Well, Jade and I broke up.", {"Jade", "vet"}),
        ("", "Poor Rex died on Sunday.", {"Rex"}),
        ("How is Rex?", "I had to give him away.", {"Rex"}),
        ("", "She took me off the aspirin.", {"aspirin"}),
        ("", "I gave up tennis for painting.", {"tennis"}),
        ("", "I don't play tennis any more.", {"tennis"}),
        ("", "I sold the Fiat last week.", {"Fiat"}),
        ("", "Rex nearly died.", set()),
        ("", "Our old dog died before we got Rex.", set()),
        ("", "My friend Rex died.", set()),
        ("", "The Fiat died on the motorway.", set()),
        ("", "Jade and I split up to search the shop.", set()),
        ("", "I stopped taking aspirin for a week.", set()),
        ("", "I stopped painting when it got dark.", set()),
        ("", "I can't quit tennis.", set()),
        ("", "Jade gave up tennis.", set()),
        ("", "Rex's vet died.", set()),
        ("", "My neighbour's dog died.", set()),
        ("", "My sister gave up tennis.", set()),
        ("", "My brother sold the car.", set()),
        ("", "I haven't given up tennis.", set()),
        ("", "Should I quit tennis?", set()),
        ("", "I sold my painting.", set()),
        ("", "I stopped the car.", set()),
        ("", "I don't walk Rex any more.", set()),
        ("", "I don't eat peanuts any more.", set()),
        ("How is Rex?", "He is fine. I had a hamster but I gave him away.", set()),
    ],
)
def test_a_plain_ending_needs_no_model_and_its_lookalikes_end_nothing(question, words, gone):
    lost = set(pairs_of(LIFE)) - set(pairs_of(after(LIFE, words, {}, question=question)))
    assert {value for _, value in lost} == gone


@pytest.mark.parametrize(
    ("words", "proposed", "is_kept"),
    [
        ("We went bowling with friends.", {"outing": "bowling"}, False),
        ("If I were rich I would live in Monaco.", {"city": "Monaco"}, False),
        ("Suppose I were a sailor.", {"job": "sailor"}, False),
        ("If someone's allergic to latex, can they eat bananas?", {"allergies": "latex"}, False),
        ("If I eat shellfish my throat swells up.", {"allergies": "shellfish"}, True),
        ("I have celiac disease.", {"celiac_disease": "yes"}, True),
        ("A seagull had my sandwich.", {"pets": "seagull"}, False),
        ("I can hardly see the end of the street.", {"street_name": "end of the street"}, False),
        ("I'll heat up some soup.", {"favourite_meal": "soup"}, False),
        ("I served in the navy for ten years.", {"service": "navy"}, True),
        ("Remember that my appointment is on Friday.", {"appointment": "Friday"}, True),
        ("My locker is 17, if I ever forget.", {"locker": 17}, True),
        ("I keep bees.", {"livestock": "bees"}, True),
        ("I'm left-handed.", {"left_handed": "yes"}, True),
        ("We got a kitten today.", {"pets": "kitten"}, True),
        ("Ich sammle Briefmarken.", {"sammlung": "Briefmarken"}, True),
    ],
)
def test_an_event_is_no_fact_but_an_unusual_fact_is_one(words, proposed, is_kept):
    assert after({}, words, proposed) == (proposed if is_kept else {})


def test_a_count_goes_to_the_key_that_counts():
    words, proposed = "That makes four grandchildren.", {"grandchildren": 4}
    assert after({"number_of_grandchildren": 3}, words, proposed) == {"number_of_grandchildren": 4}
    named = {"grandchildren": "Ava"}
    assert after(named, words, proposed) == named | {"number_of_grandchildren": 4}


def test_several_values_in_one_are_parted():
    now = after({"languages": ["Urdu"]}, "I speak French and Italian too.", {"languages": "French, Italian"})
    assert now == {"languages": ["Urdu", "French", "Italian"]}


@pytest.mark.parametrize(
    ("key", "old", "words", "new"),
    [
        ("daughter_name", "Mia", "Actually I have another daughter, Zoe.", "Zoe"),
        ("hobbies", "tennis", "I play table tennis too.", "table tennis"),
        ("allergies", "nuts", "I'm allergic to pine nuts.", "pine nuts"),
        ("vitamins", "vitamin D", "I take vitamin A.", "vitamin A"),
    ],
)
@pytest.mark.parametrize("believed", [False, True])
def test_an_addition_that_looks_like_a_correction_adds(key, old, words, new, believed):
    assert after({key: old}, words, {key: new}, believed=believed) == {key: [old, new]}


def test_a_model_that_is_believed_overrules_the_rules_of_thumb():
    assert after(DOG, "Rex died. In the film, I mean.", {}, believed=True) == DOG
    assert after(DOG, "Rex died.", {}, still_true=False, believed=True) == NO_DOG
    assert after({}, "I don't eat meat.", {"diet": "vegetarian"}, believed=True) == {"diet": "vegetarian"}
    assert after({"age": 64}, "I am 65.", {"age": 65}, still_true=False, believed=True) == {"age": 65}
    assert after(DOG, "I love jazz.", {"city": None, "dog": None}, believed=True) == DOG
