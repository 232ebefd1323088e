"""Runs on a real Dask cluster, with its workers and its driver killed."""

import asyncio
import os
import signal
import threading
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

import headway
from headway.runner.cluster.files import pack, unpacked
from headway.runner.cluster.slots import Slots
from headway.runner.config import RunInputs
from headway.runner.resolve import new_job
from support import command, comparable, start, wait_until
from support.calling import call
from support.cluster import HOST, KEY, Cluster
from support.pictures import write_cases
from support.server import FakeProvider

TASK = """
from pathlib import Path
import headway
from neighbour import GREETING

class Count:
    def __init__(self, text: Path):
        self.text = text.read_text()

    def reset(self, seed):
        return f"{GREETING} {self.text} {seed}"

    def step(self, action):
        return headway.Feedback(f"You said {action}.")
"""
AT_ONCE = 8


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    cluster = Cluster(hidden=tmp_path_factory.getbasetemp())
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(scheduler):
    scheduler.fill()
    return scheduler


@pytest.fixture
def server(scheduler):
    with FakeProvider(HOST) as provider:
        yield provider


@pytest.fixture
def words(server):
    Path("task.py").write_text(TASK)
    Path("neighbour.py").write_text("GREETING = 'Hello.'")
    Path("text.txt").write_text("Say a number.")
    sizes = ["--episodes=20", "--max-steps=8", f"--concurrency={AT_ONCE}"]
    return ["run", "task.py:Count", "--set=text=text.txt", *server.flags(), *sizes, "--json"]


@pytest.fixture
def local(server, words):
    assert command(*words, "--db=local.db").status == 0
    server.paid.clear()
    server.calls.clear()
    server.tokens = 0
    return comparable(headway.load(db="local.db"))


def test_it_gives_the_local_export_with_the_users_files_and_the_workers_keys(cluster, server, words, local):
    ran = command(*words, "--cluster", cluster.address, "--api-key-env=WORKER_KEY")
    assert (ran.status, server.repeated, comparable(headway.load())) == (0, 0, local)
    assert {one.request.headers["Authorization"] for one in server.calls} == {f"Bearer {KEY}"}
    Path("neighbour.py").write_text("GREETING = __file__")
    assert command(*words, "--cluster", cluster.address, "--episodes=1", "--max-steps=1").status == 0
    assert "neighbour.py" in server.calls[-1].conversation
    assert f'"{Path.cwd()}' not in server.calls[-1].conversation


def test_a_cases_attachments_reach_the_workers_and_come_back_to_the_store(cluster, server):
    write_cases()
    ran = command("run", "qa", "--set=data=data/cases.jsonl", *server.flags(), "--cluster", cluster.address)
    url = headway.Attachment("data/a.png").data_url
    assert (ran.status, [url in one.conversation for one in server.calls]) == (0, [True, True])
    call("export", "-o", "run.html")
    assert url in Path("run.html").read_text()
    headway.replay()


def test_a_killed_worker_repeats_only_its_calls_in_flight(cluster, server, words, local):
    server.latency = 0.05
    with start(*words, "--cluster", cluster.address, "--max-tokens-total=1000000") as driver:
        wait_until(lambda: len(server.calls) > 60)
        cluster.workers[0].kill()
        _, err = driver.communicate(timeout=60)
    assert (driver.returncode, "was lost" in err, comparable(headway.load())) == (0, True, local)
    assert server.repeated <= AT_ONCE / 2


def test_a_worker_that_joins_gets_its_share(scheduler, server, words, local):
    scheduler.fill(1)
    server.latency = 0.1
    with start(*words, "--cluster", scheduler.address, "--api-key-env=WORKER_KEY") as driver:
        wait_until(lambda: server.calls)
        server.latency = 1
        scheduler.fill(2)
        wait_until(lambda: scheduler.busy_workers() == 2)
        server.latency = 0.05
        driver.communicate(timeout=60)
    assert (driver.returncode, server.repeated, comparable(headway.load())) == (0, 0, local)
    assert server.most_in_flight <= AT_ONCE


def test_seats_are_shared_evenly_as_workers_come_and_go():
    async def play():
        slots, asked = Slots(7), {}

        def held():
            return [sum(one.done() and one.result() for one in own) for own in asked.values()]

        asked["a"] = [slots.ask("a") for _ in range(20)]
        slots.share_among(3)
        asked |= {name: [slots.ask(name) for _ in range(20)] for name in "bc"}
        assert held() == [7, 0, 0]
        for _ in range(4):
            slots.free("a")
        assert held() == [7, 2, 2]
        slots.leave("a")
        slots.share_among(2)
        assert (held()[0], sorted(held()[1:]), asked["a"][-1].result()) == (7, [3, 4], False)

    asyncio.run(play())


def test_the_budget_and_the_rate_limit_hold_for_the_whole_run(cluster, server, words):
    limits = ["--max-tokens-total=6000", "--max-tokens=20", "--rpm=1200"]
    ran = command(*words, "--cluster", cluster.address, *limits)
    assert (ran.status, "budget of 6,000 tokens is spent" in ran.json["problems"][0]) == (1, True)
    assert 6000 <= server.tokens < 6000 + len(server.calls[-1].conversation) / 4 + 200
    gaps = [after.time - before.time for before, after in pairwise(server.calls)]
    assert sum(gaps) / len(gaps) > 0.04


