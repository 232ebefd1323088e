"""Run each agent in examples/agents through Headway, and hold what is recorded to the server's own counts.

The frameworks are installed apart. The checks then run with their telemetry off and with no network.
"""

import argparse
import asyncio
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from asyncio.subprocess import PIPE
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from measuring import HERE, INSTALLS, installed, leave_network, plain_environment
from weather_server import ANSWER, INPUT_TOKENS, OUTPUT_TOKENS, TURNS, WeatherServer

PACKAGES = [
    "anthropic",
    "langchain",
    "langchain-openai",
    "mcp",
    "mini-swe-agent",
    "openai",
    "openai-agents",
    "pydantic-ai-slim[openai]",
]
PATHS = {"openai": "/v1/chat/completions", "openai-responses": "/v1/responses", "anthropic": "/v1/messages"}
# For each example: the format that it speaks.
EXAMPLES = {
    "openai_sdk.py": "openai",
    "anthropic_sdk.py": "anthropic",
    "langgraph_agent.py": "openai-responses",
    "openai_agents.py": "openai-responses",
    "pydantic_ai_agent.py": "openai-responses",
    "mini_swe.py": "openai",
    "mcp_tools.py": "openai",
    "node_agent.mjs": "openai",
}
STREAMS, USES_MCP, USES_LITELLM = "openai_sdk.py", "mcp_tools.py", "mini_swe.py"
QUESTION = "Which is warmest: Paris, Zürich or Oslo?"
LOCAL_MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
WEATHER_TOOL = '''
def weather(city: str) -> str:
    """Get the weather in a city."""
    with open("tool_runs.txt", "a", encoding="utf-8") as runs:
        print(city, file=runs)
    return f"It is fine in {city}."
'''
SECONDS_FOR_A_CHECK = 180


class Failed(Exception):
    pass


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Failed(f"{what}: {found!r}, not {wanted!r}")


@dataclass
class Trial:
    """One example in a folder of its own, under `record` or as an `exec:` agent."""

    example: str
    command: list[str]
    mode: str
    folder: Path
    environment: dict[str, str]
    process: asyncio.subprocess.Process | None = None
    errors: str = ""

    def point_at(self, server: WeatherServer) -> None:
        self.environment |= {"OPENAI_BASE_URL": f"{server.origin}/v1", "ANTHROPIC_BASE_URL": server.origin}
        self.environment |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "sk-the-users-own-key")

    def first_run(self, *flags: str) -> list[str]:
        if self.example == USES_MCP:
            (self.folder / "weather.py").write_text(WEATHER_TOOL)
            flags += ("--tool=weather.py:weather",)
        if self.mode == "record":
            return ["record", *flags, "--", *self.command]
        (self.folder / "cases.csv").write_text(f'question,answer\n"{QUESTION}",{ANSWER}\n', encoding="utf-8")
        agent = f"exec:{shlex.join(self.command)} 2>>errors.txt"
        return ["run", "qa", "--set=data=cases.csv", f"--agent={agent}", *flags]

    async def headway(self, *words: str, status: int | None = 0) -> str:
        """Its standard output. With a `status` of None it must fail."""
        self.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "headway", *words),
            cwd=self.folder,
            env=self.environment,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
        )
        output, errors = await self.process.communicate(QUESTION.encode())
        kept, code = self.folder / "errors.txt", self.process.returncode
        self.errors = (kept.read_text() if kept.exists() else "") + errors.decode()
        if code == 0 if status is None else code != status:
            raise Failed(f"{words[0]} ended with status {code}:\n{(output.decode() + self.errors)[-1500:]}")
        return output.decode()

    async def stored(self) -> dict[str, Any]:
        return json.loads(await self.headway("export", "--format=episodes"))

    async def compare_with(self, server: WeatherServer, output: str) -> None:
        """Each call was answered once, and the store has all that the server sent and received."""
        answered, episode = server.answered, await self.stored()
        expect("the turns answered", [one.turn for one in answered], list(range(TURNS)))
        steps = [step for step in episode["steps"] if step.get("model")]
        tokens = [(step["input_tokens"], step["output_tokens"]) for step in steps]
        expect("each model call's tokens", tokens, [(INPUT_TOKENS, OUTPUT_TOKENS)] * len(answered))
        asked, results = [call for one in answered for call in one.calls], answered[-1].results
        stored = [(call["name"], call["arguments"]) for call in episode["calls"]]
        expect("the tool calls", stored, [(call.name, json.loads(call.arguments)) for call in asked])
        for call, made in zip(asked, episode["calls"], strict=True):
            if call.id in results:
                expect(f"the result of {call.id}", made["result"], results[call.id])
                expect(f"{call.id} has a duration", made["seconds"] is not None, True)
        if self.mode == "record":
            expect("the answer is printed", ANSWER in output.splitlines(), True)
        else:
            expect("the answer and success", (episode["answer"], episode["success"]), (ANSWER, True))
        self.expect_one_run_of_each_tool(len(asked))

    def expect_one_run_of_each_tool(self, calls: int) -> None:
        """Only tools that Headway serves are never run twice."""
        if self.example == USES_MCP:
            expect("runs of the tool", len((self.folder / "tool_runs.txt").read_bytes().splitlines()), calls)

    def processes_left(self) -> list[str]:
        """Those of this trial, which are known by its HOME."""
        mark, found = f"HOME={self.folder}\0".encode(), []
        for path in Path("/proc").glob("[0-9]*/environ"):
            try:
                if mark in path.read_bytes():
                    found.append(path.parent.name)
            except OSError:
                continue
        return found


