"""`export --format chat`"""

import json
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam
from pydantic import TypeAdapter

import headway
from headway import Message
from support import against_5918, saying
from support.calling import call, write_lines
from support.foreign import as_agent, looking, play
from support.wires import Answer

MESSAGE, TOOL = TypeAdapter(ChatCompletionMessageParam), TypeAdapter(ChatCompletionFunctionToolParam)


def exported(*flags):
    """The lines, once OpenAI's types have taken them. Those drop a key that they do not know."""
    ran = call("export", "--format=chat", *flags)
    assert ran.status == 0, ran.err
    for line in ran.lines:
        assert line.keys() <= {"messages", "tools"}
        assert [TOOL.validate_python(tool) for tool in line.get("tools", [])] == line.get("tools", [])
        waiting = []
        for message in line["messages"]:
            checked = MESSAGE.validate_python(message)
            if "tool_calls" in checked:
                checked["tool_calls"] = list(checked["tool_calls"])
            assert checked == {name: value for name, value in message.items() if name != "weight"}
            if message["role"] == "tool":
                waiting.remove(message["tool_call_id"])
            else:
                assert not waiting
                waiting = [one["id"] for one in message.get("tool_calls", [])]
        assert (message["role"], "weight" in message) == ("assistant", False)
    return ran.lines


def learnt(line):
    return [one["content"] for one in line["messages"] if one["role"] == "assistant" and "weight" not in one]


def weights(line):
    return [one.get("weight", 1) for one in line["messages"] if one["role"] == "assistant"]


def test_episodes_are_chosen_by_every_condition():
    guesses = ["5918", "5910", "5000", "0000"]
    scorers = {"zeros": lambda episode: episode.answer.count("0")}
    against_5918(agent=lambda _, context: guesses[context.episode], episodes=4, max_steps=1, scorers=scorers)
    for flags, wanted in {
        "": [0],
        "--outcome=any": [0, 1, 2, 3],
        "--outcome=out_of_steps --min-progress=0.25": [1, 2],
        "--episode=3,1 --episode=0": [0, 1, 3],
        "--min-reward=0.75": [0, 1],
        "--min-score=zeros=3": [2, 3],
        "--min-score=zeros=1 --outcome=solved": [],
    }.items():
        assert [learnt(line) for line in exported(*flags.split())] == [[guesses[at]] for at in wanted], flags
    assert "2 conversations" in call("export", "--format=chat", "--min-reward=0.5", "-o", "a.jsonl").err
    for flag, said in {
        "--episode=9": "no episode 9",
        "--min-score=zero=1": "Did you mean zeros",
        "--min-progress=50": "from 0 to 1",
        "--min-reward=nan": "finite",
        "--actor=red": "Unknown actor",
        "--tools=a.jsonl": "not JSON",
    }.items():
        ran = call("export", "--format=chat", flag)
        assert (ran.status, said in ran.err) == (2, True), ran.err
    assert "is for --format chat" in call("export", "--min-progress=0").err


def test_mistakes_are_context_and_none_ends_a_line():
    against_5918(saying("12", "1234", "1234", "5910", "x"), guard="warn", max_steps=5)
    assert list(map(weights, exported("--outcome=any"))) == [[0, 1, 0, 1]]
    against_5918(saying("x"), max_steps=1)
    assert "no reply to learn from" in call("export", "--format=chat", "--outcome=any").err


def test_each_good_reply_is_learnt_once_though_the_history_is_cut():
    guesses = [f"{n:04}" if n % 3 else "bad" for n in range(1, 40)] + ["5918"]
    replies = iter(guesses)
    model = headway.ScriptedModel(lambda request: f"THOUGHT: {'So. ' * 30}\nACTION: {next(replies)}")
    against_5918(model, context_tokens=1500)
    lines = exported()
    assert len(lines) > 2
    actions = [text.rpartition(" ")[2] for line in lines for text in learnt(line)]
    assert actions == [guess for guess in guesses if guess != "bad"]


