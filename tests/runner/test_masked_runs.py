"""Secrets that a tool returns reach the model, and neither the store nor an export."""

import json
import sys
from pathlib import Path

import openai
import pytest

import headway
from support import command
from support.leaks import made_up, traces_of
from support.server import error
from support.stored import contents
from support.wires import Answer

VARIABLES, CONFIG, SECRETS = made_up(1)
TOOLS = '''
import os
from pathlib import Path


def look() -> str:
    """Show the settings."""
    return "\\n".join([*(os.environ.get(name, "") for name in NAMES), Path("settings.conf").read_text()])


def use(key: str) -> str:
    """Log in."""
    with open("used.txt", "a") as file:
        print(key, file=file)
    return "Done."
'''
PROGRAM = """
import json, os, sys, urllib.request
import tools

sys.excepthook = lambda kind, error, trace: print(error, file=sys.stderr)
messages = [{"role": "user", "content": "Go."}]
while True:
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": "own", "messages": messages}).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
    )
    messages.append(message := json.load(urllib.request.urlopen(request))["choices"][0]["message"])
    if not message.get("tool_calls"):
        break
    for call in message["tool_calls"]:
        result = getattr(tools, call["function"]["name"])(**json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
print("Done.")
"""
REPLIES = [
    Answer(calls=(("look", {}),)),
    *(Answer(calls=(("use", {"key": secret}),)) for secret in (SECRETS[5], SECRETS[8])),
    Answer(" ".join(SECRETS[:-1])),
]
OWN_LOOP = ["ask", "Go.", "--native", "--tool=tools.py:look", "--tool=tools.py:use"]
WAYS = {"own loop": (OWN_LOOP, []), "program": (["record"], ["--", sys.executable, "agent.py"])}
CONSENT = {"own loop": [], "program": ["--rerun-program"]}


@pytest.fixture(autouse=True)
def project(monkeypatch, server):
    Path("tools.py").write_text(f"NAMES = {list(VARIABLES)}\n{TOOLS}")
    Path("agent.py").write_text(PROGRAM)
    Path("settings.conf").write_text(CONFIG)
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    server.respond = respond


def respond(call):
    return REPLIES[sum(message["role"] == "assistant" for message in call.body["messages"])]


def play(way, server, *flags):
    before, after = WAYS[way]
    return command(*before, *server.flags(), *flags, *after)


def stored():
    return b"".join(contents(file) for file in Path(".headway").rglob("*") if file.is_file())


def unset(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name)


def last_request(server):
    return "\n".join(message["content"] or "" for message in server.bodies[-1]["messages"])


@pytest.mark.parametrize("way", WAYS)
def test_the_model_gets_the_secrets_and_no_file_does(way, server, monkeypatch):
    ran = play(way, server, "--cache")
    assert ran.status == 0
    assert len(SECRETS) > 20
    assert [secret for secret in SECRETS if secret not in last_request(server)] == []
    assert Path("used.txt").read_text().splitlines() == [SECRETS[5], SECRETS[8]]
    assert traces_of(SECRETS, (ran.out + ran.err).encode() + stored()) == []
    assert command("replay", *CONSENT[way]).status == 0
    unset(monkeypatch)
    for kind in ("jsonl", "csv", "html", "episodes", "atif", "otlp", "chat"):
        exported = command("export", "--format", kind, *["--outcome=any"] * (kind == "chat")).out
        assert kind == "html" or "[secret:GITHUB_TOKEN:" in exported
        assert traces_of(SECRETS, exported.encode()) == []


@pytest.mark.parametrize("way", WAYS)
def test_a_run_replays_after_its_secrets_were_renewed(way, server, monkeypatch):
    play(way, server)
    variables, config, renewed = made_up(2)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    Path("settings.conf").write_text(config)
    assert command("replay", *CONSENT[way]).status == 0
    if way == "program":
        Path("settings.conf").write_text(config.replace("gitlab:", "gitlub:"))
        differed = command("replay", *CONSENT[way])
        assert differed.status == 1
        assert "gitlub" in differed.out + differed.err
        assert traces_of([*SECRETS, *renewed], (differed.out + differed.err).encode()) == []


