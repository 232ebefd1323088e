"""Keep what this version stores as NAME.zip, for every later version to open.

A store names its folders, so run this in an empty one whose path says nothing of you.
"""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from headway.memory.index import Memory
from support import command
from support.server import FakeProvider


def write_runs():
    """The first run stops when its budget is spent, and the second finishes."""
    with FakeProvider() as server:
        sizes = ["--episodes=3", "--max-steps=4", "--concurrency=1", "--max-tokens-total=1500"]
        assert command("run", "mastermind", *server.flags(), *sizes).status == 1
    assert command("run", "world", "--agent=solver", "--episodes=1").status == 0
    Path("steps.json").write_text(json.dumps({run: command("export", run).lines for run in "12"}))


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
    write_runs()
    write_apps()
    shutil.rmtree("cache")
    shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "zip")