async def records_and_replays(trial: Trial) -> None:
    async with WeatherServer() as server:
        trial.point_at(server)
        await trial.compare_with(server, await trial.headway(*trial.first_run()))
    expect("the format", {one.path for one in server.answered}, {PATHS[EXAMPLES[trial.example]]})
    del trial.environment["OPENAI_API_KEY"], trial.environment["ANTHROPIC_API_KEY"]
    steps = len((await trial.stored())["steps"])
    replay = json.loads(await trial.headway("replay", "--rerun-program", "--json"))
    expect("the replay", (replay["steps"], replay["difference"], replay["unseen"]), (steps, None, False))
    trial.expect_one_run_of_each_tool(sum(len(one.calls) for one in server.answered))


async def resumes_after_kill(trial: Trial) -> None:
    """Killed while its last call is in flight, which is then the only one to be sent twice."""
    async with WeatherServer(holds=TURNS - 1) as server:
        trial.point_at(server)
        running = asyncio.create_task(trial.headway(*trial.first_run(), status=-9))
        holding = asyncio.create_task(server.is_holding.wait())
        await asyncio.wait([running, holding], return_when=asyncio.FIRST_COMPLETED)
        if not holding.cancel():
            trial.process.kill()
        await running
        for _ in range(100):
            if not trial.processes_left():
                break
            await asyncio.sleep(0.1)
        expect("processes that outlive Headway", trial.processes_left(), [])
        await trial.compare_with(server, await trial.headway("resume", "--rerun-program"))


async def resumes_with_more_budget(trial: Trial) -> None:
    """A call costs two cents, so the second spends the budget."""
    async with WeatherServer() as server:
        trial.point_at(server)
        price = f"--price=0,{20_000 / OUTPUT_TOKENS:g}"
        await trial.headway(*trial.first_run(price, "--budget=0.03"), status=None)
        expect("calls within the budget", len(server.answered), 2)
        # LiteLLM shows an error's message without its status.
        status = "APIError" if trial.example == USES_LITELLM else r"\b402\b"
        if not re.search(f"{status}.*Headway: The budget", trial.errors):
            raise Failed(f"The agent shows no 402:\n{trial.errors[-1500:]}")
        await trial.compare_with(server, await trial.headway("resume", "--rerun-program", "--budget=1"))


async def swaps_model(provider: str, streams: bool, trial: Trial) -> None:
    async with WeatherServer() as server:
        flags = [f"--model={provider}/swapped", f"--base-url={server.origin}/v1"]
        output = await trial.headway(*trial.first_run(*flags, *(["--stream"] if streams else [])))
        await trial.compare_with(server, output)
    sent = {(one.path, one.model, one.is_streamed) for one in server.answered}
    expect("the path, the model and the streaming", sent, {(PATHS[provider], "swapped", streams)})


async def runs_on_local_model(trial: Trial) -> None:
    output = await trial.headway(*trial.first_run(f"--model={LOCAL_MODEL}", "--max-tokens=64"))
    episode = await trial.stored()
    expect("the models", {step["model"] for step in episode["steps"]}, {LOCAL_MODEL})
    expect("the answer is printed", episode["answer"].strip() in output, True)


@dataclass(frozen=True)
class Check:
    name: str
    mode: str
    run: Callable[[Trial], Awaitable[None]]


