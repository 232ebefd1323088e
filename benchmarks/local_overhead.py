"""A run on the local 135M model, against the very same requests sent straight to the loaded engine.

It plays one episode, greedily. In a batch the engine's replies vary with timing, and so would its work.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import aiohttp
from measuring import held_to

import headway
from headway.models.local import engine

MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
STEPS, ROUNDS = 8, 15
# Seconds, and tokens written.
Timed = tuple[float, int]


def through_headway(db: Path) -> Timed:
    began = time.perf_counter()
    run = headway.run("mastermind", model=MODEL, episodes=1, max_steps=STEPS, temperature=0, db=db)
    assert run.scored, run.problems
    return time.perf_counter() - began, run.tokens["output"]


def requests_of_a_run(db: Path) -> list[dict[str, Any]]:
    session = aiohttp.ClientSession
    with patch.object(session, "post", autospec=True, side_effect=session.post) as post:
        through_headway(db)
    return [{"url": call.args[1], "data": call.kwargs["data"]} for call in post.call_args_list]


async def straight(requests: list[dict[str, Any]]) -> Timed:
    headers = {"Authorization": f"Bearer {engine._loaded[0].key}", "Content-Type": "application/json"}
    began, tokens = time.perf_counter(), 0
    async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as session:
        for request in requests:
            async with session.post(**request) as response:
                tokens += (await response.json())["usage"]["completion_tokens"]
    return time.perf_counter() - began, tokens


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "runs.db")
        through_headway(db)  # It loads the model and fills the engine's cache.
        requests = requests_of_a_run(db)
        rounds = [(through_headway(db), asyncio.run(straight(requests))) for _ in range(ROUNDS)]
    for (ours, tokens), (bare, bare_tokens) in rounds:
        print(f"Headway {ours:.2f} s for {tokens} tokens, straight {bare:.2f} s for {bare_tokens}")
    if any(ours[1] != bare[1] for ours, bare in rounds):
        sys.exit("The engine wrote different replies, so the times cannot be compared.")
    ratio = statistics.median(ours[0] / bare[0] for ours, bare in rounds)
    return held_to([("time against the engine's own", ratio, 1.05)])


if __name__ == "__main__":
    sys.exit(main())
