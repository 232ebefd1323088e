"""These run the real 135M model, and download it if need be."""

import asyncio
import json
import shutil
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest

import headway
from headway import Form
from headway.core.options import ModelSettings
from headway.models.local.model import LocalModel
from headway.models.local.weights import choose_gguf, find_weights
from support import SMALL_MODEL, ask_once, column, command

REPOSITORY = SMALL_MODEL.removeprefix("local/")


@pytest.fixture(scope="module")
def weights():
    return find_weights(REPOSITORY, print)


def test_the_converted_model_still_knows_things():
    reply = ask_once("What is the capital of France?", model=SMALL_MODEL, temperature=0, max_tokens=12)
    assert "Paris" in reply.text
    assert reply.usage.input > 10
    assert reply.cost == 0


def test_constrained_it_plays_only_valid_actions_and_under_block_repeats_none():
    # With no randomness this model falls into a loop, so the guard has work to do.
    run = headway.run("mastermind", model=SMALL_MODEL, episodes=2, max_steps=4, guard="block", temperature=0)
    guesses = defaultdict(set)
    for row in run.rows():
        guesses[row["episode"]].add(row["action"])
    assert column(run, "valid") == [True] * 8
    assert [len(tried) for tried in guesses.values()] == [4, 4]
    assert run.refusals > 0


def test_no_constrain_sends_no_grammar():
    form = {"form": Form(choices=("zebra crossing",))}
    assert ask_once(model=SMALL_MODEL, ask=form).text == "zebra crossing"
    assert (
        "zebra"
        not in ask_once(model=SMALL_MODEL, ask=form, constrain=False, max_tokens=8, temperature=0).text
    )


@pytest.mark.parametrize(
    ("form", "only"),
    [
        (Form("[0-3]x?", excluded=("0", "0x", "1", "1x", "2", "3", "3x")), "2x"),
        (Form(choices=('say "é" \\ [😀]', "b"), excluded=("b",)), 'say "é" \\ [😀]'),
        (Form(r"(ab){2}c{0}\]"), "abab]"),
    ],
)
def test_the_grammar_leaves_no_way_out(form, only):
    assert ask_once(model=SMALL_MODEL, ask={"form": form}).text == only


def test_a_gguf_file_by_relative_path_is_stored_by_its_full_one(weights, tmp_path):
    shutil.copy(weights, "tiny.gguf")
    ran = command(
        "run", "mastermind", "--model", "local/tiny.gguf", "--episodes", 1, "--max-steps", 1, "--json"
    )
    assert (ran.status, ran.err, ran.json["invalid"]["mean"]) == (0, "", 0)
    assert ran.json["model"] == f"local/{tmp_path / 'tiny.gguf'}"


def test_a_folder_of_safetensors_is_converted_once(weights, tmp_path, monkeypatch):
    from huggingface_hub import snapshot_download

    folder = snapshot_download(
        REPOSITORY, allow_patterns=["config.json", "tokenizer*.json", "model.safetensors"]
    )
    monkeypatch.setenv("HEADWAY_CACHE", str(tmp_path))
    said = []
    assert find_weights(folder, said.append) == find_weights(folder, said.append)
    assert len(said) == 1
    assert find_weights(folder, print).read_bytes() == weights.read_bytes()


def test_a_repository_of_gguf_files_gives_one_of_them(weights, tmp_path, monkeypatch):
    import huggingface_hub

    fetched = []

    def download(repository, file, dry_run=False):
        if dry_run:
            return SimpleNamespace(file_size=1, will_download=True)
        fetched.append(file)
        return shutil.copy(weights, tmp_path / file)

    monkeypatch.setattr(
        huggingface_hub, "list_repo_files", lambda _: ["README.md", "m-F16.gguf", "m-Q8_0.gguf"]
    )
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert ask_once(model="local/maker/m-GGUF", max_tokens=2).text
    assert fetched == ["m-Q8_0.gguf"]


def test_which_gguf_file_is_chosen():
    parts = ["big/m-Q6_K-00001-of-00002.gguf", "big/m-Q6_K-00002-of-00002.gguf"]
    files = ["mmproj-Q4_K_M.gguf", "model-Q4_K_M.gguf", "model-Q8_0.gguf", *parts]
    assert choose_gguf(files, None) == ["model-Q4_K_M.gguf"]
    assert choose_gguf(files, "q6_k") == parts
    with pytest.raises(headway.HeadwayError, match="model-Q8_0"):
        choose_gguf(files, "Q2")


