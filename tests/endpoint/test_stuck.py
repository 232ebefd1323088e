"""One rule says what is stuck: in Headway's own loop, through the endpoint and in an import."""

from base64 import b64encode
from itertools import count
from pathlib import Path

import anthropic
import openai
import pytest
from aiohttp import web

import headway
from support import column
from support.calling import call, write_lines
from support.foreign import play
from support.parts import Asked
from support.pictures import picture
from support.wires import Answer

CLIENT = openai.OpenAI(api_key="none", base_url="http://127.0.0.1:1")
ASKED = [{"role": "user", "content": "Go."}]
BUILD, WAIT = ("build", "", "Build succeeded."), ("wait", "", "Waited.")
LOOK = ("look", "", "Nothing.")

# A script is a list of steps. A step is a list of calls, each with its tool, its argument and its result.
HONEST = {
    "edits": [step for n in range(6) for step in ([("edit", f"fix {n}", "Done.")], [BUILD])],
    "edits that build": [[("edit", f"fix {n}", "Build succeeded.")] for n in range(6)],
    "edits beside builds": [[("edit", f"fix {n}", "Done."), BUILD] for n in range(6)],
    "waits": [step for n in range(6) for step in ([("status", "", f"{n}0% done")], [WAIT])],
    "polls": [[("status", "", f"Copied {n} files")] for n in range(7)],
    "new ids": [[("status", "", f'{{"id": "job-{n}"}}')] for n in range(7)],
    "appointments": [[("look", "", f"Free at 2025-01-01T1{n}:00:00")] for n in range(7)],
}
# With the first step that is a repeat.
LOOPS = {
    "one call": ([[LOOK]] * 12, 2),
    "two calls": ([[LOOK], [BUILD]] * 6, 4),
    "three calls": ([[LOOK], [BUILD], [WAIT]] * 5, 6),
    "timestamps": ([[("status", "", f"running at 2025-01-01T10:00:{n}Z")] for n in range(10, 22)], 2),
    "request ids": ([[("status", "", f'{{"busy": true, "request_id": "r{n}"}}')] for n in range(12)], 2),
    "padded": ([[LOOK, ("edit", f"note {n}", "Done.")] for n in range(24)], 10),
}


def client_of(context):
    return CLIENT.with_options(base_url=context.endpoint.url, api_key=context.endpoint.key)


def ask(context, messages):
    return client_of(context).chat.completions.create(model="own", messages=messages).choices[0].message


def scripted(provider, script):
    """A model that follows the script, and insists when it is refused."""

    def respond(request):
        done = sum(message["role"] == "assistant" for message in request.body["messages"])
        calls = script[done] if done < len(script) else ()
        return Answer(
            "" if calls else "Done.", calls=tuple((name, {"text": text}) for name, text, _ in calls)
        )

    provider.respond = respond


def in_own_loop(provider, script, **options):
    def tool(name):
        results = (result for step in script for called, _, result in step if called == name)

        def function(text: str) -> str:
            """Do it."""
            return next(results)

        function.__name__ = name
        return function

    scripted(provider, script)
    persona = headway.Persona(
        "Work.", tools=[tool(name) for name in ("edit", "build", "wait", "status", "look")]
    )
    settings = {
        "native": True,
        "guard": "off",
        "episodes": 1,
        "max_steps": len(script),
        **provider.options(),
        **options,
    }
    return headway.run(Asked, agent=persona, **settings)


def through_endpoint(provider, script, **options):
    def agent(observation, context):
        history = list(ASKED)
        for step in [*script, []]:
            history.append(reply := ask(context, history))
            for asked, (_, _, result) in zip(reply.tool_calls or (), step, strict=True):
                history.append({"role": "tool", "tool_call_id": asked.id, "content": result})
        return "Done."

    scripted(provider, script)
    return play(agent, max_steps=len(script), **options)


def imported(messages, *flags):
    write_lines("log.jsonl", [{"messages": messages, "success": False}])
    assert call("import", "log.jsonl", *flags).status == 0
    return headway.load()


def in_import(provider, script, may_repeat=()):
    messages = list(ASKED)
    for step in script:
        calls = [{"name": name, "arguments": {"text": text}} for name, text, _ in step]
        messages.append({"role": "assistant", "tool_calls": calls})
        messages += [{"role": "tool", "content": result} for _, _, result in step]
    return imported(messages, *(f"--may-repeat={tool}" for tool in may_repeat))


def finding():
    return call("report", "--json").json["diagnosis"][0]


@pytest.mark.parametrize("way", [in_own_loop, through_endpoint, in_import])
@pytest.mark.parametrize("name", HONEST)
def test_honest_work_is_left_alone(provider, way, name):
    run = way(provider, HONEST[name], **({} if way is in_import else {"guard": "block"}))
    assert run.steps.mean == len(HONEST[name])
    assert run.refusals == 0
    assert run.repetition.mean == 0
    assert finding()["cause"] != "looped"


