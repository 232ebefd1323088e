import asyncio
import enum
import inspect
import json
from dataclasses import dataclass
from pathlib import Path

import pydantic
import pytest

import headway
from support import SMALL_MODEL
from support.parts import Echo
from support.sdk_types import request_errors


class Mood(enum.Enum):
    HAPPY = "happy"
    SAD = "sad"


@dataclass
class Person:
    name: str
    age: int


class Review(pydantic.BaseModel):
    stars: int = pydantic.Field(ge=1, le=5)
    mood: Mood
    topics: list[str]


def concluding(*values):
    return [json.dumps({"analysis": "I looked.", "conclusion": value}) for value in values]


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        (bool, False, False),
        (Mood, "sad", Mood.SAD),
        (Person, {"name": "Ada", "age": 36}, Person("Ada", 36)),
        (Review, {"stars": 5, "mood": "happy", "topics": []}, Review(stars=5, mood=Mood.HAPPY, topics=[])),
        (list[int] | None, None, None),
    ],
)
@pytest.mark.parametrize("model", ["azure/m", "anthropic/claude-sonnet-5", "openai-responses/m"])
def test_each_kind_of_result_with_the_analysis_first(server, kind, written, value, model):
    server.script(*concluding(written))
    explained = headway.typed("Judge {text}", kind, **server.options(model)).explain("this {one}")
    assert (explained.conclusion, explained.analysis) == (value, "I looked.")
    (call,) = server.calls
    assert '"properties": {"analysis": {"type": "string"}, "conclusion"' in json.dumps(call.body)
    assert "Judge this {one}" in call.conversation
    assert request_errors(call) == []


def test_it_is_an_ordinary_function_that_stores_nothing_outside_an_episode():
    model = headway.ScriptedModel([f"<think>{{}}</think>Sure:\n```json\n{concluding(True)[0]}\n```"])
    bigger = headway.typed("Is {a} bigger than {b}?", bool, model=model)
    assert (bigger(2, b=1), asyncio.run(bigger.call_async(2, 1))) == (True, True)
    assert list(inspect.signature(bigger).parameters) == ["a", "b"]
    with pytest.raises(TypeError, match="'b'"):
        bigger(1)
    assert not Path(".headway").exists()


def test_a_bad_reply_goes_back_with_the_error_a_bounded_number_of_times():
    bad, good = ({"stars": stars, "mood": "sad", "topics": []} for stars in (9, 1))
    model = headway.ScriptedModel(["No JSON.", *concluding(bad, good)])
    assert headway.typed("Rate it.", Review, model=model)().stars == 1
    assert "conclusion.stars: Input should be less than or equal to 5" in model.requests[2].messages[-1].text
    with pytest.raises(headway.HeadwayError, match="no valid value in 2 tries"):
        headway.typed("Rate it.", Review, model=model, corrections=1)()


def test_inside_an_episode_it_uses_the_runs_model_and_journal(server):
    wins = headway.typed("Does {text} win?", bool)

    def agent(observation, context):
        return "win" if wins(observation.text) else "lose"

    server.script(*concluding(True))
    assert headway.run(Echo, agent=agent, **server.options(), episodes=1).calls == 1
    headway.replay(agent=agent)
    assert len(server.calls) == 1


def test_inside_a_tool_too():
    def mood(text: str) -> Mood:
        return headway.typed("How is {text}?", Mood)(text)

    def script(request):
        return concluding("sad")[0] if request.options.schema else ["MOOD it", "STOP done"][request.index]

    headway.ask("Go.", tools=[mood], model=headway.ScriptedModel(script))
    assert (next(headway.load().rows())["observation"], headway.load().calls) == ('RESPONSE "sad"', 3)
    headway.replay(tools=[mood])


@pytest.mark.parametrize(
    ("prompt", "kind", "hint"), [('Say {"a": 1}', bool, "plain braces"), ("Go.", Echo, "result type")]
)
def test_what_cannot_work_is_refused_when_it_is_defined(prompt, kind, hint):
    with pytest.raises(headway.HeadwayError, match=hint):
        headway.typed(prompt, kind)


@pytest.mark.parametrize("kind", [bool, Mood, Person, Review])
def test_the_real_model_gives_a_valid_value(kind):
    assert isinstance(headway.typed("Ada, 36, loved the film.", kind, model=SMALL_MODEL)(), kind)