def checks_for(example: str) -> list[Check]:
    both = {"record, replay": records_and_replays, "kill, resume": resumes_after_kill}
    both["402, resume"] = resumes_with_more_budget
    checks = [Check(name, mode, run) for name, run in both.items() for mode in ("record", "exec")]
    for provider in PATHS:
        if provider != EXAMPLES[example] and example != STREAMS:
            checks.append(Check(f"to {provider}, whole", "record", partial(swaps_model, provider, False)))
        if provider != EXAMPLES[example]:
            checks.append(Check(f"to {provider}, streamed", "exec", partial(swaps_model, provider, True)))
    return checks


async def failure_of(
    check: Check, example: str, command: list[str], environment: dict[str, str] | None = None
) -> str | None:
    with tempfile.TemporaryDirectory() as name:
        trial = Trial(example, command, check.mode, Path(name), environment or plain_environment(Path(name)))
        try:
            await asyncio.wait_for(check.run(trial), SECONDS_FOR_A_CHECK)
        except Failed as failure:
            return str(failure)
        except TimeoutError:
            return f"It did not end within {SECONDS_FOR_A_CHECK} s."
        finally:
            if trial.process and trial.process.returncode is None:
                trial.process.kill()
                await trial.process.wait()
    return None


# By a check's label and the example: why it failed, or None.
Results = dict[tuple[str, str], str | None]


async def run_all(commands: dict[str, list[str]], only: str, jobs: int) -> Results:
    gate, results = asyncio.Semaphore(jobs), {}

    async def run(label: str, check: Check, example: str) -> None:
        async with gate:
            results[label, example] = await failure_of(check, example, commands[example])
            print("F" if results[label, example] else ".", end="", file=sys.stderr, flush=True)

    checks = [(f"{one.name} ({one.mode})", one, name) for name in commands for one in checks_for(name)]
    await asyncio.gather(*(run(*one) for one in checks if only in one[0]))
    print(file=sys.stderr)
    return results


def show(results: Results, examples: Sequence[str]) -> None:
    names = {example: Path(example).stem.removesuffix("_agent") for example in examples}
    print(f"{'':38}" + "".join(f"{name:{max(len(name), 6) + 2}}" for name in names.values()).rstrip())
    for label in sorted({label for label, _ in results}):
        line = f"{label:38}"
        for example, name in names.items():
            mark = "-" if (label, example) not in results else "FAILED" if results[label, example] else "ok"
            line += f"{mark:{max(len(name), 6) + 2}}"
        print(line.rstrip())
    for (label, example), failure in results.items():
        if failure:
            print(f"\n{example}, {label}: {failure}")


def commands_for(args: argparse.Namespace, folder: Path) -> dict[str, list[str]]:
    """Installs what they need. Node looks for packages beside a script, so its example is copied."""
    commands = {}
    if any(example.endswith(".py") for example in args.examples):
        python = (args.venv or installed(args.installs / "frameworks", PACKAGES)).resolve() / "bin/python"
    for example in args.examples:
        path = HERE.parent / "examples/agents" / example
        if example.endswith(".py"):
            commands[example] = [str(python), str(path)]
            continue
        if not args.node_modules:
            subprocess.run(
                ["npm", "install", "--silent", "--prefix", args.installs / "node", "openai"], check=True
            )
        (folder / "node_modules").symlink_to(
            (args.node_modules or args.installs / "node/node_modules").resolve()
        )
        commands[example] = ["node", shutil.copy(path, folder)]
    return commands


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--examples", nargs="+", choices=EXAMPLES, default=list(EXAMPLES), help="default: all"
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="the checks whose names have this")
    parser.add_argument("--local", action="store_true", help=f"also run {STREAMS} on {LOCAL_MODEL}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="checks at once")
    parser.add_argument("--installs", type=Path, default=INSTALLS)
    parser.add_argument("--venv", type=Path, help="one that has the Python frameworks already")
    parser.add_argument("--node-modules", type=Path, metavar="FOLDER", help="one that has openai already")
    args, results = parser.parse_args(), {}
    if args.local and STREAMS not in args.examples:
        parser.error(f"--local needs {STREAMS} among the examples")
    with tempfile.TemporaryDirectory() as folder:
        commands = commands_for(args, Path(folder))
        if args.local:  # With the user's settings and the network, since the model may have to be downloaded.
            environment = {name: value for name, value in os.environ.items() if name != "HEADWAY_DB"}
            environment |= plain_environment(Path.home())
            check = Check("local model", "record", runs_on_local_model)
            failure = asyncio.run(failure_of(check, STREAMS, commands[STREAMS], environment))
            results["to the local model (record)", STREAMS] = failure
        leave_network()
        results |= asyncio.run(run_all(commands, args.only, args.jobs))
    show(results, args.examples)
    return int(any(results.values()))


if __name__ == "__main__":
    sys.exit(main())