@pytest.mark.parametrize("way", [in_own_loop, through_endpoint, in_import])
@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_is_measured_and_diagnosed_at_its_first_repeat(provider, way, name):
    script, first = LOOPS[name]
    assert way(provider, script).repetition.mean == pytest.approx(
        (len(script) - first + 1) / (len(script) - 1)
    )
    assert finding()["cause"] == "looped"
    assert finding()["example"]["step"] == first


@pytest.mark.parametrize("way", [in_own_loop, through_endpoint])
@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_is_stopped(provider, way, name):
    script, first = LOOPS[name]
    assert way(provider, script, guard="block").outcomes["stuck"] == 1
    assert finding()["example"]["step"] == first


@pytest.mark.parametrize("way", [in_own_loop, through_endpoint, in_import])
def test_a_tool_that_may_repeat_is_left_alone_and_so_is_the_wait_between(provider, way):
    script = [[("status", "", "running")], [WAIT]] * 6
    run = way(provider, script, may_repeat=["status"], **({} if way is in_import else {"guard": "block"}))
    assert run.steps.mean == 12
    assert run.repetition.mean == 0
    assert finding()["cause"] != "looped"


def test_another_tool_is_still_stopped(provider):
    assert through_endpoint(provider, [[LOOK]] * 6, guard="block", may_repeat="status").outcomes["stuck"] == 1


def test_may_repeat_is_a_flag_of_record_and_takes_one_name():
    assert call("record", "--may-repeat=a", "--may-repeat=b", "--", "true").status == 0
    assert headway.load().settings["may_repeat"] == ["a", "b"]
    assert "one tool each time" in call("run", "mastermind", "--agent=solver", "--may-repeat=a,b").err


def test_theta_makes_similar_calls_repeats(provider):
    script = [[("look", f"shelf {n}", "Nothing.")] for n in range(5)]
    assert through_endpoint(provider, script, theta=0.8, guard="block").repetition.mean == 1


def prompting(prompts):
    def agent(observation, context):
        replies = []
        for prompt in prompts(replies):
            replies.append(ask(context, [{"role": "user", "content": prompt}]).content)
        return "Done."

    return agent


QUESTIONS = [
    f"Is {thing} a fish? Say yes or no." for thing in ("ash", "elm", "fir", "oak", "yew", "box", "bay", "fig")
]


@pytest.mark.parametrize("prompts", [QUESTIONS, QUESTIONS[:1] * 5, QUESTIONS[:2] * 5])
@pytest.mark.parametrize("reply", ["no", "Say yes or no."])
def test_unrelated_questions_and_votes_are_no_loop(provider, prompts, reply):
    provider.respond = lambda _: reply
    run = play(prompting(lambda _: prompts), guard="block", max_steps=20)
    assert run.calls == len(prompts)
    assert run.repetition.mean == 0


def test_unrelated_questions_are_no_repetition_in_an_import():
    turns = [
        [{"role": "user", "content": text}, {"role": "assistant", "content": "no"}] for text in QUESTIONS
    ]
    assert imported([message for turn in turns for message in turn]).repetition.mean == 0


def test_unrelated_questions_are_no_repetition_in_a_case_with_several_turns():
    class Quiz:
        action_is_answer = True

        def reset(self, seed):
            self.left = list(QUESTIONS)
            return self.left.pop()

        def step(self, action):
            return headway.Feedback(self.left.pop()) if self.left else headway.Feedback("", solved=True)

    run = headway.run(Quiz, agent=lambda _: "no", episodes=1, guard="block")
    assert run.steps.mean == 8
    assert run.repetition.mean == 0


NOTES = {
    "scratchpad": lambda replies: "".join(f"{reply}\nObservation: nothing\n" for reply in replies),
    "numbered": lambda replies: "".join(f"Step {n}: {reply} -> nothing\n" for n, reply in enumerate(replies)),
    "latest only": lambda replies: "".join(f"You did {reply} and found nothing." for reply in replies[-1:]),
    "summary": lambda replies: f"You have searched {len(replies)} times, and found nothing.",
}


def keeping(notes, steps):
    return prompting(lambda replies: (f"Find it.\n{notes(replies)}\nWhat next?" for _ in range(steps)))


@pytest.mark.parametrize("name", NOTES)
def test_a_loop_in_one_user_message_is_stopped(provider, name):
    provider.respond = lambda _: "Action: search[the key]"
    run = play(keeping(NOTES[name], 200), guard="block", max_steps=200)
    assert run.outcomes["stuck"] == 1
    assert run.calls <= 7
    assert finding()["cause"] == "looped"


def test_a_loop_in_a_scratchpad_is_measured_and_replays(provider):
    provider.respond = lambda _: "Action: search[the key]"
    agent = keeping(NOTES["scratchpad"], 200)
    assert play(agent, max_steps=20).repetition.mean == 1
    assert finding()["cause"] == "looped"
    headway.replay(agent=agent, rerun_program=True)
    assert len(provider.calls) == 20


def test_a_scratchpad_that_gains_news_is_no_loop(provider):
    def notes(replies):
        return "".join(f"{reply}\nObservation: {n}0% done\n" for n, reply in enumerate(replies))

    provider.respond = lambda _: "Action: poll[the job]"
    run = play(keeping(notes, 9), guard="block", max_steps=20)
    assert run.calls == 9
    assert run.repetition.mean == 0


