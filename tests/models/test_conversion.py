"""Quantizations, the disk, interruptions, SmolLM3's template and the shared cache, on the real 135M model."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import gguf
import pytest
from huggingface_hub import snapshot_download

import headway
from headway import Message, ToolCall, ToolSpec
from headway.models.local import convert, engine
from headway.models.local.weights import find_weights
from support import SMALL_MODEL, ask_once


@pytest.fixture(scope="module")
def source():
    names = ["config.json", "tokenizer*.json", "model.safetensors"]
    return snapshot_download(SMALL_MODEL.removeprefix("local/"), allow_patterns=names)


@pytest.fixture(scope="module")
def smollm3(source, tmp_path_factory):
    """The small model's weights under SmolLM3's architecture. It runs, and talks nonsense."""
    folder = Path(shutil.copytree(source, tmp_path_factory.mktemp("models") / "SmolLM3-tiny"))
    config = json.loads((folder / "config.json").read_text()) | {"model_type": "smollm3"}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEADWAY_CACHE", str(folder.parent))
        return find_weights(str(folder), print)


def test_four_bits_are_a_choice_that_is_stored_with_the_run(source, monkeypatch, tmp_path):
    monkeypatch.setenv("HEADWAY_CACHE", str(tmp_path))
    reply = ask_once(
        "What is the capital of France?", model=f"local/{source}:Q4_0", temperature=0, max_tokens=12
    )
    assert ("Paris" in reply.text, headway.load().model[-5:]) == (True, ":Q4_0")
    (file,) = tmp_path.glob("models/*.gguf")
    assert 80e6 < file.stat().st_size < 100e6
    with pytest.raises(headway.HeadwayError, match=r"q2_k.*q4_0"):
        find_weights(f"{source}:Q2_K", print)


def test_a_full_disk_is_found_first_and_an_interrupted_conversion_leaves_nothing(
    source, monkeypatch, tmp_path
):
    monkeypatch.setenv("HEADWAY_CACHE", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**7))
        with pytest.raises(headway.HeadwayError, match=r"needs 0\.1 GB .* has 0\.0 GB free"):
            find_weights(source, print)

    def interrupted(folder, config, target, *_):
        target.write_bytes(b"GGUF")
        raise KeyboardInterrupt

    monkeypatch.setattr(convert, "convert", interrupted)
    with pytest.raises(KeyboardInterrupt):
        find_weights(source, print)
    assert [file.suffix for file in tmp_path.glob("models/*")] in ([], [".lock"])


def test_smollm3_has_its_architecture_and_four_bits(smollm3):
    with smollm3.open("rb") as file:
        assert b"smollm3.block_count" in file.read(2000)
    assert smollm3.name.endswith(f".{gguf.GGMLQuantizationType.Q4_0.name.lower()}.gguf")


@pytest.mark.parametrize(("reasoning", "thinks"), [(None, False), ("none", False), ("low", True)])
def test_smollm3_thinks_only_when_asked_and_sees_its_earlier_calls(smollm3, monkeypatch, reasoning, thinks):
    from headway.net.client import HttpClient

    bodies, send = [], HttpClient.send
    monkeypatch.setattr(
        HttpClient,
        "send",
        lambda self, path, body, *a, **k: bodies.append(body) or send(self, path, body, *a, **k),
    )
    messages = [
        Message("system", "Say /think."),
        Message("user", "Oslo?"),
        Message("assistant", "", (ToolCall("a", "weather", '{"city": "Oslo"}'),)),
        Message("tool", "Snow.", tool_call_id="a"),
    ]
    tools = [ToolSpec("weather", "The weather.", {"type": "object", "properties": {}})]
    ask_once(messages, ask={"tools": tools}, model=f"local/{smollm3}", max_tokens=1, reasoning=reasoning)
    prompt = rendered(bodies[-1])
    assert '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>' in prompt
    assert ("Say /think." in prompt, "Snow." in prompt, "Date" in prompt) == (True, True, False)
    assert prompt.endswith("<think>\n" if thinks else "</think>\n")


def rendered(body):
    import urllib.request

    (loaded,) = engine._loaded
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    url, headers = loaded.url.replace("/v1", "/apply-template"), {"Authorization": f"Bearer {loaded.key}"}
    with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as reply:
        return json.load(reply)["prompt"]


def test_episodes_that_start_together_read_their_system_prompt_once():
    system, usages = Message("system", " ".join(f"Rule {n} is to be kind." for n in range(15))), []

    async def agent(observation, context):
        reply = await context.ask_async([system, Message("user", f"Say {context.episode}.")])
        usages.append(reply.usage)
        return "1234"

    headway.run("mastermind", agent=agent, model=SMALL_MODEL, episodes=4, max_steps=1, max_tokens=8)
    assert [usage.cache_read > 100 for usage in usages] == [True] * 4
    assert not engine._loaded[0].slot_folder.exists()
