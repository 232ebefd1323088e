"""What code makes of a model's proposals, and when it asks for them."""

import asyncio
import sqlite3
import time
from datetime import datetime

import pytest

import headway
from headway.apps.chat.dates import date_of_event, period_in, with_dates
from headway.apps.chat.history import USER, History
from headway.apps.chat.home import Home
from headway.apps.chat.settings import Settings
from headway.core.errors import UsageError
from support.calling import call
from support.chats import Typed, model, profile, prompts, scripted, set_profile, talk
from support.server import stream

DOG = {"name": "Ann", "dog": "Rex", "Rex": {"age": 9}}
# A Wednesday.
NOW = datetime(2026, 3, 11, 15).timestamp()


@pytest.mark.parametrize(
    ("before", "words", "changes", "after"),
    [
        (DOG, "Rex died.", ["End dog: Rex"], {"name": "Ann"}),
        (DOG, "Rex died at 9.", ["End dog: Rex", "Add Rex's age: 9"], {"name": "Ann"}),
        (DOG, "Rex is ten.", ["Add the dog's age: 10"], DOG | {"Rex": {"age": 10}}),
        (
            DOG,
            "It's Rax.",
            ["Kind: correction", "Change dog: Rex -> Rax"],
            {"name": "Ann", "dog": "Rax", "Rax": {"age": 9}},
        ),
        (DOG, "Now we have Bo.", ["Change dog: Rex -> Bo"], {"name": "Ann", "dog": "Bo"}),
        (DOG, "Hm.", ["End cat: Tom", "Add : x", "Add job:", "Add name: ann", "Add a: None"], DOG),
        (DOG, "Hm.", ["Add job: locksmith", "Add ferret: Biscotti", "Change name: Ann -> Ingrid"], DOG),
        (DOG, "Rex is gone.", ["End dog: Rex", "Add the dog's age: 9"], {"name": "Ann"}),
        (DOG, "No, not at all.", ["Kind: correction", "Change name: Ann -> no matter"], DOG),
        ({}, "Soy dentista.", ["Add job: dentist", "Add city: Puebla"], {"job": "dentist"}),
        ({}, "I teach now.", ["Add job: teacher", "Add new job: teacher"], {"job": "teacher"}),
        (
            {},
            "Cork, born and bred.",
            ["Add city: Cork", "Add hometown: Cork"],
            {"city": "Cork", "hometown": "Cork"},
        ),
        ({}, "Cork.", ["Add city: Cork", "Add birth_city: Cork"], {"city": "Cork", "birth_city": "Cork"}),
        (
            {"job": "software engineer"},
            "Ahora soy ingeniera de datos.",
            ["News: The user is a data engineer.", "End job: software engineer", "Add job: data engineer"],
            {"job": "data engineer"},
        ),
        ({}, "I am a locksmith.", ["- **Add:** job: locksmith."], {"job": "locksmith"}),
        ({"job": "nurse"}, "I nurse, and teach.", ["Add occupation: teacher"], {"job": ["nurse", "teacher"]}),
        ({"tool": "C"}, "C++ too.", ["Add tool: C++"], {"tool": ["C", "C++"]}),
        (
            {"pets": ["cat", "dog"], "dog_name": "Rex", "dog_age": 9},
            "Rex died.",
            ["End dog_name: Rex"],
            {"pets": ["cat"]},
        ),
        (
            {"sons": ["Al", "Bo"], "Al": {"age": 3}, "Bo": {"age": 5}},
            "Bo is 6.",
            ["Change Bo's age: 5 -> 6"],
            {"sons": ["Al", "Bo"], "Al": {"age": 3}, "Bo": {"age": 6}},
        ),
    ],
)
def test_what_a_proposal_comes_to(before, words, changes, after):
    set_profile(before)
    talk(words, using=model(changes=changes))
    assert profile() == after
    if after != before:
        assert (call("profile", "undo").status, profile()) == (0, before)


def test_each_ending_is_checked_by_itself_and_in_doubt_the_fact_stays():
    set_profile(DOG | {"hobby": "chess"})
    talk(
        "It's not true that Rex died. I play go.",
        using=(using := model(changes=["End dog: Rex", "Change hobby: chess -> go"], has_ended="Maybe.")),
    )
    checks = [one.messages[-1].text for one in using.requests if one.messages[-1].text.endswith("true?")]
    assert (profile(), ["chess" in one for one in checks]) == (
        DOG | {"hobby": ["chess", "go"]},
        [False, True],
    )


def test_an_ended_fact_is_kept_with_its_dates_and_a_corrected_one_is_not():
    set_profile(DOG)
    talk("Rex died two weeks ago.", using=model(changes=["End dog: Rex"]))
    talk("It's Anne.", using=model(changes=["Kind: correction", "Change name: Ann -> Anne"]))
    spans = {one["value"]: one for one in call("profile", "timeline", "--json").lines}
    assert (spans.keys(), spans["Anne"]["until"]) == ({"Rex", 9, "Anne"}, None)
    assert 13 < (time.time() - spans["Rex"]["until"]) / 86_400 < 22
    talk("Hello there.", using=(using := model()))
    assert "What is no longer true:\n- dog: Rex, until " in prompts(using)[0]


