"""What the shared cache, the number of slots and the number of threads do to a local run's speed."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import headway

RULES = " ".join(f"Shelf {number} holds the parcels of day {number * 7}." for number in range(40))


def measure(model: str, concurrency: int, shares: bool) -> dict[str, float]:
    from headway.models.local.prefixes import SharedPrefixes

    async def skip(*_: object) -> None:
        pass

    if not shares:
        SharedPrefixes.before = skip

    read: list[int] = []

    def agent(observation: headway.Observation, context: headway.Context) -> str:
        question = f"Tell a story about day {context.episode}."
        reply = context.ask([headway.Message("system", RULES), headway.Message("user", question)])
        read.append(reply.usage.input - reply.usage.cache_read)
        return reply.text

    with tempfile.TemporaryDirectory() as folder:
        options = {"model": model, "concurrency": concurrency, "db": Path(folder, "runs.db"), "max_steps": 1}
        options |= {"max_tokens": 24, "temperature": 0, "extra": {"ignore_eos": True}}
        # This loads the engine, with all its slots.
        headway.run("mastermind", agent=lambda _, context: context.ask("Hi").text, episodes=4, **options)
        started, cpu = time.perf_counter(), time.process_time()
        headway.run("mastermind", agent=agent, episodes=8, **options)
        return {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu, "read": sum(read)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local/HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--one", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        print(json.dumps(measure(args.model, *json.loads(args.one))))
        return
    cores, first = len(os.sched_getaffinity(0)), None
    print("slots  threads  shared  seconds  CPU seconds  against the first  tokens that episodes read")
    for slots, threads, shares in [(4, cores, False), (4, cores, True), (1, cores, True), (4, 1, True)]:
        command = [sys.executable, __file__, "--model", args.model, "--one", json.dumps([slots, shares])]
        one = json.loads(subprocess.check_output(command, env=os.environ | {"HEADWAY_THREADS": str(threads)}))
        first = first or one["seconds"]
        print(
            f"{slots:5}  {threads:7}  {shares!s:>6}  {one['seconds']:7.1f}  {one['cpu']:11.1f}  "
            f"{one['seconds'] / first:17.2f}  {one['read']:25}"
        )


if __name__ == "__main__":
    main()