def test_one_prompt_with_one_reply_for_ever_is_no_vote(provider):
    provider.respond = lambda _: "no"
    assert play(keeping(lambda _: "", 200), guard="block", max_steps=200).outcomes["stuck"] == 1


def test_a_tool_called_for_ever_is_stopped_at_the_sixth_call_in_messages(provider):
    def agent(observation, context):
        url = context.endpoint.url.removesuffix("/v1")
        client, history = anthropic.Anthropic(base_url=url, api_key=context.endpoint.key), list(ASKED)
        while True:
            content = client.messages.create(model="own", max_tokens=99, messages=history).content
            result = {"type": "tool_result", "tool_use_id": content[-1].id, "content": "Nothing."}
            history += [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]

    provider.respond = lambda _: Answer(calls=(("look", {}),))
    assert play(agent, guard="block", max_steps=20).outcomes["stuck"] == 1
    assert len(provider.calls) == 6


SCREEN = {
    "type": "computer_screenshot",
    "image_url": f"data:image/png;base64,{b64encode(picture(1)).decode()}",
}
FAILED = [{"stdout": "", "stderr": "No file.", "outcome": {"type": "exit", "exit_code": 2}}]
# For each kind of item: its fields, those of its result, and the call's name, result and failure.
ITEMS = {
    "function_call": ({"name": "look", "arguments": "{}"}, {"output": "None."}, ("look", "None.", False)),
    "custom_tool_call": ({"name": "sql", "input": "SELECT 1"}, {"output": "1"}, ("sql", "1", False)),
    "shell_call": (
        {"action": {"commands": ["ls x"]}},
        {"output": FAILED},
        ("shell", "No file.\nExit status 2.", True),
    ),
    "local_shell_call": (
        {"action": {"type": "exec", "command": ["ls"], "env": {}}},
        {"output": "a.py"},
        ("local_shell", "a.py", False),
    ),
    "apply_patch_call": (
        {"operation": {"type": "delete_file", "path": "a.py"}},
        {"status": "failed", "output": "No file."},
        ("apply_patch", "No file.", True),
    ),
    "computer_call": ({"action": {"type": "screenshot"}}, {"output": SCREEN}, ("computer", "", False)),
}


def call_item(kind, number):
    return {"type": kind, "id": f"item{number}", "call_id": f"call{number}", **ITEMS[kind][0]}


def result_item(kind, call_id):
    return {
        "type": f"{kind}_output",
        "id" if kind == "local_shell_call" else "call_id": call_id,
        **ITEMS[kind][1],
    }


def first_call():
    calls = []
    headway.score(scorers={"seen": lambda episode: calls.extend(episode.calls) or True})
    return calls[0].name, calls[0].result, calls[0].error is not None


@pytest.mark.parametrize("kind", ITEMS)
@pytest.mark.parametrize("by_id", [False, True])
def test_each_kind_of_call_in_responses_is_counted_and_stopped_at_the_sixth(provider, kind, by_id):
    def agent(observation, context):
        request = {"input": ASKED}
        while True:
            response = client_of(context).responses.create(model="own", **request)
            result = result_item(kind, response.output[0].call_id)
            if by_id:
                request = {"input": [result], "previous_response_id": response.id}
            else:
                request = {"input": [*request["input"], response.output[0].model_dump(), result]}

    def respond(_):
        number, usage = next(numbers), {"input_tokens": 1, "output_tokens": 1}
        return web.json_response({"id": f"r{number}", "output": [call_item(kind, number)], "usage": usage})

    numbers, provider.respond = count(), respond
    run = play(agent, guard="block", max_steps=20)
    assert run.outcomes["stuck"] == 1
    assert len(provider.calls) == 6
    assert run.tool_calls == 2
    assert first_call() == ITEMS[kind][2]


@pytest.mark.parametrize("kind", ITEMS)
def test_each_kind_of_call_in_responses_is_imported(kind):
    items = [item for n in range(4) for item in (call_item(kind, n), result_item(kind, f"call{n}"))]
    run = imported([*ASKED, *items])
    assert run.tool_calls == 4
    assert column(run, "repetition")[-1] == 1
    assert first_call() == ITEMS[kind][2]


def test_may_repeat_is_a_limit_in_an_agents_file(provider):
    Path("poller.toml").write_text('persona = "Poll."\n[limits]\nmay_repeat = ["status"]\n')
    provider.respond = lambda _: "ACTION: 5918"
    run = headway.run("mastermind", agent="poller.toml", episodes=1, max_steps=1, **provider.options())
    assert run.settings["may_repeat"] == ["status"]


def test_a_custom_call_in_chat_completions_is_read(provider):
    def agent(observation, context):
        history = list(ASKED)
        while True:
            history += [ask(context, history), {"role": "tool", "tool_call_id": "c", "content": "1"}]

    custom = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    choice = {"message": {"role": "assistant", "tool_calls": [custom]}, "finish_reason": "tool_calls"}
    provider.respond = lambda _: web.json_response({"choices": [choice]})
    assert column(play(agent, guard="block", max_steps=20), "action") == ["sql SELECT 1"] * 2
