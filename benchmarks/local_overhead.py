"""A run on the local 135M model, against the very same requests sent straight to the loaded engine."""

import asyncio
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import aiohttp
from measuring import held_to

import headway
from headway.models.local import engine

MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
EPISODES, STEPS, ROUNDS = 4, 4, 3


def through_headway(db: Path) -> float:
    began = time.perf_counter()
    run = headway.run("mastermind", model=MODEL, episodes=EPISODES, max_steps=STEPS, temperature=0, db=db)
    assert run.scored == EPISODES, run.problems
    return time.perf_counter() - began


def requests_of_a_run(db: Path) -> list[list[dict[str, Any]]]:
    """Each episode's requests, as they went on the wire."""
    original, sent = aiohttp.ClientSession._request, defaultdict(list)

    async def listening(session: aiohttp.ClientSession, method: str, url: Any, **options: Any) -> Any:
        if method == "POST":
            sent[asyncio.current_task()].append({"url": url, "data": options["data"]})
        return await original(session, method, url, **options)

    aiohttp.ClientSession._request = listening
    try:
        through_headway(db)
    finally:
        aiohttp.ClientSession._request = original
    assert sum(map(len, sent.values())) == EPISODES * STEPS
    return list(sent.values())


async def straight(episodes: list[list[dict[str, Any]]]) -> float:
    async def send(requests: list[dict[str, Any]]) -> None:
        for request in requests:
            async with session.post(**request) as response:
                await response.read()

    headers = {"Authorization": f"Bearer {engine._loaded[0].key}", "Content-Type": "application/json"}
    began = time.perf_counter()
    async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as session:
        await asyncio.gather(*map(send, episodes))
    return time.perf_counter() - began


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "runs.db")
        episodes = requests_of_a_run(db)
        rounds = [(through_headway(db), asyncio.run(straight(episodes))) for _ in range(ROUNDS)]
    for ours, bare in rounds:
        print(f"Headway {ours:.2f} s, straight {bare:.2f} s")
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    return held_to([("time against the engine's own", ours / bare, 1.05)])


if __name__ == "__main__":
    sys.exit(main())
