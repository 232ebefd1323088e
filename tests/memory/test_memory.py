import asyncio
import socket
from pathlib import Path

import pytest
from aiohttp import web
from openai.types import EmbeddingCreateParams

import headway
from headway.core.options import ModelSettings
from headway.memory.index import Memory
from headway.memory.words import terms_of
from support.sdk_types import errors
from support.server import error


async def put_and_search(memory):
    async with memory:
        await memory.put("a", {"short": "ab", "long": "abcdefghij"})
        return [hit.id for hit in await memory.search("a", "klmnopqrst")]


@pytest.mark.parametrize(
    "words",
    [
        "key keys",
        "open opens opened opening",
        "carry carries carried",
        "shop shopping",
        "trade trades traded",
        "glass glasses",
        "Café CAFE",
    ],
)
def test_forms_of_one_word_are_one_term(words):
    assert len(set(terms_of(words))) == 1


@pytest.mark.usefixtures("quick_retries")
def test_a_providers_endpoint_embeds_with_retries(server):
    def vectors(call):
        data = [
            {"index": n, "embedding": [len(text), 10 - len(text)]}
            for n, text in enumerate(call.body["input"])
        ]
        return web.json_response({"data": data[::-1]})

    server.script(error(503), web.json_response({"data": []}), vectors, vectors, vectors)
    memory = Memory(embedder="openai/e", settings=ModelSettings(base_url=server.url))
    assert asyncio.run(put_and_search(memory)) == ["long", "short"]
    assert [errors(body, EmbeddingCreateParams, "body") for body in server.bodies] == [[]] * 5


@pytest.mark.parametrize(
    "make",
    [
        lambda: Path("f.db").write_text("Notes.\n" * 200),
        lambda: headway.run("mastermind", agent="random", db="f.db"),
    ],
)
def test_a_file_that_is_no_memory_is_left_untouched(make):
    make()
    before = Path("f.db").read_bytes()
    with pytest.raises(headway.HeadwayError, match="not a Headway memory"):
        asyncio.run(put_and_search(Memory("f.db")))
    assert Path("f.db").read_bytes() == before


@pytest.mark.parametrize("scheme", ["postgresql", "singlestoredb"])
def test_a_server_that_is_down_is_named_without_its_password(scheme):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}/db"
        with pytest.raises(
            headway.HeadwayError, match=f"Cannot use the memory {scheme}://{address}"
        ) as raised:
            asyncio.run(put_and_search(Memory(f"{scheme}://me:pw1@{address}")))
    assert "pw1" not in str(raised.value)


def test_wrong_names_give_the_nearest():
    with pytest.raises(headway.HeadwayError, match="Did you mean postgres"):
        Memory("postgress://host/db")
    with pytest.raises(headway.HeadwayError, match="Did you mean minilm"):
        Memory(embedder="minlm")
