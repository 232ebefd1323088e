"""What every memory store must do."""

import asyncio
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from headway import HeadwayError
from headway.memory.index import Memory, store_at
from headway.memory.stores.base import INFO, TABLE
from support import need

FACTS = {
    "door": "The red door is locked.",
    "key": "The brass key opens the red door.",
    "dog": "My dog is called Biscuit.",
    "car": "I drive an old hatchback to work.",
    "code": "The locker has the code XK42.",
}


@pytest.fixture(params=["sqlite", "postgres", "singlestore"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/memory.db"
    variable = f"HEADWAY_TEST_{request.param.upper()}"
    if request.param == "postgres":
        how = "put `.ci/with-postgres` before the command, or set"
        need(variable in os.environ, f"PostgreSQL with pgvector: {how} {variable}")
    elif variable not in os.environ:
        pytest.skip(f"{variable} names no server.")
    sql(os.environ[variable], f"DROP TABLE IF EXISTS {TABLE}", f"DROP TABLE IF EXISTS {INFO}")
    return os.environ[variable]


def sql(url, *statements):
    store = store_at(url)()
    for statement in statements:
        store.run(statement)
    store.close()


def using(url, embedder, work):
    async def main():
        async with Memory(url, embedder) as memory:
            return await work(memory)

    return asyncio.run(main())


async def found(memory, scopes, query, limit=10):
    return [hit.id for hit in await memory.search(scopes, query, limit)]


def test_texts_are_added_updated_and_deleted_and_outlive_the_connection(url):
    async def change(memory):
        await memory.put("a", FACTS)
        assert await found(memory, "a", "locked doors") == ["door", "key"]
        await memory.put("a", {"door": "The red door stands open."})
        await memory.delete("a", ["key", "never there"])

    async def check(memory):
        assert set(await memory.texts("a")) == set(FACTS) - {"key"}
        assert (await found(memory, "a", "locked brass"), await found(memory, "a", "opening")) == (
            [],
            ["door"],
        )

    using(url, None, change)
    using(url, None, check)


@pytest.mark.parametrize("embedder", [None, "minilm"])
def test_scopes_are_apart_even_in_their_scores(url, embedder):
    async def work(memory):
        await memory.put("a", FACTS)
        alone = await memory.search("a", "red brass")
        await memory.put("A", {f"k{number}": "Brass, brass." for number in range(30)} | {"door": "Red."})
        assert await memory.search("a", "red brass") == alone
        assert {hit.scope for hit in await memory.search(["a", "A"], "red", 3)} == {"a", "A"}
        await memory.clear("A")
        assert (await memory.search("A", "red"), await memory.texts("a")) == ([], dict(sorted(FACTS.items())))

    using(url, embedder, work)


def test_words_and_meaning_are_combined_and_every_store_agrees(url):
    async def work(memory):
        await memory.put("a", FACTS)
        assert await found(memory, "a", "puppy name", 1) == ["dog"]
        assert await found(memory, "a", "xk42", 1) == ["code"]
        await memory.put("a", {"dog": "I play the violin.", "pet": "We adopted a beagle."})
        assert await found(memory, "a", "puppy name", 1) == ["pet"]
        return await memory.search("a", "How do I unlock the door?", 3)

    hits, in_sqlite = using(url, "minilm", work), using("sqlite://", "minilm", work)
    assert [hit.id for hit in hits] == [hit.id for hit in in_sqlite]
    assert [hit.score for hit in hits] == pytest.approx([hit.score for hit in in_sqlite], abs=2e-4)


@pytest.mark.parametrize(("first", "second"), [("minilm", None), (None, "minilm")])
def test_a_memory_refuses_another_embedder(url, first, second):
    using(url, first, lambda memory: memory.put("a", FACTS))
    with pytest.raises(HeadwayError, match="was made with"):
        using(url, second, lambda memory: memory.texts("a"))
    assert len(using(url, first, lambda memory: memory.texts("a"))) == len(FACTS)


def test_a_newer_format_is_refused(url):
    using(url, None, lambda memory: memory.texts("a"))
    sql(url, f"UPDATE {INFO} SET version = 99")
    with pytest.raises(HeadwayError, match="Upgrade"):
        using(url, None, lambda memory: memory.texts("a"))


def test_text_stays_text(url):
    awkward = "'); DROP TABLE headway_memory; -- \"NEAR(a* OR) %s ? \\ {Café} 東京 😀"

    async def work(memory):
        await memory.put(awkward, {awkward: awkward, "broken": "a\0b \ud83d", "empty": ""})
        assert await memory.texts(awkward) == {awkward: awkward, "broken": "a\ufffdb \ufffd", "empty": ""}
        for query in (awkward, "CAFE", "京", "near"):
            assert await found(memory, awkward, query) == [awkward]
        assert await found(memory, awkward, '" * - \0') == []

    using(url, None, work)


def test_several_connections_can_create_and_write_at_once(url):
    async def write(number):
        async with Memory(url) as memory:
            await memory.put("a", {"shared": "Same id.", f"own {number}": "Mine."})

    async def main():
        await asyncio.gather(*map(write, range(6)))

    asyncio.run(main())
    assert len(using(url, None, lambda memory: memory.texts("a"))) == 7


colours = st.lists(st.sampled_from(["red", "green", "blue"]), max_size=3).map(" ".join)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from("xyz"), st.none() | colours), max_size=8))
def test_after_any_changes_search_finds_exactly_what_is_there(url, changes):
    async def work(memory):
        truth = {}
        await memory.clear("a")
        for key, text in changes:
            await (memory.delete("a", [key]) if text is None else memory.put("a", {key: text}))
            truth[key] = text
        assert await memory.texts("a") == {key: text for key, text in truth.items() if text is not None}
        assert set(await found(memory, "a", "red")) == {
            key for key, text in truth.items() if "red" in (text or "")
        }

    using(url, None, work)
