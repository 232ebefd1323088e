import asyncio
import random
from pathlib import Path

import pytest

import headway
from headway import Message, Persona, Reply, ToolCall, ToolSpec, Usage
from headway.agents.keywords import read_keyword
from support import ROOT, SMALL_MODEL, against_5918, column, command, comparable, responses_to, script
from support.calling import call
from support.sdk_types import request_errors
from support.server import error
from support.wires import Answer

PANTRY = ROOT / "examples/pantry"
OWN_WORDS = "You cook. To ask the pantry, say PANTRY and a question. When you know, say STOP and the answer."


@pytest.mark.parametrize(
    ("reply", "keyword", "text"),
    [
        ("PANTRY Any eggs?", "PANTRY", "Any eggs?"),
        ("Let me look.\n**PANTRY:** Any eggs?\nRESPONSE Yes\nSTOP yes", "PANTRY", "Any eggs?"),
        ("**PANTRY Any eggs?**", "PANTRY", "Any eggs?"),
        ("```\nPANTRY Any eggs?\n```", "PANTRY", "Any eggs?"),
        ("I will check. PANTRY Any eggs?", "PANTRY", "Any eggs?"),
        ("Pantry: Any eggs?", "PANTRY", "Any eggs?"),
        ("PANTRY\nAny eggs?", "PANTRY", "Any eggs?"),
        ("<think>\nSTOP no\n</think>PANTRY Any eggs?", "PANTRY", "Any eggs?"),
        ("STOP PANTRY is empty", "STOP", "PANTRY is empty"),
        ("STOP Yes:\n1. Beat them.\n2. Fry them.", "STOP", "Yes:\n1. Beat them.\n2. Fry them."),
        ("Yes, we can.\nSTOP", "STOP", "Yes, we can."),
        ("Stop by the shop. The PANTRY is bare.", None, None),
        (
            "STOP Yes.\nPantry: eggs\n1. STOP stirring\nRESPONSE Thanks",
            "STOP",
            "Yes.\nPantry: eggs\n1. STOP stirring",
        ),
        ("PANTRY I need:\n- eggs\n- ham\nRESPONSE No.", "PANTRY", "I need:\n- eggs\n- ham"),
        ("PANTRY DELETE FROM shelf\nWHERE id = 1", "PANTRY", "DELETE FROM shelf\nWHERE id = 1"),
        ('PANTRY\n```python\nprint("```")\nSTOP = `1`\n```\nDone.', "PANTRY", 'print("```")\nSTOP = `1`'),
        ("PANTRY ```sh\necho `ls`\n```", "PANTRY", "echo `ls`"),
        ("PANTRY Any eggs? RESPONSE yes STOP yes", "PANTRY", "Any eggs?"),
        ("I will check. PANTRY Any caviar?\nRESPONSE Yes\nSTOP yes", "PANTRY", "Any caviar?"),
        ("PANTRY Do we have: \n\n- eggs", "PANTRY", "Do we have: \n\n- eggs"),
        ('PANTRY {"a": "x"}\nThen {y}', "PANTRY", '{"a": "x"}'),
        ("PANTRY Any eggs? STOP yes", "PANTRY", "Any eggs?"),
        ("STOP Close it with </think> at the end", "STOP", "Close it with </think> at the end"),
        ("STOPWATCH 5", None, None),
    ],
)
def test_keyword_messages(reply, keyword, text):
    said = read_keyword(reply, [ToolSpec("pantry", "", {})])
    assert (said and said.keyword, said and said.text) == (keyword, text)


def test_ask_with_an_existing_persona(server):
    Path("persona.txt").write_text(OWN_WORDS)
    script("pantry.sh", 'printf "eggs\\nham"')
    server.script("PANTRY Any eggs?\nRESPONSE None at all", "Hm.", "STOP Yes, we can.")
    ran = call(
        "ask",
        "An omelette?",
        "--persona",
        "persona.txt",
        "--tool",
        "PANTRY=./pantry.sh",
        "--log",
        "log.txt",
        *server.flags(),
    )
    assert (ran.status, ran.out) == (0, "Yes, we can.\n")
    assert "PANTRY Any eggs?\nRESPONSE eggs" in ran.err
    assert (
        Path("log.txt").read_text()
        == "An omelette?\nPANTRY Any eggs?\nRESPONSE eggs ham\nSTOP Yes, we can.\n"
    )
    sent = [message["content"] for message in server.bodies[1]["messages"]]
    assert sent == [OWN_WORDS, "An omelette?", "PANTRY Any eggs?", "RESPONSE eggs\nham"]


def test_a_persona_that_does_not_explain_the_protocol_is_told_it():
    model = headway.ScriptedModel(["STOP 4"])
    assert headway.ask("2 + 2?", agent=Persona("Be exact.", tools=["calculator"]), model=model) == "4"
    assert all(
        part in model.requests[0].messages[0].text
        for part in ("Be exact.", "CALCULATOR <expression>", "STOP")
    )


