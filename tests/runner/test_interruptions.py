"""Real processes, stopped in each way that they can be."""

import asyncio
import random
import resource
import signal
import threading
import time
from itertools import pairwise

import pytest

import headway
from support import PARTS, command, comparable, start, wait_until
from support.server import error, guess

CONCURRENCY = 8


def words(server, episodes=24, steps=10):
    sizes = ["--episodes", episodes, "--max-steps", steps, "--concurrency", CONCURRENCY]
    return ["run", f"{PARTS}:Echo", *server.flags(), *sizes, "--json"]


def uninterrupted(server, **sizes):
    command(*words(server, **sizes), "--db", "whole.db")
    server.paid.clear()
    server.calls.clear()
    return headway.load(db="whole.db")


def test_killed_twenty_times_it_ends_the_same_and_repeats_only_calls_in_flight(server):
    sizes = {"episodes": 60, "steps": 25}
    whole, dice, server.latency = uninterrupted(server, **sizes), random.Random(0), 0.01
    for kill in range(20):
        before, target = server.repeated, len(server.calls) + dice.randint(CONCURRENCY, 60)
        with start(*(["resume"] if kill else words(server, **sizes))) as process:
            if kill % 5 == 4:  # While it starts up, or catches up with its journal.
                time.sleep(dice.uniform(0.1, 0.45))
            else:
                wait_until(lambda: len(server.calls) >= target)  # noqa: B023
                time.sleep(dice.uniform(0, 0.02))
            process.kill()
        assert process.returncode == -signal.SIGKILL
        wait_until(lambda: not server.in_flight)
        assert server.repeated - before <= CONCURRENCY
    before = server.repeated
    assert command("resume").status == 0
    assert server.repeated - before <= CONCURRENCY
    assert comparable(headway.load()) == comparable(whole)
    assert headway.load().tokens == whole.tokens


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_after_ctrl_c_no_call_is_repeated(server, stop):
    whole, server.latency = uninterrupted(server), 0.1
    with start(*words(server)) as process:
        wait_until(lambda: len(server.calls) > 30)
        process.send_signal(stop)
        out, err = process.communicate()
    assert (process.returncode, '"status":"stopped"' in out) == (130, True)
    assert "To go on: headway resume 1" in err
    server.latency = 0
    assert command("resume").status == 0
    assert server.repeated == 0
    assert comparable(headway.load()) == comparable(whole)


def test_a_live_run_is_not_resumed_or_deleted_and_a_second_ctrl_c_stops_it_now(server):
    server.respond = lambda call: asyncio.sleep(300)
    with start(*words(server)) as process:
        wait_until(lambda: server.calls)
        for refused in (command("resume"), command("delete", 1)):
            assert (refused.status, "already running" in refused.err) == (2, True)
        assert command("report", "--json").json["status"] == "running"
        process.send_signal(signal.SIGINT)
        assert "Ctrl-C again" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    server.respond = guess
    assert command("resume").status == 0


def test_ctrl_c_ends_a_wait_for_a_retry(server):
    server.respond = lambda call: error(429, headers={"Retry-After": "500"})
    with start(*words(server)) as process:
        assert "Waiting 500" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == 130


def test_resume_takes_every_unfinished_run_of_the_latest_command(server):
    server.latency = 0.1
    with start(*words(server, episodes=2), "--model", "openai/second") as process:
        wait_until(lambda: server.calls)
        process.send_signal(signal.SIGINT)
    server.latency = 0
    assert [(line["run"], line["status"]) for line in command("resume", "--json").lines] == [
        ("1", "finished"),
        ("2", "finished"),
    ]


def test_a_full_disk_stops_the_run_with_all_earlier_steps_intact(server):
    whole = uninterrupted(server)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    ran = command(*words(server), preexec_fn=small_disk)
    assert ran.status == 1
    assert "Free some space" in ran.err
    kept = comparable(headway.load())
    assert 0 < len(kept) < 240
    assert {(row["episode"], row["step"], row["action"]) for row in kept} < {
        (row["episode"], row["step"], row["action"]) for row in whole.rows()
    }
    assert command("resume").status == 0
    assert server.repeated <= CONCURRENCY
    assert comparable(headway.load()) == comparable(whole)


def test_several_processes_write_to_a_new_store_while_another_reads(server):
    def steps_of(rows):
        return {(row["episode"], row["step"], row["action"], row["observation"]) for row in rows}

    async def held_until_read(call):
        while len(call.body["messages"]) > 10 and not any(reads):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return guess(call)

    reads, server.respond = [], held_until_read
    writers = [start(*words(server)) for _ in range(4)]
    wait_until(lambda: server.calls)
    while any(process.poll() is None for process in writers):
        reads.append(steps_of(headway.load(1).rows()))
        time.sleep(0.01)
    assert [(process.returncode, process.communicate()[1]) for process in writers] == [(0, "")] * 4
    exports = [comparable(headway.load(run)) for run in range(1, 5)]
    assert (len(exports[0]), exports.count(exports[0])) == (240, 4)
    assert 0 < len(next(filter(None, reads))) < 240
    assert all(earlier <= later for earlier, later in pairwise([*reads, steps_of(exports[0])]))


def test_ctrl_c_in_python_keeps_the_calls_in_flight_and_then_raises(server):
    def interrupt(call):
        if len(server.calls) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return guess(call)

    server.respond, server.latency = interrupt, 0.1
    with pytest.raises(KeyboardInterrupt):
        headway.run("mastermind", **server.options(), episodes=4)
    assert headway.load().calls == len(server.calls) < 4 * 60


def test_ctrl_c_still_keeps_the_calls_when_it_also_ends_the_reader_of_the_output(server):
    server.latency = 0.1
    with start(*words(server), "--verbose") as process:
        wait_until(lambda: server.calls)
        process.stdout.close()
        process.stderr.close()
        process.send_signal(signal.SIGINT)
    run = headway.load()
    assert (process.returncode, run.errors, run.calls) == (130, 0, len(server.calls))


def test_more_episodes_at_once_than_the_shell_allows_files(server):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    async def when_all_have_asked(call):
        while server.most_in_flight < 100:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return guess(call)

    server.respond = when_all_have_asked
    flags = ["--concurrency=100", "--retries=0", "--timeout=30"]
    ran = command(*words(server, 100, 1), *flags, preexec_fn=few_files)
    assert (ran.json["scored"], server.most_in_flight) == (100, 100)
