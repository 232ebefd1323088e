"""All that this version offers to programs, a line for each thing. It needs a kept project to work in."""

import argparse
import dataclasses
import inspect
import json
import re
import urllib.request
from importlib.metadata import entry_points, metadata
from pathlib import Path

import headway
from headway.cli.parser import make_parser
from headway.compat import agentquest
from headway.core.options import OPTIONS
from support import start
from support.calling import call
from support.league import Site, event, write_history

# Only Headway makes these, so their constructors are no promise.
GIVEN_TO_USERS = ("Context", "Run", "Model")
# What is inside these is the user's, or is said to be no promise.
OPAQUE = ("settings", "notes", "ending")
ROUTES = (
    "api/runs",
    "api/runs/1",
    "api/compare/1/1",
    "api/runs/1/episodes/0/pages/0",
    "api/runs/1/episodes/0/calls",
    "api/runs/1/episodes/0/review",
)


def offered():
    return {*python_names(), *flags(make_parser()), *registered(), *variables(), *json_keys(), *routes()}


def python_names():
    for module in (headway, agentquest):
        for name in module.__all__:
            yield from described(f"{module.__name__}.{name}", getattr(module, name))
    yield from described("typed function", type(headway.typed("{text}", bool)), made_by_users=False)
    yield from (f"option {name}" for name in OPTIONS)
    contexts = []
    model = headway.ScriptedModel(["1234"])

    def agent(observation, context):
        contexts.append(context)
        return context.ask("Go.").text

    headway.run("mastermind", agent=agent, model=model, episodes=1, max_steps=1, db="surface.db")
    yield from (f"headway.Context.{name}" for name in vars(contexts[0]) if not name.startswith("_"))
    yield from (f"headway.Request.wishes.{one.name}" for one in dataclasses.fields(model.requests[0].wishes))


def described(name, thing, made_by_users=True):
    yield name
    is_class = inspect.isclass(thing)
    if is_class and issubclass(thing, Exception):
        return
    if made_by_users and name.rpartition(".")[2] not in GIVEN_TO_USERS:
        yield from parameters(name, thing)
    for member, value in inspect.getmembers(thing) if is_class else ():
        if not member.startswith("_"):
            yield from (
                described(f"{name}.{member}", value) if inspect.isfunction(value) else [f"{name}.{member}"]
            )


def parameters(name, function):
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        if one.kind is one.POSITIONAL_OR_KEYWORD:
            yield f"{name}({one.name}) is argument {place}"
        if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY):
            yield f"{name}({one.name})"
        if one.default is not one.empty:
            yield f"{name}({one.name}) is optional"


def flags(parser):
    yield parser.prog
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags(command)
            continue
        for spelling in action.option_strings or [action.metavar or action.dest]:
            yield f"{parser.prog} {spelling}"
            yield from (f"{parser.prog} {spelling} {choice}" for choice in action.choices or ())


def registered():
    yield from (f"extra {name}" for name in metadata("headway").get_all("Provides-Extra"))
    for kind in ("task", "agent", "provider", "tool"):
        for point in entry_points(group=f"headway.{kind}s"):
            yield f"{kind} {point.name}"
            if kind == "task":
                yield from (
                    f"task {point.name} --set {name}" for name in inspect.signature(point.load()).parameters
                )


def variables():
    for file in Path(headway.__file__).parent.rglob("*.py"):
        yield from (f"variable {name}" for name in re.findall(r"HEADWAY_[A-Z_]+", file.read_text()))


def json_keys():
    runs = {name: one["run"] for name, one in json.loads(Path("project.json").read_text()).items()}
    write_history()
    with Site() as site:
        site.pages["scoreboard"] = {"events": [event("BUF", "KC", scores=("3", "10"), days=3650)]}
        commands = {
            "run": ["run", "mastermind", "--agent=solver", "--episodes=1", "--repeats=2"],
            "ask": ["ask", "Go.", "--agent=support.parts:agreeing"],
            "report": ["report", 1],
            "runs": ["runs"],
            "export": ["export", 1],
            "export --format chat": ["export", runs["native"], "--format=chat"],
            "replay": ["replay", runs["own"], "--agent=support.parts:agreeing"],
            "compare": ["compare", 1, 1],
            "review": ["review", 1],
            "check": ["check", "support.parts:Relay", "--episodes=1"],
            "list": ["list", "agents"],
            "profile history": ["profile", "history"],
            "profile forget": ["profile", "forget", "age"],
            "pickem show": ["pickem", "show", 3],
            "pickem score": ["pickem", "score", *site.flags()],
            "pickem backtest": ["pickem", "backtest", "--seasons=2022", "--games=games.csv", "--stats=stats"],
            "delete": ["delete", 2],
        }
        for name, words in commands.items():
            ran = call(*words, "--json")
            assert ran.lines, (name, ran.err)
            yield from (f"json of {name}: {key}" for key in keys_in(ran.lines))


def routes():
    with start("view", "--no-open", "--port=0", "--json") as viewer:
        try:
            address = json.loads(viewer.stdout.readline())["url"]
            for route in ROUTES:
                with urllib.request.urlopen(address + route) as answer:
                    yield from (f"route /{route}: {key}" for key in keys_in(json.load(answer), depth=1))
        finally:
            viewer.terminate()


def keys_in(value, depth=3):
    if isinstance(value, list):
        for one in value:
            yield from keys_in(one, depth)
    elif isinstance(value, dict) and depth:
        for key, inner in value.items():
            yield key
            if key not in OPAQUE:
                yield from (f"{key}.{rest}" for rest in keys_in(inner, depth - 1))