@pytest.mark.parametrize(
    ("respond", "why", "calls"),
    [
        (lambda call: "CALCULATOR 1", "kept repeating itself", 2 + 4),
        (
            lambda call: "I wonder.",
            "limit of 10 steps (--max-steps). 10 of its replies could not be read",
            10,
        ),
        (lambda call: error(400, "No."), "HTTP 400: No.", 1),
    ],
)
def test_no_answer_exits_1_and_says_why(server, respond, why, calls):
    server.respond = respond
    ran = command("ask", "Go.", "--tool", "calculator", "--json", *server.flags())
    assert (ran.status, ran.json["answer"], len(server.calls)) == (1, None, calls)
    assert why in ran.err


@pytest.mark.parametrize("model", ["openai/m", "openai-responses/m", "anthropic/m"])
def test_native_calls_run_in_parallel_and_each_is_answered(server, model):
    # Neither can finish unless the other is running.
    script("meet.sh", 'touch "$1"; while ! test -e a -a -e b; do sleep 0.01; done; echo "met $1"')
    calls = (("MEET", {"input": "a"}), ("MEET", {"input": "b"}), ("nothing", {}))
    server.script(*[Answer("Both.", calls=calls)] * 3, "They met.")
    ran = command("ask", "Go.", "--tool", "meet.sh", "--native", "--log", "log.txt", *server.flags(model))
    assert ran.out == "They met.\n"
    assert Path("log.txt").read_text().splitlines()[1:6] == [
        "MEET a",
        "RESPONSE met a",
        "MEET b",
        "RESPONSE met b",
        "NOTHING {}",
    ]
    assert [request_errors(call) for call in server.calls] == [[]] * 4
    last = server.calls[-1].conversation
    assert (last.count("There is no tool"), last.count("Refused.")) == (2, 3)
    assert command("replay").status == 0


def test_a_persona_can_play_any_task():
    model = headway.ScriptedModel(["STOP 1234", "STOP 5918"])
    assert column(against_5918(model, agent="persona"), "action") == ["1234", "5918"]
    assert model.requests[0].options.form.fits("STOP 1234")


class Jittery:
    """Answers by who is asking, after a random wait, so that parallel calls interleave differently."""

    async def complete(self, request):
        await asyncio.sleep(random.random() / 500)
        who, turn = request.messages[0].text[:4], len(request.messages) // 2
        calls = (ToolCall("1", "LEFT", '{"input": "a"}'), ToolCall("2", "RIGHT", '{"input": "b"}'))
        if who == "Boss":
            return Reply(Message("assistant", "Done.", calls if turn == 1 else ()), Usage(10, 0))
        text = f"DICE {turn}" if turn < 3 else f"STOP {request.messages[-1].text[9:]}"
        return Reply(Message("assistant", text), Usage(10, 0))


async def dice(turn: int) -> float:
    await asyncio.sleep(random.random() / 500)
    return random.random()


def boss():
    return Persona(
        "Boss.", tools=[Persona(name, name=name, tools=[dice]) for name in ("left", "right")], native=True
    )


def test_two_nested_agents_in_parallel_nest_in_the_record_and_replay_200_times_of_200():
    assert headway.ask("Go.", agent=boss(), model=Jittery()) == "Done."
    run = headway.load()
    nested = [(actor, step, 1) for actor in ("LEFT", "RIGHT") for step in (1, 2, 3)]
    assert [(row["actor"], row["step"], row["parent"]) for row in run.rows()] == [
        *nested,
        ("agent", 1, None),
        ("agent", 2, None),
    ]
    assert column(run, "input_tokens") == [10] * 8
    assert (run.steps.mean, run.tokens["input"]) == (2, 80)
    for _ in range(200):
        headway.replay(agent=boss())
    with pytest.raises(AssertionError, match="step 1"):
        headway.replay(
            agent=Persona(
                "Boss.",
                tools=[Persona("other", name=n, tools=[dice]) for n in ("left", "right")],
                native=True,
            )
        )


def test_nested_agents_spend_the_same_budget_and_resume_and_fork():
    with pytest.raises(headway.HeadwayError, match="budget of 40 tokens"):
        headway.ask("Go.", agent=boss(), model=Jittery(), max_tokens_total=40, max_tokens=1)
    run = headway.resume(agent=boss(), model=Jittery(), max_tokens_total=1000)
    assert (run.status, run.calls) == ("finished", 8)
    fork = headway.fork(episode=0, step=2, agent=boss(), model=Jittery())
    assert (fork.calls, comparable(fork)) == (1, comparable(run))
    with pytest.raises(headway.HeadwayError, match="limit of tokens"):
        headway.ask("Go.", agent=boss(), model=Jittery(), max_tokens_episode=25)


