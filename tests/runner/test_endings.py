"""Lost terminals, closed pipes, code that hangs or exits, and kills in the middle of other commands."""

import asyncio
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import headway
from headway.store.runs import Store
from support import COMMAND, PARTS, chats, command, comparable, start, wait_until
from support.calling import call
from support.killing import killed_at_each_write
from support.needs import need_program
from support.parts import Echo
from support.stored import compressed_rows, contents

TALKATIVE = """
def agent(observation, context):
    print("Thinking. " * 2000, flush=True)
    return context.ask(f"{context.episode} {observation.step}").text
"""
HANGING = """
import asyncio, pathlib, threading, time
from headway import Feedback

class Plain:
    played = False

    def reset(self, seed):
        self.played = True
        return "Go."

    def step(self, action):
        return Feedback("Yes.", solved=True)

    def close(self):
        if self.played:
            threading.Thread(target=time.sleep, args=[600], daemon=False).start()
            pathlib.Path("closing").touch()
            time.sleep(600)

class OnTheLoop(Plain):
    blocking = False

class Stubborn(Plain):
    async def close(self):
        pathlib.Path("closing").touch()
        while True:
            try:
                await asyncio.sleep(600)
            except asyncio.CancelledError:
                pass
"""


def talkative(server):
    Path("talkative.py").write_text(TALKATIVE)
    sizes = ["--episodes=8", "--max-steps=6"]
    return ["run", f"{PARTS}:Echo", "--agent=talkative.py:agent", *server.flags(), *sizes]


def test_a_lost_terminal_fails_no_episode_and_repeats_no_call(server):
    server.latency = 0.1
    terminal, inside = pty.openpty()
    with subprocess.Popen([*COMMAND, *talkative(server)], preexec_fn=lambda: os.login_tty(inside)) as process:
        os.close(inside)
        while len(server.calls) < 12:
            os.read(terminal, 65536)
        os.close(terminal)
        process.send_signal(signal.SIGHUP)  # A shell passes it on as well.
    run = headway.load()
    assert (process.returncode, run.status, run.errors, run.crashed) == (130, "stopped", 0, 0)
    server.latency = 0
    assert (call("resume").status, server.repeated, len(server.calls)) == (0, 0, 48)


def test_under_nohup_and_with_closed_pipes_the_run_goes_on(server):
    server.latency = 0.02
    with start(
        *talkative(server), preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as process:
        process.stdout.close()
        process.stderr.close()
        wait_until(lambda: server.calls)
        process.send_signal(signal.SIGHUP)
    assert (process.returncode, headway.load().outcomes["out_of_steps"]) == (0, 8)


def test_a_script_finishes_its_calls_and_then_ends_by_the_signal(server):
    server.latency = 0.1
    program = f"import headway; headway.run({f'{PARTS}:Echo'!r}, max_steps=4, **{server.options()})"
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        wait_until(lambda: server.calls)
        process.terminate()
    server.latency = 0
    assert (process.returncode, headway.resume().status, server.repeated) == (-signal.SIGTERM, "finished", 0)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_failed_gate_fails_with_nobody_reading(flags):
    for action in ("win", "lose"):
        headway.run(Echo, agent=lambda _: action, episodes=20)  # noqa: B023
    with start("compare", 1, 2, "--fail-if-worse", *flags) as process:
        process.stdout.close()
        assert process.stderr.read() == "Run 2 is worse than run 1 in success.\n"
    assert process.returncode == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs /dev/full.")
def test_results_that_do_not_fit_on_their_disk_are_a_failure():
    headway.run(Echo, agent=lambda _: "win")
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "export"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "headway: Cannot write the results: No space left on device.\n",
    )


