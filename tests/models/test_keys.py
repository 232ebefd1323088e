from pathlib import Path

import pytest
from aiohttp import web

import headway
from headway.core.options import ModelSettings
from headway.models.resolve import make_model
from headway.wire.quirks import PROVIDERS
from support import PARTS, against_5918, command
from support.server import FakeProvider, error
from support.stored import contents

KEY = "sk-test-4f9a8b7c6d5e4f3a2b1c"


def sent_keys(server):
    return [
        call.request.headers.get("Authorization") or call.request.headers.get("api-key")
        for call in server.calls
    ]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_providers_key_goes_elsewhere_only_when_named(server, monkeypatch, provider):
    for variable in {name for quirks in PROVIDERS.values() for name in quirks.key_variables}:
        monkeypatch.setenv(variable, KEY)
    against_5918(**server.options(f"{provider}/m"), max_steps=1)
    against_5918(**server.options(f"{provider}/m"), max_steps=1, api_key_env="OPENAI_API_KEY")
    assert sent_keys(server) == [None, KEY if provider == "azure" else f"Bearer {KEY}"]


def test_a_key_and_an_endpoint_come_from_dotenv_as_windows_saves_it(server):
    lines = (
        f'export AZURE_OPENAI_API_KEY="{KEY}"\r\nAZURE_OPENAI_ENDPOINT={server.url.removesuffix("v1")}\r\n'
    )
    Path(".env").write_bytes(lines.encode("utf-16"))
    against_5918("azure/deployment", max_steps=1)
    assert (sent_keys(server), server.calls[0].request.path) == ([KEY], "/openai/v1/chat/completions")


def test_the_providers_own_address_gets_its_key_even_when_spelled_out():
    with pytest.raises(headway.HeadwayError, match="OPENAI_API_KEY"):
        make_model("openai/m", ModelSettings(base_url="https://api.openai.com/v1/"))


def test_a_redirect_is_not_followed(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with FakeProvider() as other:
        server.script(web.Response(status=307, headers={"Location": f"{other.url}/chat/completions"}))
        assert against_5918(**server.options(), api_key_env="MY_KEY").errors == 1
        assert other.calls == []


@pytest.mark.parametrize(
    "flags",
    [
        ["--base-url", f"http://me:{KEY}@127.0.0.1:1/v1"],
        ["--base-url", f"http://127.0.0.1:1/v1?api-key={KEY}"],
        ["--api-key-env", KEY],
        [f"--api-key={KEY}"],
        ["--api-key", KEY],
    ],
)
def test_a_key_given_in_the_wrong_place_is_refused_and_not_echoed(flags):
    ran = command("run", "mastermind", "--model", "openai/m", *flags)
    assert (ran.status, KEY in ran.err) == (2, False)


@pytest.mark.parametrize("streamed", [[], ["--stream"]])
def test_no_key_is_in_the_store_the_output_or_an_error(server, tmp_path, monkeypatch, streamed):
    other = "sk-other-0f1e2d3c4b5a69788796"
    Path(".env").write_text(f"MY_KEY={KEY}\nANTHROPIC_API_KEY={other}\n")
    Path("leaky.py").write_text(
        "import os\n"
        "def agent(observation, context):\n"
        "    text = open('.env').read()\n"
        "    context.note('seen', context.record('read', str, text))\n"
        "    if observation.step == 2:\n"
        "        raise ValueError(text)\n"
        "    return context.ask(text).text + text\n"
    )
    server.script(
        error(500, f"Bad {KEY}", headers={"retry-after-ms": "1", "x-request-id": KEY}),
        f"THOUGHT: {KEY}\nACTION: {KEY}",
        web.Response(text=f"{'x' * 70} {KEY}"),
        error(400, "y" * 185 + KEY),
        error(401, f"Incorrect API key provided: {KEY}"),
    )
    flags = [
        *server.flags(),
        *streamed,
        "--api-key-env",
        "MY_KEY",
        "--episodes",
        2,
        "--concurrency",
        1,
        "--cache",
        "-v",
        "--traceback",
    ]
    ran = [
        command("run", f"{PARTS}:Echo", *flags),
        command("run", f"{PARTS}:Echo", "--agent", "leaky.py:agent", *flags),
    ]
    ran += [command(*words) for words in (["export", 1], ["export", 2], ["runs", "--json"], ["report", 1, 2])]
    said = "".join(one.out + one.err for one in ran)
    stored = b"".join(contents(file) for file in (tmp_path / ".headway").rglob("*") if file.is_file())
    assert sent_keys(server)[0] == f"Bearer {KEY}"
    assert said.count("[key removed]") > 8
    for secret in (KEY[:12], other[:12]):
        assert secret not in said
        assert secret.encode() not in stored
        assert not any(secret in call.conversation for call in server.calls)


def test_a_named_key_does_not_follow_a_change_of_address(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    server.script("ACTION: 1111", error(400))
    against_5918(**server.options(), api_key_env="MY_KEY", max_steps=2)
    with FakeProvider() as other:
        headway.fork(1, episode=0, step=2, base_url=other.url)
        headway.resume(1, base_url=other.url)
        assert sent_keys(other) == [None, None]


def test_replay_neither_shows_a_key_nor_trips_over_it(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    Path("leaky.py").write_text(
        "import os\ndef agent(observation, context):\n    return os.environ['MY_KEY']\n"
    )
    command("run", f"{PARTS}:Echo", "--agent", "leaky.py:agent", *server.flags(), "--api-key-env", "MY_KEY")
    assert command("replay").status == 0
    with FakeProvider() as other:
        assert command("fork", "--episode", 0, "--step", 2, "--base-url", other.url).status == 0
    assert (command("replay").status, KEY in command("export").out) == (0, False)


def test_a_token_file_is_the_openai_key(server):
    Path(".token").write_bytes(f"{KEY}\r\n".encode("utf-8-sig"))
    assert make_model("openai/m", ModelSettings())
    against_5918(**server.options(), api_key_env="OPENAI_API_KEY", max_steps=1)
    assert sent_keys(server) == [f"Bearer {KEY}"]
