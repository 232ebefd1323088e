"""Choosing a sandbox, and the command lines of the containers."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import headway
from headway.sandbox import owners
from headway.sandbox.base import Launch, Spec
from headway.sandbox.containers import exec_command, run_command
from support import command, script
from support.needs import need_program
from support.sandboxes import containers, doing, image, options_for, results_of


@pytest.fixture
def no_programs(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


def test_with_no_sandbox_program_a_task_that_needs_one_is_refused(no_programs):
    refused = command("run", "repair", "--agent=solver")
    assert refused.status == 2
    assert "apt install bubblewrap" in refused.err
    assert "apt install podman" in command("run", "repair", "--agent=solver", "--sandbox=podman").err
    assert not Path(".headway").exists()


def test_a_sandbox_that_cannot_start_is_known_before_the_run(no_programs):
    script("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1")
    refused = command("run", "repair", "--agent=solver")
    assert "No permissions to create new namespace" in refused.err
    assert not Path(".headway").exists()


def test_doctor_tries_each_kind(monkeypatch, tmp_path):
    (tmp_path / "bwrap").symlink_to(need_program("bwrap"))
    script("docker", "echo 'Cannot connect to the Docker daemon' >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path))
    found = {line["name"]: line for line in command("doctor", "--json").lines if line["kind"] == "sandbox"}
    assert [found[kind]["found"] for kind in ("bwrap", "podman", "docker")] == [True, False, False]
    assert "apt install podman" in found["podman"]["detail"]
    assert "Cannot connect" in found["docker"]["detail"]


def _name_of_a_dead_process():
    code = "from headway.sandbox.owners import new_name; print(new_name())"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip()


def test_none_runs_on_the_host_in_a_folder_that_is_removed_as_are_those_of_killed_runs():
    left, live = (
        Path(tempfile.gettempdir(), name) for name in (_name_of_a_dead_process(), owners.new_name())
    )
    left.mkdir()
    live.mkdir()
    folder, seen = results_of("none", "BASH pwd", f"BASH ls -d {Path.cwd()}")
    live.rmdir()
    assert seen == str(Path.cwd())
    assert owners.PREFIX in folder
    assert not Path(folder).exists()
    assert not left.exists()


@pytest.mark.slow
def test_the_next_run_removes_a_container_that_a_killed_one_left():
    options_for("podman")
    left, live = _name_of_a_dead_process(), owners.new_name()
    for name in (left, live):
        subprocess.run(["podman", "create", "--name", name, image(), "bash"], check=True, capture_output=True)
    results_of("podman")
    names = containers()
    subprocess.run(["podman", "rm", live], check=True, capture_output=True)
    assert left not in names
    assert live in names


# From the reference of `docker container run` and `docker container exec`: whether each takes a value.
DOCKER_RUN = {"--rm": False, "--interactive": False} | dict.fromkeys(
    [
        "--name",
        "--hostname",
        "--pull",
        "--log-driver",
        "--security-opt",
        "--cap-drop",
        "--cap-add",
        "--memory",
        "--memory-swap",
        "--pids-limit",
        "--ulimit",
        "--network",
        "--volume",
        "--env",
        "--entrypoint",
    ],
    True,
)
DOCKER_EXEC = {"--interactive": False, "--user": True, "--env": True}


def _flags(words, known):
    flags, words = [], list(words)
    while words[0].startswith("-"):
        flag = words.pop(0)
        flags.append((flag, words.pop(0) if known[flag] else None))
    return flags, words


def test_dockers_command_lines_are_its_documented_ones():
    words = run_command("docker", "box", Spec(memory=512, mounts=[Path("/data")]))
    flags, rest = _flags(words[2:], DOCKER_RUN)
    assert (words[:2], rest) == (["docker", "run"], ["python:3.12-slim"])
    wanted = {
        ("--network", "none"),
        ("--memory", "512m"),
        ("--cap-drop", "ALL"),
        ("--volume", "/data:/data:ro"),
    }
    assert wanted <= set(flags)
    assert "--network" not in run_command("docker", "box", Spec(network=True))

    launch = Launch("ls", {"OPENAI_API_KEY": "made-up", "A": "b"}, "0")
    words, hidden = exec_command("docker", "box", "one", "/work", launch)
    flags, rest = _flags(words[2:], DOCKER_EXEC)
    assert (rest[0], rest[-1], hidden) == ("box", "ls", {"OPENAI_API_KEY": "made-up"})
    assert {("--env", "OPENAI_API_KEY"), ("--env", "A=b"), ("--user", "0")} <= set(flags)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"sandbox": "lxc"}, "bwrap"),
        ({"sandbox": "bwrap", "sandbox_image": "python"}, "is for a container"),
        ({"sandbox": "podman", "sandbox_image": "--privileged"}, "an image's name"),
        ({"sandbox": "bwrap", "sandbox_mount": "nowhere"}, "no such file"),
        ({"scorers": {"success": "command:true"}}, "--sandbox bwrap"),
    ],
)
def test_bad_options_are_refused(options, said):
    with pytest.raises(headway.HeadwayError, match=said):
        headway.run("mastermind", agent=doing(), **options)