def test_upkeep_has_the_last_turns_and_takes_one_call_a_turn():
    talk("My name is Catherine.", "no, it's with a K", using=(using := model(reply="Hello, Catherine.")))
    asked = [one.messages[-1].text for one in using.requests if not one.on_text]
    assert len(asked) == 2
    assert asked[1].endswith(
        "User: My name is Catherine.\nCompanion: Hello, Catherine.\nUser: no, it's with a K"
    )


@pytest.mark.parametrize(("spec", "is_cancelled"), [("openai/test", False), ("llamacpp/test", True)])
def test_upkeep_never_delays_a_reply(server, spec, is_cancelled):
    """It hangs until the second reply. With a model that answers one at a time, it is cancelled."""
    replies, asked = [], []

    async def respond(call):
        text = call.body["messages"][-1]["content"]
        (asked if text.startswith("Known:") else replies).append(text)
        while len(replies) < 2 and text.startswith("Known:"):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return scripted(text)

    class Patient(Typed):
        async def listen(self, on_speech):
            while replies and not asked:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            return await super().listen(on_speech)

    server.respond = respond
    talk(channel=Patient(["My age is 64.", "My city is Oslo."]), using=spec, base_url=server.url)
    assert (profile(), len(asked) > 2) == ({"age": 64, "city": "Oslo"}, is_cancelled)


def test_a_small_max_tokens_loses_neither_the_reply_nor_the_facts(server):
    async def reasoning(call):
        if call.body.get("max_tokens"):
            return await stream(
                call, [{"choices": [{"index": 0, "delta": {}, "finish_reason": "length"}]}, "[DONE]"]
            )
        return scripted(call.body["messages"][-1]["content"])

    server.respond = reasoning
    settings = Settings(model_settings={"max_tokens": 256}, embedder="none", rerank=False)
    shown = talk("My age is 64.", using="openai/test", base_url=server.url, settings=settings)
    assert ("Noted." in shown, "I see." in shown, profile()) == (True, False, {"age": 64})


def test_with_no_embedder_at_hand_recall_goes_by_words_and_says_so(monkeypatch):
    def offline():
        raise UsageError("Cannot download it.")

    talk("We sailed to Bergen.")
    monkeypatch.setattr("headway.memory.embedders._load_minilm", offline)
    shown = talk("Where have we sailed?", using=(using := model()), settings=Settings(embedder="minilm"))
    assert ("by their words alone" in shown, "Bergen" in prompts(using)[0]) == (True, True)


@pytest.mark.parametrize(
    ("words", "first", "days"),
    [
        ("yesterday", "03-10", 1),
        ("the day before yesterday", "03-09", 1),
        ("this morning", "03-11", 1),
        ("last week", "03-02", 7),
        ("on Wednesday", "03-04", 1),
        ("last weekend", "03-07", 2),
        ("next Friday", "03-13", 1),
        ("three days ago", "03-08", 1),
        ("last month", "02-01", 28),
        ("¿Qué te dije ayer?", "03-10", 1),
        ("Qu'est-ce que je t'ai dit hier ?", "03-10", 1),
        ("letzte Woche", "03-02", 7),
    ],
)
def test_a_time_from_today(words, first, days):
    start, end = period_in(words, NOW).span
    assert (datetime.fromtimestamp(start).strftime("%m-%d"), round((end - start) / 86_400)) == (first, days)


def test_dates_in_facts():
    assert with_dates("surgery tomorrow, choir on Friday", NOW) == "surgery 12 March 2026, choir on Friday"
    assert [date_of_event(text, NOW) for text in ("Ich wohne hier.", "ages ago", "tomorrow", "in May")] == [
        None
    ] * 4


@pytest.mark.parametrize("rerank", [False, True])
def test_what_was_said_yesterday_or_last_week_is_found_and_the_greeting_picks_it_up(rerank):
    history = History(Home())
    for words, text in (
        ("last week", "The boiler broke down again."),
        ("yesterday", "I planted garlic by the shed."),
    ):
        turn = history.add_turn(history.begin_chat(), USER, text)
        with sqlite3.connect(Home().history) as db:
            db.execute(
                "UPDATE turns SET time = ? WHERE id = ?",
                (period_in(words, time.time()).span[0] + 60, turn.id),
            )
    questions = "What did I tell you yesterday?", "What did we talk about last week?"
    shown = talk(*questions, using=(using := model()), settings=Settings(embedder="none", rerank=rerank))
    assert 'Hello! Yesterday you told me: "I planted garlic by the shed." What' in shown
    first, second = prompts(using)
    assert ("garlic" in first, "boiler" in first, "boiler" in second) == (True, False, True)
    assert headway.load(db=Home().runs).status == "finished"
