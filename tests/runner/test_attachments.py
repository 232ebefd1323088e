"""Pictures and PDFs, from a case or a tool to the model, the store and the exports."""

import base64
import json
import shlex
import sys
from pathlib import Path

import pytest

import headway
from headway import Attachment, HeadwayError, Message, Reply, ScriptedModel, ToolCall
from headway.models.sizes import guess_tokens, request_bytes
from headway.runner.cluster.files import pack
from headway.runner.config import RunInputs
from headway.runner.resolve import new_job
from headway.store.rewrite import rewrite_texts
from headway.store.runs import Store
from headway.wire.quirks import quirks_of
from support import ROOT, SMALL_MODEL, column, saying
from support.calling import call, write_lines
from support.needs import need_program
from support.pictures import Slides, pdf, photo, picture, write_cases
from support.sdk_types import request_errors
from support.server import error
from support.wires import Answer

DB = Path(".headway/runs.db")


def encoded(data):
    return base64.b64encode(data).decode()


def sent(request):
    return [one.data for message in request.messages for one in message.attachments]


def with_photo(**options):
    """Each case, with a native call of a tool that gives a picture."""
    asks = Reply(Message("assistant", "", (ToolCall("c1", "photo", "{}"),)))
    options = {"model": ScriptedModel([asks, "7"]), **options}
    return headway.run("qa", settings=write_cases(), agent="persona", native=True, tools=[photo], **options)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_the_type_is_told_from_the_content(kind):
    Path("a.txt").write_bytes(picture(kind=kind))
    made = Attachment("a.txt")
    assert (made.name, made.media_type) == ("a.txt", f"image/{kind.lower()}")
    assert made == Attachment(picture(kind=kind), "a.txt") != Attachment(picture(1, kind), "a.txt")


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: Attachment("missing.png"), "no file missing.png"),
        (lambda: Attachment("."), "no file"),
        (lambda: Attachment("A" * 9000), "Cannot read|no file"),
        (lambda: Attachment(b"<svg/>", "a.png"), "a.png is not a PNG"),
        (lambda: Attachment(pdf() + bytes(20 << 20)), "limit of 20 MB"),
        (lambda: Attachment(7), "not int"),
        (lambda: headway.Feedback("Look.", attachments=["a.png"]), "list of headway.Attachment"),
        (lambda: Message("system", "", attachments=[Attachment(pdf())]), "Only a user's or a tool's"),
    ],
)
def test_a_bad_attachment_is_refused(make, complaint):
    with pytest.raises(HeadwayError, match=complaint):
        make()


@pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic"])
def test_each_format_sends_a_cases_and_a_tools_attachments_as_its_sdk_types_them(server, provider):
    server.script(Answer(calls=(("photo", {"seed": 2}), ("photo", {"seed": 3}))), "7")
    assert with_photo(episodes=1, **server.options(f"{provider}/test")).success.mean == 1
    assert [request_errors(one) for one in server.calls] == [[], []]
    places = [
        server.calls[1].conversation.index(encoded(one))
        for one in (picture(1), pdf(), picture(2), picture(3))
    ]
    assert places == sorted(places)
    if provider == "openai":
        roles = [message["role"] for message in server.bodies[1]["messages"]]
        assert roles == ["system", "user", "assistant", "tool", "tool", "user"]
    else:
        last = server.bodies[1].get("input", [None])[-1] or server.bodies[1]["messages"][-1]["content"][-1]
        assert encoded(picture(3)) in json.dumps(last.get("output") or last["content"])
    headway.replay()


@pytest.mark.parametrize(
    ("agent", "reply"), [("react", "ACTION: {}"), ("persona", "STOP {}"), ("planner", "{}")]
)
def test_each_agent_passes_on_what_a_task_shows(agent, reply):
    model = ScriptedModel([reply.format(action) for action in ("next", "done")])
    assert headway.run(Slides, agent=agent, model=model, episodes=1).success.mean == 1
    assert list(map(sent, model.requests)) == [[picture(1)], [picture(1), picture(2)]]


def test_one_copy_is_stored_and_goes_with_its_last_run():
    with_photo(repeats=2)
    headway.fork(1, episode=0, step=2, model=(model := ScriptedModel(["", "7"])))
    assert sent(model.requests[0]) == [picture(1), pdf(), picture(2)]

    def copies():
        stored = b"".join(file.read_bytes() for file in DB.parent.glob("runs.db*") if file.is_file())
        assert encoded(picture(1))[60:120].encode() not in stored
        return [stored.count(one[100:130]) for one in (picture(1), picture(2))]

    assert copies() == [1, 1]
    call("delete", 1)
    headway.replay(2)
    assert copies() == [1, 1]
    call("delete", 2)
    assert copies() == [0, 0]