def test_examples_and_rewritten_replies_are_not_learnt():
    class Rewriting:
        def __init__(self):
            self.history = [Message("user", "Guess."), Message("assistant", "An example.")]

        def act(self, observation, context):
            self.history.append(Message("user", observation.text))
            guess = context.ask(self.history).text
            self.history.append(Message("assistant", "I guessed."))
            return guess

    against_5918(headway.ScriptedModel(["1234", "5918"]), agent=Rewriting)
    assert list(map(learnt, exported())) == [["1234"], ["5918"]]


def double(number: int) -> int:
    """Twice the number."""
    return 2 * number


def test_tool_calls_in_text_and_natively(server):
    write_lines("cases.jsonl", [{"question": "Twice 4?", "answer": "8"}])
    options = {"settings": {"data": "cases.jsonl"}, "agent": "persona", "tools": [double]}
    headway.run("qa", model=headway.ScriptedModel(["DOUBLE 4", "STOP 8"]), **options)
    (line,) = exported()
    assert (learnt(line), "tools" in line) == (["DOUBLE 4", "STOP 8"], False)
    calls = [Answer(calls=(("double", {"number": number}),)) for number in ("four", 4)]
    server.script(*calls, "8")
    headway.run("qa", native=True, **server.options(), **options)
    (line,) = exported()
    assert (weights(line), line["tools"]) == ([0, 1, 1], server.bodies[-1]["tools"])
    assert json.loads(line["messages"][-3]["tool_calls"][0]["function"]["arguments"]) == {"number": 4}


def test_a_program_with_three_conversations(server):
    server.respond = looking(2)
    play(as_agent("parallel"), **server.options())
    lines = exported("--outcome=any")
    assert list(map(weights, lines)) == [[1, 1, 1]] * 3
    assert sorted(line["messages"][-1]["content"][-1] for line in lines) == ["a", "b", "c"]


def test_a_solvers_tool_calls_get_their_definitions_from_a_file():
    headway.run("support", agent="solver", episodes=1, model=headway.ScriptedModel(lambda _: "Thanks."))
    assert "--tools FILE" in call("export", "--format=chat", "--outcome=any").err
    tools = [{"type": "function", "function": {"name": "find"}}]
    Path("tools.json").write_text(json.dumps(tools))
    (line,) = exported("--outcome=any", "--tools=tools.json")
    assert (line["tools"], "tool" in [one["role"] for one in line["messages"]]) == (tools, True)


@pytest.mark.parametrize("call_id", ["", "same"])
def test_an_import_gets_an_id_for_each_call(call_id):
    asking = {"id": call_id, "type": "function", "function": {"name": "look", "arguments": "{}"}}
    turn = [
        {"role": "assistant", "content": None, "tool_calls": [asking]},
        {"role": "tool", "tool_call_id": call_id, "content": "Rain."},
    ]
    messages = [
        {"role": "user", "content": "Weather?"},
        *turn,
        *turn,
        {"role": "assistant", "content": "Wet."},
    ]
    write_lines("log.jsonl", [{"messages": messages}])
    assert call("import", "log.jsonl").status == 0
    assert exported() == exported("--min-progress=0") == exported("--min-reward=0") == []
    (line,) = exported("--outcome=unjudged")
    assert len({one["tool_call_id"] for one in line["messages"] if one["role"] == "tool"}) == 2
    assert weights(line) == [1, 1, 1]


def test_one_actor_is_chosen():
    class Pair:
        actors = ("red", "blue")

        def reset(self, seed):
            return "Go."

        def instructions(self, actor):
            return f"You are {actor}."

        def step(self, action, actor):
            return headway.Feedback("Heard.", solved=actor == "blue")

    headway.run(Pair, model=saying("hello"), episodes=1)
    (line,) = exported("--actor=blue")
    assert (len(exported()), "You are blue." in line["messages"][1]["content"]) == (2, True)