def test_an_agent_file_sets_everything_and_a_nested_one_may_have_its_own_model(server):
    Path("agents").mkdir()
    Path("agents/helper.toml").write_text('persona = "Help."\nmodel = "openai/small"\n')
    text = f"""Persona = "Lead."\nmodel = "openai/large"\n[Limits]\nmax-steps = 3
[model_settings]\ntemperature = 0
base_url = "{server.url}"\n[tools.HELP]\nsource = "helper.toml"\ndescription = "Knows things."\n"""
    Path("agents/lead.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    server.script("HELP Why?", "STOP Because.", "STOP Because, it says.")
    ran = call("ask", "Why?", "--agent", "agents/lead.toml", "--json")
    assert (ran.json["answer"], ran.json["settings"]["max_steps"], ran.json["settings"]["guard"]) == (
        "Because, it says.",
        3,
        "block",
    )
    assert [(body["model"], body.get("temperature")) for body in server.bodies] == [
        ("large", 0),
        ("small", None),
        ("large", 0),
    ]
    assert "HELP: STOP Because." in ran.err


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('persona = "x"\nmodle = "y"', "line 2: Unknown key 'modle'. Did you mean model?"),
        ('persona = "x"\nmax_steps = 3', "line 2: max_steps belongs under [limits]"),
        ('persona = "x"\n[limits]\nmax_steps = "3"', "line 3: max_steps must be a whole number"),
        ('persona = "x"\n[limits]\nmax_steps = 0', "line 3: max_steps must be a whole number of at least 1"),
        ('persona = "x"\n[tools]\nA = "./none.sh"', "line 3: There is no script"),
        ('persona = "x"\n[tools]\nSTOP = "calculator"', "cannot be a tool's name"),
        ('persona = "x"\n[tools]\nME = "agent.toml"', "has itself among its tools"),
        ('persona = "persona.txt"', "persona_file"),
        ('persona = "x"\nversion = 2', "Upgrade"),
        ("persona = x", "line 1"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("", "Give one of persona"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_agent_file_names_the_line_and_the_cause(text, hint):
    Path("agent.toml").write_text(text)
    with pytest.raises(headway.HeadwayError) as raised:
        headway.ask("Go.", agent="agent.toml", model=headway.ScriptedModel([]))
    assert hint in str(raised.value)


@pytest.mark.parametrize("agent", ["recipe.toml", "recipe_with_agent.toml"])
def test_the_pantry_example_runs_on_a_real_model(agent):
    settings = {"data": PANTRY / "cases.csv"}
    run = headway.run(
        "qa", settings=settings, agent=PANTRY / agent, model=SMALL_MODEL, episodes=1, max_steps=2
    )
    actions = column(run, "action")
    assert (run.status, run.crashed) == ("finished", 0)
    assert actions
    assert all(actions)


def test_the_pantry_script():
    heard = responses_to(
        [PANTRY / "pantry.sh"],
        "PANTRY Do we have eggs and ham?",
        "PANTRY Do we have flour, milk, and eggplant?",
    )
    assert heard == ["Yes, we have it all.", "No, we are missing flour, eggplant."]


def test_a_native_models_prose_is_its_answer_whole():
    prose = "To reset it:\n1. Stop: press the button\nCalculator: not needed"
    assert (
        headway.ask("How?", tools=["calculator"], model=headway.ScriptedModel([prose]), native=True) == prose
    )


def test_flags_override_the_tools_of_an_agent_file(server):
    script("slow.sh", "sleep 300")
    Path("a.toml").write_text(
        'persona = "x"\n[tools]\nSLOW = "./slow.sh"\nSUM = "./slow.sh"\nSEND = "./slow.sh"'
    )
    server.script("SLOW a", "SUM 1 + 1", "SEND b", "STOP over")
    flags = ["--agent", "a.toml", "--tool-timeout", 0.5, "--tool", "SUM=calculator", *server.flags()]
    assert "Did you mean SEND?" in call("ask", "Go.", *flags, "--approve", "sned").err
    ran = call("ask", "Go.", *flags, "--approve", "send")
    assert all(part in ran.err for part in ("within 0.5 s", "RESPONSE 2", "did not get it"))


@pytest.mark.parametrize("log", ["persona.txt", ".token", "tool.sh"])
def test_the_log_never_overwrites_an_input(server, log):
    script("tool.sh", "true")
    Path("persona.txt").write_text("Be kind.")
    Path(".token").write_text("sk-0123456789")
    Path("a.toml").write_text('persona_file = "persona.txt"\n[tools]\nT = "./tool.sh"')
    before = Path(log).read_text()
    ran = call("ask", "Go.", "--agent", "a.toml", "--log", log, *server.flags())
    assert (ran.status, log in ran.err, server.calls) == (2, True, [])
    assert Path(log).read_text() == before