def test_a_resume_gives_the_recorded_picture_and_does_not_take_another():
    taken = []

    def camera():
        taken.append(1)
        return {"shots": {1: Attachment(picture(len(taken)))}}

    headway.run(Slides, model=saying("CAMERA"), tools=[camera], episodes=1, settings={"first": 8})
    run = headway.resume(model=(model := saying("CAMERA", "done")), tools=[camera])
    assert (run.success.mean, taken, sent(model.requests[0])) == (1, [1], [picture(9), picture(1)])
    assert column(run, "observation")[0] == 'RESPONSE {"shots":{"1":"[attached: image.png]"}}'


def test_a_recorded_call_and_a_tasks_own_tool_may_give_attachments():
    shots, seen = [], []

    class Screen(Slides):
        tools = (headway.Tool(photo),)

        def reset(self, seed, context):
            shot = context.record("shot", lambda: shots.append(1) or Attachment(picture(len(shots))))
            return headway.Feedback("", attachments=[shot])

    def agent(observation):
        seen.append([one.data for one in observation.attachments])
        return "PHOTO" if observation.step == 1 else "done"

    headway.run(Screen, agent=agent, episodes=1)
    headway.replay(task=Screen, agent=agent)
    assert (shots, seen) == ([1], [[picture(1)], [picture(2)]] * 2)


def test_an_action_of_a_fork_hides_no_picture():
    headway.run(Slides, model=saying("done"), episodes=1)
    headway.fork(episode=0, step=1, action="next", model=(model := saying("done")))
    assert sent(model.requests[0]) == [picture(1), picture(2)]


def test_a_changed_picture_is_a_change_of_the_task():
    with_photo()
    Path("data/a.png").write_bytes(picture(9))
    with pytest.raises(AssertionError, match="the attachments was"):
        headway.replay()
    with pytest.raises(HeadwayError, match="now at version"):
        headway.fork(episode=0, step=1, model=saying("7"))


def test_for_the_guard_and_the_diagnosis_a_new_picture_is_a_new_answer():
    run = headway.run(Slides, agent=lambda _: "next", guard="block", max_steps=6, episodes=1)
    assert column(run, "outcome")[-1] == "out_of_steps"
    assert call("export", "--format=episodes").json["cause"] == "no_answer"


def test_the_cache_tells_pictures_apart():
    model = saying("done")
    for first in (0, 0, 1):
        headway.run(Slides, model=model, settings={"first": first}, episodes=1, cache=True)
    assert list(map(sent, model.requests)) == [[picture(1)], [picture(2)]]


def test_a_request_without_attachments_keeps_the_cache_key_that_it_had_before_there_were_any():
    def agent(observation, context):
        said = Message("assistant", "", (ToolCall("c1", "photo", "{}"),), echo="{}")
        return context.ask([Message("user", "Café?"), said, Message("tool", "7", (), "c1")]).text

    headway.run("mastermind", agent=agent, model=ScriptedModel(["1234"]), episodes=1, max_steps=1, cache=True)
    with Store() as store:
        assert store.cached_reply(bytes.fromhex("EA57B444A7F301722283979794B8DFF07BAA114A"))


def test_the_context_counts_a_picture_as_a_picture_and_drops_the_oldest():
    model = saying(*"abcde", "done")
    run = headway.run(Slides, model=model, settings={"size": 200}, episodes=1, context_tokens=8000)
    assert run.success.mean == 1
    assert 1600 < guess_tokens(request_bytes(model.requests[0])) < 2000
    kept = sent(model.requests[-1])
    assert (kept[0], picture(2, size=200) in kept) == (picture(1, size=200), False)
    document = headway.Request((Message("user", "", attachments=[Attachment(pdf(3))]),))
    assert guess_tokens(request_bytes(document)) == 9004


@pytest.mark.parametrize(
    ("model", "kinds"),
    [(SMALL_MODEL, "pictures or PDFs"), ("openai/o3-mini", "pictures or PDFs"), ("ollama/gemma3", "PDFs")],
)
def test_a_model_that_cannot_take_them_is_refused_before_the_run(server, model, kinds):
    with pytest.raises(HeadwayError, match=f"takes no {kinds}. Choose .* --set attachments=none"):
        headway.run(
            "qa",
            settings=write_cases(),
            **(server.options(model) if model != SMALL_MODEL else {"model": model}),
        )
    assert (DB.exists(), server.calls) == (False, [])


def test_attachments_can_be_left_out(server):
    write_cases()
    words = ["--set=data=data/cases.jsonl", "--set=attachments=none", *server.flags("openai/o3-mini")]
    assert call("run", "qa", *words, "--json").json["errors"] == 0
    assert "base64" not in server.calls[0].conversation


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-4-turbo", "gpt-4.1", "o3", "o1", "gpt-6-luna", "my-own"])
def test_other_models_are_not_refused(name):
    assert len(quirks_of("openai", name).attachment_types) == 5