def stop_before_the_last_reply(way, server):
    server.script(*REPLIES[:-1], lambda call: error(401))
    play(way, server)
    server.respond = respond


def test_a_resume_takes_secrets_from_their_variables_and_names_the_others(server):
    stop_before_the_last_reply("own loop", server)
    resumed = command("resume")
    assert resumed.status == 0
    assert [secret for secret in SECRETS if secret in last_request(server)] == SECRETS[: len(VARIABLES)]
    assert "[secret:gitlab:" in last_request(server)
    notice = " ".join(line for line in resumed.err.splitlines() if "placeholder" in line)
    assert "gitlab" in notice
    assert "GITHUB_TOKEN" not in notice
    assert command("replay").status == 0


def test_a_resume_without_the_variables_goes_on_with_placeholders_and_says_so(server, monkeypatch):
    stop_before_the_last_reply("own loop", server)
    unset(monkeypatch)
    resumed = command("resume")
    assert resumed.status == 0
    assert "[secret:GITHUB_TOKEN:" in last_request(server)
    assert "GITHUB_TOKEN" in next(line for line in resumed.err.splitlines() if "placeholder" in line)


def test_a_resumed_program_gets_its_recorded_replies_with_their_secrets(server):
    stop_before_the_last_reply("program", server)
    resumed = command("resume", "--rerun-program")
    assert resumed.status == 0
    assert Path("used.txt").read_text().splitlines() == [SECRETS[5], SECRETS[8]] * 2
    assert "placeholder" not in resumed.err
    assert traces_of(SECRETS, stored()) == []


def test_a_scorer_sees_the_real_text(server):
    Path("leak.py").write_text(
        "import os, headway\n\ndef leaked(episode):\n    key = os.environ['INTERNAL_TOKEN']\n"
        "    return headway.Score(key in episode.answer, episode.answer)\n"
    )
    play("own loop", server)
    assert command("score", "--scorer=leaked=leak.py:leaked").status == 0
    assert command("export", "--format=episodes").json["scores"] == {"leaked": True}
    assert traces_of(SECRETS, stored()) == []


def test_secrets_in_a_case_a_prompt_a_note_and_an_error_are_masked(server):
    def agent(observation, context):
        context.note("seen", {"password": SECRETS[17]})
        raise RuntimeError(f"Cannot use {SECRETS[9]}")

    Path("cases.jsonl").write_text(json.dumps({"question": f"Is {SECRETS[10]} valid?", "answer": "yes"}))
    headway.run("qa", settings={"data": "cases.jsonl"}, agent=agent, tags={"about": f"with {SECRETS[12]}"})
    assert traces_of(SECRETS, stored()) == []
    server.respond = lambda call: "STOP Yes."
    Path("persona.txt").write_text(f"You have {SECRETS[0]} here.")
    assert command("ask", f"Is it {SECRETS[3]}?", "--persona=persona.txt", *server.flags()).status == 0
    assert traces_of(SECRETS, stored()) == []
    assert command("replay").status == 0


@pytest.mark.parametrize("wire", ["chat", "responses"])
def test_a_secret_that_is_streamed_in_pieces_cannot_be_put_together_from_the_store(server, wire):
    heard = []

    def agent(observation, context):
        client = openai.OpenAI(base_url=context.endpoint.url, api_key=context.endpoint.key)
        if wire == "chat":
            messages = [{"role": "user", "content": "Go."}]
            chunks = client.chat.completions.create(model="own", messages=messages, stream=True)
            heard.append([chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices])
        else:
            events = client.responses.create(model="own", input="Go.", stream=True)
            heard.append([event.delta for event in events if event.type == "response.output_text.delta"])
        return "1234"

    server.respond = lambda call: f"It is {SECRETS[0]}, I think."
    headway.run("mastermind", agent=agent, base_url=server.url, episodes=1, max_steps=1)
    headway.replay(agent=agent, rerun_program=True)
    live, replayed = heard
    assert not any(SECRETS[0] in piece for piece in live)
    assert any(SECRETS[0] in piece for piece in replayed)
    assert "".join(replayed) == "".join(live)
    assert traces_of(SECRETS, stored()) == []
