"""An app is one folder: Headway works without it, and Python can call it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import headway
from headway.apps.chat.history import History
from headway.apps.chat.home import Home
from headway.apps.chat.service import profile_action
from headway.apps.pickem import service
from support.league import write_history

SOURCE = Path(headway.__file__).parent
# "chat" alone is also an API and a format of export.
NAMES_AN_APP = re.compile(
    r"pick-?em|apps[./]chat|\b(?:a|the) chat\b(?! (?:format|template))|companion|\"picks\"", re.IGNORECASE
)


def test_nothing_outside_the_apps_names_one():
    files = [file for file in SOURCE.rglob("*") if file.suffix in (".py", ".js", ".css", ".html")]
    outside = [file for file in files if SOURCE / "apps" not in file.parents]
    assert len(outside) > 200
    assert [file for file in outside if NAMES_AN_APP.search(file.read_text())] == []


def test_the_commands_work_with_both_apps_removed():
    shutil.copytree(SOURCE, "lib/headway")
    for app in ("chat", "pickem"):
        shutil.rmtree(f"lib/headway/apps/{app}")
    code = (
        "from headway.cli.main import main\n"
        "commands = 'run mastermind --agent=solver', 'runs', 'export -o a.html', 'chat'\n"
        "print([main(words.split()) for words in commands])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env={**os.environ, "PYTHONPATH": "lib"}
    )
    assert (done.stdout.splitlines()[-1], "Unknown command 'chat'" in done.stderr) == ("[0, 0, 0, 2]", True)


def test_a_backtest_from_python():
    write_history()
    settings = {"games": Path("games.csv"), "stats": Path("stats")}
    runs = service.backtest_batch((2022, 2022), ["home", "elo"], settings).run()
    home, elo = service.picks_of(runs)
    assert (home.predictor, elo.predictor, len(home.picks)) == ("home", "elo", len(elo.picks))
    assert {pick.pick == pick.home for pick in home.picks} == {True}
    assert [run.id for run in service.stored_runs()] == [run.id for run in runs]


def test_a_profile_from_python():
    history = History(Home("ada"))
    profile_action(history, "set", "age", "36")
    assert [(change.key, change.new) for change in profile_action(history, "history")] == [("age", 36)]