def test_a_second_ctrl_c_ends_the_process_whatever_hangs(tmp_path):
    Path("hanging.py").write_text(HANGING)
    processes = {}
    for name in ("Plain", "OnTheLoop", "Stubborn"):
        (folder := tmp_path / name).mkdir()
        processes[folder] = start(
            "run", f"../hanging.py:{name}", f"--agent={PARTS}:agreeing", "--episodes=1", cwd=folder
        )

    def has_ended(process):
        process.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.1)
        process.send_signal(signal.SIGINT)

    for folder, process in processes.items():
        wait_until((folder / "closing").exists)
        has_ended(process)
    for folder, process in processes.items():
        assert "Traceback" not in process.communicate(timeout=30)[1]
        assert process.returncode == 130
        resumed = headway.resume(
            db=folder / ".headway/runs.db", task=Echo, settings={}, agent=lambda _: "win", restart="changed"
        )
        assert resumed.status == "finished"


class Odd(BaseException):
    pass


def raising(place, error):
    """A task and an agent, one of which raises once, in episode 1."""
    left = [error]

    def fail(where, context):
        if where == place and context.episode == 1 and left:
            raise left.pop()

    class Task(Echo):
        blocking = True

        def step(self, action, context):
            fail("step", context)
            return super().step(action)

    async def strand(context):
        fail("strand", context)

    async def agent(observation, context):
        fail("agent", context)
        await asyncio.gather(strand(context))
        await context.record_async("note", lambda: fail("record", context))
        return "win"

    return {"task": Task, "agent": agent}


@pytest.mark.parametrize("place", ["step", "agent", "strand", "record"])
@pytest.mark.parametrize("error", [KeyboardInterrupt(), SystemExit(0), Odd()], ids=repr)
def test_any_exception_gives_an_ending_that_can_be_resumed(place, error):
    parts = raising(place, error)
    run = headway.run(**parts, episodes=3, concurrency=1)
    assert type(error).__name__ in " ".join(run.problems)
    assert run.outcomes["solved"] == (1 if isinstance(error, KeyboardInterrupt) else 2)
    assert headway.resume(**parts).outcomes["solved"] == 3


def test_an_agent_that_exits_or_cannot_be_made_has_failed():
    class Unmade:
        def __init__(self):
            raise ValueError("No.")

        def act(self, observation):
            return "win"

    for agent in (Unmade, lambda _: sys.exit(1)):
        run = headway.run(Echo, agent=agent, episodes=2)
        assert (run.crashed, run.success.mean) == (2, 0)
        assert headway.resume(agent=lambda _: "win").success.mean == 1


@pytest.mark.parametrize("line", ["raise SystemExit(0)", "raise BaseException"])
@pytest.mark.parametrize("source", ["{}", "class Task:\n    def __init__(self):\n        {}"])
def test_code_that_exits_before_the_run_is_no_silent_success(source, line):
    Path("exits.py").write_text(source.format(line))
    ran = call("run", "exits.py:Task", "--agent=random")
    assert (ran.status, "exits.py:" in ran.err, line.split()[1][:10] in ran.err) == (2, True, True)


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGKILL])
def test_a_stopped_fork_goes_on_with_its_parents_steps(server, stop):
    headway.run(f"{PARTS}:Echo", **server.options(), episodes=1, max_steps=12)
    fork = ["fork", 1, "--episode=0", "--step=3", "--action=other"]
    assert call(*fork).status == 0
    server.paid.clear()
    server.latency = 0.1
    with start(*fork) as process:
        wait_until(lambda: len(server.paid) > 3)
        process.send_signal(stop)
    assert headway.load(3).status != "finished"
    server.latency = 0
    assert call("resume").status == 0
    assert server.repeated <= (stop == signal.SIGKILL)
    assert comparable(headway.load(3)) == comparable(headway.load(2))


def files_holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text in contents(path)]


