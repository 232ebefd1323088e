import sqlite3
from collections import defaultdict
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

import headway
from headway import Form, Message, Reply, Request, ToolCall, ToolSpec, Usage
from headway.core.journal import MODEL, Entry
from headway.core.messages import RequestOptions
from headway.store.calls import CallCodec
from headway.store.runs import Store
from headway.store.texts import Texts
from support import against_5918
from support.parts import Echo

texts = st.sampled_from(["", "a", "ab", "b\0c", "é😀"])
contents = texts, st.sampled_from([(), (ToolCall("1", "look", "{"),)]), st.none() | texts, st.none() | texts
messages = st.builds(Message, st.sampled_from(["system", "user", "assistant", "tool"]), *contents)
wishes = st.sampled_from(
    [
        RequestOptions(),
        RequestOptions(Form("a+", excluded=("a",)), "x"),
        RequestOptions(tools=(ToolSpec("t", "d", {"a": [1]}),), schema={}),
    ]
)
replies = st.builds(
    Reply,
    st.builds(Message, st.just("assistant"), *contents),
    st.just(Usage(4, 3, 2, 1)),
    st.sampled_from(["stop", "length"]),
    texts,
    st.sampled_from([None, 0.5]),
)
calls = st.tuples(st.sampled_from("xy"), st.lists(messages, max_size=6), st.booleans(), wishes, replies)


@given(st.lists(calls, max_size=6))
def test_any_request_and_reply_can_be_rebuilt_exactly(made):
    stored, entries, latest = [], [], defaultdict(tuple)
    for number, (branch, added, keeps_all, wished, reply) in enumerate(made):
        latest[branch] = (
            (*added[:1], *latest[branch][2:], *added[1:]) if not keeps_all else (*latest[branch], *added)
        )
        entries.append(Entry(branch, number, 1, MODEL, Request(latest[branch], wished), reply))
    writer = CallCodec(Texts(save=lambda *row: stored.append(row)))
    rows = [writer.write(entry) for entry in entries]
    reader = CallCodec(Texts(stored))
    assert [reader.read(row) for row in rows] == entries


def test_the_stored_prompts_are_the_ones_that_were_sent(server):
    run = against_5918(**server.options(), max_steps=5)
    with Store() as store:
        entries = store.record(int(run.id), 0).past.entries.values()
    rebuilt = [
        [{"role": one.role, "content": one.text} for one in entry.request.messages] for entry in entries
    ]
    assert rebuilt == [body["messages"] for body in server.bodies]


def test_a_text_is_stored_once():
    against_5918(
        headway.ScriptedModel(["THOUGHT: A rare phrase.\nACTION: 1111\nMore.", "ACTION: 2222"]), max_steps=2
    )
    with closing(sqlite3.connect(".headway/runs.db")) as db:
        dump = "\n".join(db.iterdump())
    assert dump.count("A rare phrase") == dump.count("Guess 1111") == dump.count("Find my secret") == 1


def test_the_store_grows_in_step_with_the_episode(tmp_path):
    def bytes_a_step(steps):
        db = tmp_path / f"{steps}.db"
        model = headway.ScriptedModel(
            lambda request: f"THOUGHT: Step {request.index}.\nACTION: {request.index}"
        )
        headway.run(Echo, model=model, episodes=1, max_steps=steps, db=db)
        return db.stat().st_size / steps

    assert bytes_a_step(1000) <= bytes_a_step(200)