def test_a_tool_that_says_it_returns_one_is_refused_and_a_task_that_did_not_say_stops_the_run(server):
    def shot() -> list[Attachment]:
        return []

    with pytest.raises(HeadwayError, match=r"The tool shot returns attachments, and .* takes no pictures"):
        headway.run("mastermind", tools=[shot], **server.options("openai/o3-mini"))
    run = headway.run(Slides, **server.options("openai/o3-mini"))
    assert ("takes no pictures" in run.problems[0], run.errors, server.calls) == (True, 0, [])


def test_a_servers_own_refusal_is_not_retried(server):
    server.respond = lambda call: error(500, "image input is not supported - hint: provide the mmproj")
    run = headway.run(Slides, episodes=1, **server.options("llamacpp/test"))
    assert (len(server.calls), "The model takes no pictures" in run.problems[0]) == (1, True)


def test_an_mcp_tools_attachments_go_to_a_model_that_takes_them(server, caplog):
    write_cases()
    words = [sys.executable, str(ROOT / "tests/support/picture_server.py"), "data/a.png", "data/in/b.pdf"]
    server.script("SCAN", "STOP done", "SCAN", "STOP done")
    source = f"mcp:{shlex.join(words)}"
    headway.ask("Go.", tools=[source], **server.options("vllm/test"))
    assert server.bodies[1]["messages"][-1]["content"].startswith("RESPONSE (image, not shown)")
    assert "--tool-attachments" in caplog.text
    headway.ask("Go.", tools=[headway.Tool(source, attachments=True)], **server.options("vllm/test"))
    image, text = server.bodies[3]["messages"][-1]["content"]
    assert image["image_url"]["url"] == Attachment(picture(1)).data_url
    assert text["text"].splitlines() == [
        "RESPONSE [attached: image.png]",
        "(resource <file:///scan%201.pdf>, not shown)",
        "(image, not shown)",
    ]
    assert "a file that the model does not take" in caplog.text
    headway.replay()


def attached_to_cases(cells, **settings):
    write_lines("data/other.jsonl", [{"question": "Q?", "answer": "7", "attachments": one} for one in cells])
    seen = []

    def agent(observation):
        seen.append([one.name for one in observation.attachments])
        return "7"

    headway.run("qa", settings={"data": "data/other.jsonl", **settings}, agent=agent, concurrency=1)
    return seen


@pytest.mark.parametrize(
    ("cells", "notice"),
    [
        ([2, "yes", {"a": 1}, None], ""),
        (["gone.pdf"], "'gone.pdf' is not a file"),
        (["a.png", "b.xlsx"], "b.xlsx"),
    ],
)
def test_a_column_that_has_another_purpose_stays_a_column(cells, notice, caplog):
    write_cases()
    assert attached_to_cases(cells) == [[]] * len(cells)
    assert notice in caplog.text
    assert bool(caplog.text) == bool(notice)


def test_a_cell_names_files_in_any_of_its_forms():
    write_cases()
    cells = ["./a.png", "", '["in/b.pdf", "a.png"]', "a.png\nin/b.pdf"]
    assert attached_to_cases(cells) == [["a.png"], [], ["b.pdf", "a.png"], ["a.png", "b.pdf"]]