def test_what_a_worker_lacks_is_named(cluster, words):
    ran = command(*words, "--cluster", cluster.address, "--api-key-env=NOBODYS_KEY")
    assert (ran.status, "cannot play: The variable" in ran.json["problems"][0]) == (1, True)
    assert command("resume", "--workers=0", "--api-key-env=PATH").status == 0


def test_with_the_driver_killed_the_shards_stop_and_resume_finishes(cluster, server, words, local):
    server.latency = 0.05
    with start(*words, "--cluster", cluster.address) as driver:
        wait_until(lambda: len(server.calls) > 60)
        driver.kill()
    sent = len(server.calls)
    wait_until(lambda: not cluster.busy_workers())
    assert len(server.calls) <= sent + AT_ONCE
    assert (command("resume").status, comparable(headway.load())) == (0, local)
    assert server.repeated <= AT_ONCE


def test_local_workers_listen_on_loopback_alone_and_a_stop_signal_repeats_nothing(server, words, local):
    server.latency = 0.1
    with start(*words, "--workers=2", start_new_session=True) as driver:
        wait_until(lambda: len(server.calls) > 20)
        family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
        listening = [
            [one for one in process.net_connections() if one.status == "LISTEN"] for process in family
        ]
        for stop in (signal.SIGTERM, signal.SIGHUP):
            os.killpg(driver.pid, stop)
        for worker in family[1:]:
            worker.send_signal(signal.SIGINT)
        _, err = driver.communicate(timeout=60)
    assert sum(map(bool, listening)) == 3
    assert {one.laddr.ip for own in listening for one in own} == {"127.0.0.1"}
    assert (driver.returncode, "Traceback" in err) == (130, False), err
    server.latency = 0
    assert (command("resume", "--workers=0").status, server.repeated) == (0, 0)
    assert comparable(headway.load()) == local


def test_what_cannot_travel_is_refused_before_anything_is_stored(words, monkeypatch):
    with pytest.raises(headway.HeadwayError, match="agent by name"):
        headway.run("mastermind", agent=lambda _: "1234", workers=2)
    assert "HOST:PORT" in call("run", "sudoku", "--agent=solver", "--cluster=foo://here").err
    assert "Not both" in call("run", "mastermind", "--workers=2", "--cluster=tcp://127.0.0.1:1").err
    monkeypatch.setenv("SOME_API_KEY", "sk-left-in-a-file-0123")
    Path("text.txt").write_text("sk-left-in-a-file-0123")
    assert "text.txt holds a key" in command(*words, "--cluster=tcp://127.0.0.1:1").err
    assert not Path(".headway/runs.db").exists()


def test_a_named_folder_is_sent_without_its_hidden_files():
    Path("data/inner").mkdir(parents=True)
    for name in ("data/inner/a.txt", "data/.secret", "other.txt"):
        Path(name).write_text("text")
    job = new_job(RunInputs("sudoku", agent="solver", tools=["files:data"]), {}, Path("runs.db").resolve())
    assert [parts[-1] for parts in pack(job)] == ["a.txt"]


def test_a_default_file_is_sent_and_text_that_reads_like_a_path_is_not(words):
    Path("private").mkdir()
    Path("private/diary.txt").write_text("text")
    Path("task.py").write_text(TASK.replace("text: Path", "text: Path = Path('text.txt'), topic: str = ''"))
    given = RunInputs(
        "task.py:Count", {"topic": str(Path("private").resolve())}, agent="react", model="openai/m"
    )
    job = new_job(given, {"base_url": "http://127.0.0.1:1"}, Path("runs.db").resolve())
    assert (
        {"task.py", "text.txt"}
        <= {parts[-1] for parts in pack(job)}
        <= {"task.py", "text.txt", "neighbour.py"}
    )
    assert job.config.task_settings["text"] == str(Path("text.txt").resolve())


def test_a_worker_holds_one_runs_files_at_a_time(tmp_path):
    entered = []

    def second():
        with unpacked({("helper.py",): (0o600, b"B")}, "/", tmp_path) as root:
            entered.append((root / "helper.py").read_text())

    with unpacked({("helper.py",): (0o600, b"A")}, "/", tmp_path):
        (waiting := threading.Thread(target=second)).start()
        waiting.join(0.2)
        assert not entered
    waiting.join()
    assert entered == ["B"]


def test_the_only_worker_is_killed_and_its_successor_goes_on():
    dying = "import os\nif not os.path.exists('died'):\n    os.mkdir('died')\n    os._exit(3)"
    Path("agent.py").write_text(f"def act(observation):\n    exec({dying!r})\n    return '1234'")
    ran = command("run", "mastermind", "--agent=agent.py:act", "--workers=1", "--max-steps=2", "--json")
    assert (ran.json["scored"], "was lost" in ran.err) == (10, True)