@pytest.mark.parametrize(
    "extra",
    [
        *(f"{kind}-m-Q4_K_M.gguf" for kind in ("eagle3", "mtp", "dflash", "dspark", "MMPROJ")),
        "m-DFlash-Q4_K_M.gguf",
        "m-draft-Q4_K_M.gguf",
        "MTP/m-Q4_K_M.gguf",
        "imatrix.gguf",
        "m.imatrix.gguf",
    ],
)
def test_a_file_that_is_not_the_model_is_passed_over(extra):
    assert choose_gguf([extra, "the-whole-model-F16.gguf"], None) == ["the-whole-model-F16.gguf"]
    with pytest.raises(headway.HeadwayError, match="whole-model"):
        choose_gguf([extra, "the-whole-model-F16.gguf"], "Q4_K_M")


def test_a_model_that_is_named_for_its_mtp_layers_or_its_matrix_can_be_chosen():
    assert choose_gguf(["imatrix.gguf", "mtp-m-Q8_0.gguf"], None) == []
    assert choose_gguf(["imatrix.gguf", "m-Q4_0-imatrix.gguf"], None) == ["m-Q4_0-imatrix.gguf"]
    assert choose_gguf(["m-Q8_0.gguf", "m-MTP-Q8_0.gguf"], "mtp-q8_0") == ["m-MTP-Q8_0.gguf"]


@pytest.mark.parametrize(
    ("template", "limit"), [("{% if enable_thinking %}", 2048), ("{{ messages }}", 512), (None, 512)]
)
def test_a_model_whose_template_thinks_has_room_for_it(template, limit):
    import gguf

    writer = gguf.GGUFWriter("m.gguf", "llama")
    if template:
        writer.add_chat_template(template)
    writer.add_token_list(["<think>"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    model = LocalModel("m.gguf", ModelSettings())
    asyncio.run(model.prepare())
    assert model.output_cap == limit


@pytest.mark.parametrize("thinks", [False, True])
def test_only_a_model_that_can_think_is_said_to_lose_that_to_the_grammar(monkeypatch, caplog, thinks):
    monkeypatch.setattr("headway.models.local.model.can_think", lambda path: thinks)
    assert ask_once("Hi.", model=SMALL_MODEL, ask={"form": Form("7")}).text == "7"
    assert ("thinking is turned off" in caplog.text) == thinks


@pytest.mark.parametrize(
    ("content", "complaint"), [(b"text", "not a GGUF file"), (b"GGUF" + bytes(99), "cannot load")]
)
def test_a_bad_model_file_is_one_line(content, complaint):
    Path("bad.gguf").write_bytes(content)
    ran = command("run", "mastermind", "--model", "local/bad.gguf")
    assert ran.status != 0
    line, *rest = ran.err.splitlines()
    assert complaint in line
    assert rest in ([], ["Run 1 stopped with 0 of 10 scored. To go on: headway resume 1"])


def test_another_architecture_is_refused_by_name():
    Path("m").mkdir()
    for name, text in {
        "config.json": json.dumps({"model_type": "gpt2"}),
        "tokenizer.json": "",
        "model.safetensors": "",
    }.items():
        Path("m", name).write_text(text)
    with pytest.raises(headway.HeadwayError, match="gpt2 model"):
        headway.run("mastermind", model="local/m")


def test_with_no_model_named_the_local_one_is_used_even_with_a_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    run = headway.run("mastermind", agent=lambda observation, context: "1111", episodes=1, max_steps=1)
    assert run.settings["model"] == "local/HuggingFaceTB/SmolLM3-3B"


def test_a_missing_extra_says_how_to_add_it(monkeypatch):
    monkeypatch.setattr("headway.models.local.model.find_spec", lambda name: None)
    with pytest.raises(headway.HeadwayError, match=r'pip install "\.\[local\]"'):
        headway.run("mastermind")
    assert (
        headway.run("mastermind", agent=lambda observation, context: "1111", max_steps=1).status == "finished"
    )