@pytest.mark.parametrize(
    ("cell", "complaint"),
    [
        ("gone.png", "line 2: There is no file"),
        ("../out.png", "must be in the folder"),
        ("bad.png", "is not a PNG"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(cell, complaint):
    write_cases()
    Path("out.png").write_bytes(picture())
    Path("data/bad.png").write_text("<svg/>")
    with pytest.raises(HeadwayError, match=complaint):
        attached_to_cases(["a.png", cell])


def test_another_column_is_named_in_a_table():
    write_cases()
    Path("data/t.csv").write_text("question,answer,The Image\nQ?,7,a.png\n")
    headway.run("qa", settings={"data": "data/t.csv", "attachments": "The Image"}, model=(model := saying(7)))
    assert sent(model.requests[0]) == [picture(1)]
    with pytest.raises(HeadwayError, match="Unknown column 'imag'"):
        headway.run("qa", settings={"data": "data/t.csv", "attachments": "imag"}, model=model)


@pytest.mark.parametrize(
    ("settings", "wanted"), [({}, [[picture(1)], []]), ({"attachments": "none"}, [[], []])]
)
def test_gaia_passes_its_pictures(settings, wanted):
    write_cases()
    rows = [{"Question": "Q?", "Final answer": "7", "file_name": name} for name in ("a.png", "")]
    write_lines("data/metadata.jsonl", rows)
    headway.run("gaia", settings={"data": "data", **settings}, model=(model := saying(7)), concurrency=1)
    assert list(map(sent, model.requests)) == wanted


def test_workers_are_sent_a_cases_files():
    job = new_job(RunInputs("qa", write_cases(), "human"), {}, DB.resolve())
    assert {parts[-1] for parts in pack(job)} == {"cases.jsonl", "a.png", "b.pdf"}


def test_a_command_finds_them_in_a_folder():
    agent = 'exec:cp "$HEADWAY_ATTACHMENTS"/* . && echo 7'
    run = headway.run("qa", settings=write_cases(), agent=agent, episodes=1, model=saying())
    assert run.success.mean == 1
    assert [Path(name).read_bytes() for name in ("0001-001-a.png", "0001-002-b.pdf")] == [picture(1), pdf()]


@pytest.mark.parametrize("sandbox", ["bwrap", "none"])
def test_a_command_in_a_sandbox_finds_them_too(sandbox):
    if sandbox != "none":
        need_program(sandbox)
    write_cases()
    rows = [
        {"question": "Size?", "answer": len(pdf()), "attachments": "in/b.pdf"},
        {"question": "Size?", "answer": 0},
    ]
    write_lines("data/cases.jsonl", rows)
    agent = 'exec:cd "$HEADWAY_ATTACHMENTS" && cat /dev/null $(ls) | wc -c'
    run = headway.run(
        "qa", settings={"data": "data/cases.jsonl"}, agent=agent, sandbox=sandbox, model=saying()
    )
    assert column(run, "action") == [str(len(pdf())), "0"]


def test_a_scorer_gets_them_apart_from_the_messages():
    seen = []
    with_photo(episodes=1, scorers={"seen": seen.append})
    assert [one.name for one in seen[0].attachments] == ["a.png", "b.pdf", "photo.png"]
    assert seen[0].calls[0].attachments[0].data == picture(2)
    assert "photo.png" in json.dumps(seen[0].messages)
    assert encoded(picture(2)) not in json.dumps(seen[0].messages)


@pytest.mark.parametrize("kind", ["episodes", "atif"])
def test_an_export_reads_back_with_them(kind):
    with_photo()
    before = call("export", "--format=episodes").lines
    call("export", f"--format={kind}", "-o", "out.jsonl")
    call("import", "out.jsonl", "--db=other.db")
    after = call("export", "--format=episodes", "--db=other.db").lines
    assert [line["messages"] for line in after] == [line["messages"] for line in before]
    listed = [one["data"] for message in after[0]["messages"] for one in message.get("attachments", ())]
    assert listed == [encoded(one) for one in (picture(1), pdf(), picture(2))]
    assert after[0]["case"] != after[1]["case"]


def test_the_chat_export_has_them_as_content_parts():
    with_photo(episodes=1)
    messages = call("export", "--format=chat").json["messages"]
    assert [one["role"] for one in messages[3:]] == ["tool", "user", "assistant"]
    assert messages[4]["content"][1]["image_url"]["url"] == Attachment(picture(2)).data_url


def test_a_driver_gives_them_with_its_feedback():
    with headway.Driver(Slides) as driver:
        driver.reset()
        assert driver.observation.attachments[0].data == picture(1)
        assert driver.step("next").attachments[0].data == picture(2)


def test_the_exports_of_spans_and_steps_name_them():
    run = with_photo(episodes=1)
    spans, digest = call("export", "--format=otlp").out, Attachment(picture(2)).digest
    assert (digest in spans, encoded(picture(2)) in spans) == (True, False)
    assert column(run, "notes")[0]["attachments"][0]["digest"] == digest


def test_an_import_keeps_a_picture_that_is_in_the_log_and_names_one_that_is_not():
    parts = [
        {"type": "image_url", "image_url": {"url": url}} for url in (Attachment(picture()).data_url, "a.png")
    ]
    asked = [{"role": "user", "content": parts}, {"role": "assistant", "content": "7"}]
    write_lines("log.jsonl", [{"messages": [*asked, asked[0]]}])
    call("import", "log.jsonl")
    first, _, last = call("export", "--format=episodes").json["messages"]
    assert (first, first["content"], first["attachments"][0]["data"]) == (last, "[image]", encoded(picture()))
    assert call("export", "-o", "run.html").status == 0


def test_forgetting_a_word_keeps_the_pictures():
    with_photo()
    with Store() as store:
        rewrite_texts(store, lambda text: text.replace("Taken", "Gone"))
        record = store.record(1, 0)
    assert record.calls[0].result.startswith("Gone")
    assert [one.data for one in record.attachments] == [picture(1), pdf(), picture(2)]
