"""What the tests of the endpoint share."""

import json
import shlex
import sys
from pathlib import Path

import headway
from support.parts import Asked
from support.server import error
from support.wires import Answer

PROGRAM = [sys.executable, "-I", "-S", str(Path(__file__).with_name("program.py"))]
USERS_KEY = "sk-the-users-own-key-12345"


def as_agent(*arguments):
    return f"exec:{shlex.join([*PROGRAM, *arguments])}"


def results_in(call):
    text = json.dumps(call.body.get("messages") or call.body["input"])
    return sum(text.count(mark) for mark in ('"role": "tool"', '"tool_result"', '"function_call_output"'))


def looking(times):
    """A model that calls a tool so many times, and then repeats its question."""

    def respond(call):
        done, first = results_in(call), (call.body.get("messages") or call.body["input"])[0]["content"]
        question = first if isinstance(first, str) else first[0]["text"]
        return Answer(calls=(("look", {"at": f"{question} {done}"}),)) if done < times else Answer(question)

    return respond


def as_wanted(call):
    """A model that answers as the program of tangled.py tells it to."""
    wanted = json.loads(call.body["metadata"]["wanted"])
    if wanted is None:
        return error(400, "Not now.")
    return Answer(wanted["text"], calls=tuple(("work", made["input"]) for made in wanted["calls"]))


def play(agent, **options):
    return headway.run(Asked, agent=agent, **{"episodes": 1, **options})