def test_a_killed_delete_leaves_the_run_whole_or_gone():
    for action in ("Xanthippe", "win"):
        headway.run(Echo, agent=lambda _: action, episodes=3, max_steps=3)  # noqa: B023
    before = [comparable(headway.load(run)) for run in (1, 2)]
    copies = killed_at_each_write("delete", 1)
    assert len(copies) >= 5
    for copy in copies:
        db = copy / ".headway/runs.db"
        assert [comparable(headway.load(run, db=db)) for run in (1, 2)] == before
        assert call("delete", 1, "--db", db).status == 0
        assert files_holding(copy, b"Xanthippe") == []


def test_a_killed_forget_is_finished_by_the_next(monkeypatch):
    chats.talk("My dog name is Xanthippe", "My town is Leeds", "Xanthippe is asleep.")
    packs = [body for body, plain in compressed_rows("home/chat/default/runs.db") if b"Xanthippe" in plain]
    copies = killed_at_each_write("profile", "forget", "dog_name")
    assert (len(copies) >= 10, len(packs) >= 2) == (True, True)
    for copy in copies:
        monkeypatch.setenv("HEADWAY_HOME", str(copy / "home"))
        call("profile", "forget", "dog_name")
        assert (copy.name, files_holding(copy, b"Xanthippe"), chats.profile()) == (
            copy.name,
            [],
            {"town": "Leeds"},
        )
        assert not any(pack in (copy / "home/chat/default/runs.db").read_bytes() for pack in packs)


def test_five_hundred_episodes_at_once(server):
    async def when_all_have_asked(request):
        while server.most_in_flight < 500:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return "ACTION: win"

    server.respond = when_all_have_asked
    ran = command("run", f"{PARTS}:Echo", *server.flags(), "--episodes=500", "--concurrency=500", "--json")
    assert (ran.status, ran.json["success"]["mean"], len(server.calls)) == (0, 1, 500)


def test_a_store_of_a_thousand_runs_is_listed_and_added_to():
    first = headway.run(Echo, agent="support.parts:agreeing", episodes=1, max_steps=1)
    with Store(first.db, create=True) as store:
        store.add_runs([first.settings] * 999)
    assert len(call("runs", "--json").lines) == 1000
    assert call("resume", 700, "--json").json["status"] == "finished"
    assert headway.run(Echo, agent=lambda _: "win").id == "1001"


def test_a_read_only_folder_is_read_and_a_write_is_refused(tmp_path):
    headway.run("mastermind", agent="solver", episodes=1)
    for path in [tmp_path, *tmp_path.rglob("*")]:
        path.chmod(path.stat().st_mode & ~0o222)
    # Permissions bind root only without this capability.
    bound = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for words, said in (
        (["replay"], "replays exactly"),
        (["run", "mastermind", "--agent=solver"], "give another with --db"),
        (["profile", "set", "age", "3"], "Permission denied. Check its path"),
    ):
        done = subprocess.run([*bound, *COMMAND, *words], capture_output=True, text=True)
        assert (done.returncode, said in done.stdout + done.stderr) == (int(words != ["replay"]), True), done
    tmp_path.chmod(0o700)


def test_a_second_ctrl_c_ends_code_that_holds_the_interpreter():
    Path("frozen.py").write_text(
        "import re\ndef agent(observation):\n    open('begun', 'w').close()\n"
        "    re.match(r'^(\\w+\\s?)+$', 'a' * 60 + '!')\n"
    )
    with start("run", "mastermind", "--agent=frozen.py:agent", "--episodes=1") as process:
        wait_until(Path("begun").exists)
        for _ in range(2):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.send_signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGKILL
    assert headway.resume(agent=lambda _: "1234").status == "finished"


def test_a_low_limit_on_open_files_lowers_the_concurrency(server):
    limited = [need_program("prlimit"), "--nofile=128:128"]
    server.latency = 0.2
    words = ["run", "mastermind", *server.flags(), "--episodes=150", "--concurrency=150", "--max-steps=1"]
    done = subprocess.run([*limited, *COMMAND, *words], capture_output=True, text=True)
    assert (done.returncode, "ulimit -n" in done.stderr, len(server.calls)) == (0, True, 150)
