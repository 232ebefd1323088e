"""Keep what this version stores as NAME.zip, for every later version to open.

A store names its folders, so run this in an empty one whose path says nothing of you: /tmp/project.
To keep an earlier commit, put the `src` of `git archive COMMIT src` on PYTHONPATH. It needs bubblewrap.
"""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import headway
from headway.memory.index import Memory
from kept import project
from kept.keep_work import write_work
from support import command
from support.server import FakeProvider, error


def write_runs():
    """The first run stops when its budget is spent, and the second finishes."""
    with FakeProvider() as server:
        sizes = ["--episodes=3", "--max-steps=4", "--concurrency=1", "--max-tokens-total=1500"]
        assert command("run", "mastermind", *server.flags(), *sizes).status == 1
    assert command("run", "world", "--agent=solver", "--episodes=1").status == 0
    Path("steps.json").write_text(json.dumps({run: command("export", run).lines for run in "12"}))


def write_project():
    """`project.json` has each run as it stands, and as this version would finish it."""
    for name, text in project.FILES.items():
        Path(name).write_text(text)
    runs = {}
    with FakeProvider() as server:

        def stopped(calls, *words):
            server.script(*[project.respond] * calls, lambda call: error(401))
            return command(*words, "--json").json["run"]

        for name, (words, calls) in project.RUNS.items():
            runs[name] = stopped(calls, "run", *words, *server.flags(f"openai/{name}"), "--concurrency=1")
        fork = ["--episode=0", "--step=2", "--action=5000", "--base-url", server.url]
        runs["fork"] = stopped(1, "fork", runs["guard"], *fork)
        runs["ask"] = stopped(1, "ask", "Eggs?", "--tool=tools.py:stock", *server.flags("openai/tool"))
        with headway.Driver("mastermind", settings={"secret": "5918"}) as game:
            for guesses in (["1234", "5918"], ["1234"]):
                game.reset()
                for guess in guesses:
                    game.step(guess, thought="Worth a try.")
        runs["driver"] = game.result().id
        runs["cache"] = project.cached_run("1234").id
        kept = {name: {"run": run, "stored": as_it_stands(run)} for name, run in runs.items()}
        shutil.copytree(".headway", ".copy")
        server.respond = project.respond
        for name, run in runs.items():
            if kept[name]["stored"]["summary"]["status"] != "finished":
                before = len(server.calls)
                command("resume", run, "--db=.copy/runs.db", "--base-url", server.url)
                kept[name]["resumed"] = as_it_stands(run, "--db=.copy/runs.db")
                kept[name]["requests"] = [body["messages"] for body in server.bodies[before:]]
        shutil.rmtree(".copy")
    Path("project.json").write_text(json.dumps(kept))


def as_it_stands(run, *flags):
    summary = command("report", run, "--json", *flags).json
    measures = ("status", "scored", "errors", "success", "progress", "steps", "refusals", "calls", "tokens")
    return {
        "summary": {name: summary[name] for name in measures},
        "steps": command("export", run, *flags).lines,
    }


def write_apps():
    from support.chats import talk
    from support.league import Site, event

    with Site() as site:
        site.pages["scoreboard"] = {"events": [event("BUF", "KC", "KC -6.5")]}
        assert command("pickem", "week", *site.flags()).status == 0
    talk("My age is 64. I once sailed to Tromsø.", "My age is 65.", "Goodbye")

    async def remember():
        async with Memory("memory.db") as memory:
            await memory.put("notes", {"door": "The door is open."})

    asyncio.run(remember())


if __name__ == "__main__":
    os.environ |= {"HEADWAY_HOME": str(Path("home").resolve()), "HEADWAY_CACHE": str(Path("cache").resolve())}
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    print(f"Keeping what {Path(headway.__file__).parent} stores.")
    write_runs()
    write_apps()
    write_project()
    write_work()
    shutil.rmtree("cache")
    shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "zip")
