"""Store the runs of `work.py`, and write to `work.json` what this version makes of each."""

import json
import os
import pty
import select
import shutil
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from headway.apps.chat.home import Home
from kept import work
from support import COMMAND, command, wait_until
from support.chats import WORDS_ONLY, scripted
from support.league import Site, event
from support.pictures import pdf, picture
from support.server import FakeProvider, error

MEASURES = (
    *("name", "tags", "task", "status", "episodes", "scored", "errors", "outcomes", "success", "progress"),
    *("steps", "scores", "tool_calls", "calls", "tokens", "cost"),
)


def write_work():
    for name, text in work.FILES.items():
        Path(name).write_text(text)
    Path("a.png").write_bytes(picture())
    Path("b.pdf").write_bytes(pdf())
    with FakeProvider() as server:
        kept = {"runs": write_runs(server), "search": write_search(server), "chat": write_chat(server)}
    kept["pools"] = write_pools()
    Path("work.json").write_text(json.dumps(kept))


def succeed(*words, **options):
    ran = command(*words, **options)
    assert ran.status == 0, ran.err
    return ran


def exported(run, db=".headway/runs.db"):
    summary = succeed("report", run, "--json", "--db", db).json
    return {
        "run": str(run),
        "db": db,
        "summary": {name: summary[name] for name in MEASURES},
        "steps": succeed("export", run, "--db", db).lines,
        "episodes": succeed("export", run, "--format=episodes", "--db", db).lines,
    }


def consent():
    """112f4b6 runs a program again without asking, and has no flag for it."""
    return [flag for flag in ["--rerun-program"] if flag in succeed("resume", "--help").out]


def stop_after(server, calls):
    server.script(*[work.respond] * calls, lambda call: error(401))


@contextmanager
def undone(server):
    """What is stored within is thrown away. The list is filled with the requests that were sent."""
    shutil.copytree(".headway", ".before")
    server.respond, before, requests = work.respond, len(server.calls), []
    yield requests
    requests += [body["messages"] for body in server.bodies[before:]]
    shutil.rmtree(".headway")
    Path(".before").rename(".headway")


def write_runs(server):
    runs = {}
    for name, ((verb, *words), calls) in work.RUNS.items():
        words = [verb, "--json", "--base-url", server.url, *words]
        server.respond = work.respond
        runs[name] = exported(succeed(*words).json["run"])
        if calls:
            stop_after(server, calls)
            run = command(*words).json["run"]
            stopped = runs[f"{name}-stopped"] = exported(run)
            with undone(server) as stopped["requests"]:
                succeed("resume", run, "--base-url", server.url, *consent())
                stopped["resumed"] = exported(run)
    run = succeed("import", "logs.jsonl", "--name=production", "--checked-tools=refund", "--json").json["run"]
    succeed("score", run, "--scorer=short=max_steps:1")
    runs["import"] = exported(run)
    server.respond = work.respond
    steer_a_world(server)
    runs["steered"] = exported(succeed("report", "--json").json["run"])
    for name in ("recorded", "state", "picture", "import"):
        file = f"{name}.episodes.jsonl"
        succeed("export", runs[name]["run"], "--format=episodes", "--out", file)
        run = succeed("import", file, "--db=.again/runs.db", "--json").json["run"]
        runs[name]["imported"] = exported(run, ".again/runs.db")
    shutil.rmtree(".again")
    return runs


def steer_a_world(server):
    """A person confirms the reading of the goal, speaks, and plays a turn for a character."""
    words = ["run", "world", "--set=level=split_items", "--set=goal=key to blue", "--agent=solver", "--watch"]
    ours, theirs = pty.openpty()
    words += ["--episodes=1", *server.flags("openai/reader")]
    process = subprocess.Popen([*COMMAND, *words], stdin=theirs, stdout=theirs, stderr=theirs)
    screen = bytearray()

    def shows(text):
        screen.extend(os.read(ours, 65536) if select.select([ours], [], [], 0.05)[0] else b"")
        return text in screen or process.poll() is not None

    for awaited, typed in (
        (b"Is that right?", b"pause\ny\nsay blue Go to the hatch.\nstep\n"),
        (b"walk(key)", b"take blue\nstep\n"),
        (b"It is your turn as blue.", b"walk(hatch)\n"),
        (b"You are now beside hatch.", b"release\ngo\n"),
        (b"\0", b""),
    ):
        wait_until(partial(shows, awaited))
        os.write(ours, typed)
    assert process.returncode == 0


def write_search(server):
    """The search is stopped in its third run. Its store is its own, since it finds its runs there."""
    words = [*work.SEARCH, "--base-url", server.url, "--db=.headway/search.db"]
    stop_after(server, 20)
    assert command(*words).status == 1
    with undone(server) as requests:
        result = succeed(*words).json
    prompt = Path("better.txt").read_text()
    Path("better.txt").unlink()
    server.respond = work.respond
    finished = succeed(*words, "--db=.headway/searched.db").json["runs"]
    Path("better.txt").unlink()
    return {
        "requests": requests,
        "result": {name: result[name] for name in ("verdict", "runs", "calls")},
        "prompt": prompt,
        "runs": [exported(run, ".headway/searched.db") for run in finished],
    }


def write_chat(server):
    server.respond = lambda call: scripted(call.body["messages"][-1]["content"])
    Home("mia").create().settings.write_text(WORDS_ONLY)
    for lines in (
        "My city is Leeds. My pets is Rex.\nMy job is nurse.\n",
        "My city is York. My pets is Tom.\n",
    ):
        succeed("chat", "--user=mia", "--no-voice", *server.flags(), stdin=lines)
    succeed("profile", "set", "age", "31", "--user=mia")
    shown = {
        name: succeed("profile", name, "--user=mia", "--json").lines
        for name in ("show", "history", "timeline")
    }
    return {"profile": shown, "runs": [exported(run, "home/chat/mia/runs.db") for run in (1, 2)]}


def write_pools():
    Path("lines.csv").write_text("team,line\nKC,-9.5\n")
    pools = {"confidence": ["--entries=40", "--pick=BUF=3"], "spread": ["--lines=lines.csv"]}
    kept, db = {}, "league/runs.db"
    with Site() as site:
        site.pages["scoreboard"] = {"events": [event(*game) for game in work.GAMES]}
        for kind, flags in pools.items():
            run = succeed("pickem", "week", "--pool", kind, *flags, *site.flags(), "--db", db, "--json").json[
                "run"
            ]
            kept[kind] = exported(run, db) | {
                "week": succeed("pickem", "show", run, "--db", db, "--json").json
            }
        played = [event(away, home, scores=("3", "10"), days=3650) for away, home, _ in work.GAMES]
        site.pages["scoreboard"] = {"events": played}
        for line in succeed("pickem", "score", "--refresh", *site.flags(), "--db", db, "--json").lines:
            if "pool" in line:
                kept[line["kind"]]["points"] = line["points"]
    return kept
