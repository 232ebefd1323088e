"""What the tests share."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import headway
from support.fork_server import ForkServer, can_fork
from support.needs import need as need

ROOT = Path(__file__).resolve().parents[2]
SMALL_MODEL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
COMMAND = [sys.executable, "-m", "headway"]
PARTS = Path(__file__).with_name("parts.py")
# Two take turns, so that a run and the resume or replay after it have different hash seeds.
_FORK_SERVERS = cycle([ForkServer(), ForkServer()])


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (line,) = self.lines
        return line


def command(*words, stdin="", fresh=False, **options):
    """Run `headway` as a user would. No use of it may end in a traceback.

    The process is a fork, unless it is to be `fresh` or has `options` for `subprocess.run`.
    """
    words = list(map(str, words))
    if fresh or options or not can_fork():
        done = subprocess.run(
            [*COMMAND, *words], input=stdin, capture_output=True, encoding="utf-8", timeout=240, **options
        )
    else:
        done = next(_FORK_SERVERS).run(words, stdin, timeout=240)
    assert "Traceback" not in done.stderr or "--traceback" in words, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


def saying(*actions):
    """A scripted model that plays these actions."""
    return headway.ScriptedModel([f"THOUGHT: Try {action}.\nACTION: {action}" for action in actions])


def against_5918(model=None, **options):
    return headway.run("mastermind", model=model, settings={"secret": "5918"}, **{"episodes": 1, **options})


def column(run, name):
    return [row[name] for row in run.rows()]


def comparable(run):
    """A run's export without its id."""
    return [{**row, "run": None} for row in run.rows()]


def ask_once(prompt="Hello.", *, ask=None, **options):
    """The reply to one request, made inside a real episode."""
    from support.parts import Echo

    replies = []

    async def agent(observation, context):
        replies.append(await context.ask_async(prompt, **(ask or {})))
        return "done"

    run = headway.run(Echo, agent=agent, episodes=1, max_steps=1, **options)
    assert replies, run.problems
    return replies[0]


def script(name, body):
    path = Path(name).resolve()
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def responses_to(tools, *messages, **options):
    """What comes back for each of these keyword messages, in one episode."""
    model = headway.ScriptedModel([*messages, "STOP done"])
    assert headway.ask("Go.", tools=tools, model=model, guard="off", max_steps=50, **options) == "done"
    return [text.removeprefix("RESPONSE ") for text in column(headway.load(), "observation")[:-1]]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def start(*words, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )
