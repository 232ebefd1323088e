import os
from pathlib import Path

import pytest

import headway
from headway import Tool
from support import command, responses_to, script, start, wait_until
from support.needs import need_program
from support.server import error


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def pids():
    return [int(line) for line in Path("pids").read_text().split()] if Path("pids").exists() else []


@pytest.mark.parametrize(
    "text", ["; rm -rf x", "$(id)", "`id` | cat > y", "--help", "*", '{"input": "a"}', 'it\'s "é"']
)
def test_input_arrives_as_one_plain_argument(text):
    Path("x").touch()
    assert responses_to([script("echo.sh", 'printf "%s:%s" "$#" "$1"')], f"ECHO {text}") == [f"1:{text}"]
    assert (Path("x").exists(), Path("y").exists()) == (True, False)


def test_a_script_inherits_no_keys_unless_it_is_given_them(monkeypatch):
    for name in ("OPENAI_API_KEY", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "WEATHER_KEY", "COPY"):
        monkeypatch.setenv(name, "sk-0123456789abcdef")
    monkeypatch.setenv("CITY", "Oslo")
    Path(".env").write_text("ANTHROPIC_API_KEY=sk-ant-0123456789")
    (names,) = responses_to([Tool(script("names.sh", "env | cut -d= -f1"), env=["WEATHER_KEY"])], "NAMES x")
    keys = {"OPENAI_API_KEY", "HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "COPY", "ANTHROPIC_API_KEY"}
    assert set(names.split()) & {*keys, "WEATHER_KEY", "CITY"} == {"WEATHER_KEY", "CITY"}


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("echo partly; echo oops >&2; exit 3", "failed with exit status 3.\noops\npartly"),
        ("kill -SEGV $$", "exit status 139"),
        ("head -c 300 /dev/zero", "binary output"),
        ("sleep 300", "did not finish within 2 s"),
        ("trap '' TERM; while :; do sleep 1; done", "did not finish"),
        ("yes", "wrote too much"),
        ("yes >&2", "too many error messages"),
        ("cat", "(no output)"),
        ("printf 'caf\\351 au lait'", "caf\ufffd au lait"),
    ],
)
def test_whatever_a_script_does_is_an_observation(body, said):
    (heard,) = responses_to(
        [Tool(script("tool.sh", f"echo $$ > pids; {body}"), timeout=2, max_output=100)], "TOOL x"
    )
    assert said in heard
    assert len(heard) < 200
    assert not is_running(*pids())


FORKS = """
sleep 300 & echo $! >> pids
setsid sh -c 'sleep 300 & echo $! >> pids; setsid sleep 300 & echo $! >> pids'
"""


@pytest.mark.parametrize("ending", ["echo bye", "sleep 300", "kill $PPID; sleep 300"])
def test_its_children_die_with_it_even_from_another_session(ending):
    need_program("setsid")
    responses_to([Tool(script("tool.sh", FORKS + ending), timeout=2)], "TOOL x")
    assert [is_running(pid) for pid in pids()] == [False] * 3


def test_input_that_no_argument_can_hold_is_an_observation():
    heard = responses_to([script("tool.sh", "echo ran")], "TOOL a\0b", "TOOL " + "x" * 200_000)
    assert all("no NUL character and at most" in one for one in heard)


def test_a_python_file_needs_no_chmod():
    Path("shout.py").write_text("import sys\nprint(sys.argv[1].upper())\n")
    assert responses_to(["shout.py"], "SHOUT --help") == ["--HELP"]


@pytest.mark.parametrize(
    ("content", "mode", "hint"),
    [
        (b"#!/bin/sh\n", 0o644, "chmod"),
        (b"#!/bin/sh\r\necho\r\n", 0o755, "Windows"),
        (b"echo hi\n", 0o755, "interpreter"),
    ],
)
def test_a_script_that_cannot_run_is_refused_before_any_call(content, mode, hint):
    Path("tool.sh").write_bytes(content)
    Path("tool.sh").chmod(mode)
    with pytest.raises(headway.HeadwayError, match=hint):
        responses_to(["./tool.sh"])


@pytest.mark.parametrize(
    ("flags", "runs", "told"), [([], 1, "The outcome is unknown"), (["--safe-to-repeat", "SEND"], 2, "sent")]
)
def test_killed_while_a_tool_runs_it_is_run_again_only_if_safe(server, flags, runs, told):
    script("look.sh", "echo look >> runs; echo seen")
    script("send.sh", "echo send >> runs; test -e pids && echo sent && exit; echo $$ > pids; sleep 300")
    server.script("LOOK first", "SEND it", "STOP over")
    with start(
        "ask", "Go.", "--tool", "look.sh", "--tool", "SEND=./send.sh", *flags, *server.flags()
    ) as process:
        wait_until(pids)
        process.kill()
    wait_until(lambda: not is_running(*pids()))
    assert command("resume").out == "over\n"
    assert Path("runs").read_text().split() == ["look", *["send"] * runs]
    assert told in server.bodies[-1]["messages"][-1]["content"]
    assert (command("replay").status, len(server.calls)) == (0, 3)


@pytest.mark.parametrize(("typed", "ran"), [("y\n", True), ("no\n", False), ("", False)])
def test_a_tool_can_need_approval(server, typed, ran):
    script("send.sh", "touch sent")
    server.script("SEND \x1b[2Jit", "STOP over")
    done = command("ask", "Go.", "--tool", "send.sh", "--approve", "send", *server.flags(), stdin=typed)
    assert "Allow SEND with this input?\n  \\x1b[2Jit" in done.err
    assert Path("sent").exists() == ran != ("did not get it" in done.err)
    assert command("replay").status == 0


def test_a_resume_from_elsewhere_runs_scripts_where_the_run_began(server, tmp_path):
    script("where.sh", "pwd")
    server.script(error(400), "WHERE x", "STOP over")
    command("ask", "Go.", "--tool", "where.sh", *server.flags())
    Path("other").mkdir()
    assert f"RESPONSE {tmp_path}\n" in command("resume", "--db", "../.headway/runs.db", cwd="other").err
