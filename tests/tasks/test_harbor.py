"""Harbor's tasks get the marks that Harbor gives, or are left out by name."""

import os
import socket
from pathlib import Path

import pytest

import headway
from support import column, command, script
from support.sandboxes import IMAGE, KINDS, doing, options_for

SEPARATE = '[verifier]\nenvironment_mode = "separate"\n'


def passing_if(condition):
    return f"#!/bin/bash\nif {condition}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"


def write_task(name="job", *, kind="bwrap", docker="", toml="", check="[ -f /app/out ]", more=None):
    options_for(kind)
    image = IMAGE if kind == "podman" else "python:3.12-slim"
    texts = {
        "instruction.md": "Make /app/out.",
        "task.toml": toml,
        "environment/Dockerfile": f"FROM {image}\nWORKDIR /app\n{docker}",
        "tests/test.sh": passing_if(check),
        "solution/solve.sh": "#!/bin/bash\ntouch /app/out\n",
    }
    for path, text in (texts | (more or {})).items():
        if text is not None:
            Path("tasks", name, path).parent.mkdir(parents=True, exist_ok=True)
            Path("tasks", name, path).write_text(text)


def play(agent="solver", kind="bwrap", **options):
    return headway.run("harbor", settings={"data": "tasks"}, agent=agent, sandbox=kind, **options)


def outcomes(run):
    return {outcome: number for outcome, number in run.outcomes.items() if number}


def crashing(observation):
    if observation.step > 1:
        raise RuntimeError("broken")
    return "BASH touch out"


@pytest.mark.parametrize(
    ("agent", "toml", "options"),
    [
        ("exec:touch /app/out; exit 1", "", {}),
        ("exec:touch /app/out; sleep 60", "", {"exec_timeout": 1}),
        ("exec:touch /app/out; sleep 60", "[agent]\ntimeout_sec = 1", {}),
        (doing("BASH touch out; sleep 60", "BASH rm out"), "[agent]\ntimeout_sec = 1", {}),
        (doing("BASH touch out", "BASH ls"), "", {"max_steps": 2}),
        (lambda _: "BASH touch out", "", {"guard": "block"}),
        (crashing, "", {}),
    ],
)
def test_the_tests_run_however_the_agent_ends(agent, toml, options):
    write_task("a-done", toml=toml)
    write_task("b-not-done", toml=toml, check="false")
    run = play(agent, **options)
    assert run.outcomes["solved"] == 1
    assert run.outcomes["error"] == 0
    assert command("export", "--format=episodes").lines[0]["outcome"] == "solved"


@pytest.mark.slow
def test_the_tests_run_in_a_container_after_a_failing_exit_status():
    write_task(kind="podman")
    assert outcomes(play("exec:touch /app/out; exit 1", "podman")) == {"solved": 1}


@pytest.mark.parametrize(("toml", "steps"), [("", 1), ("[agent]\ntimeout_sec = 0.5", 9)])
def test_an_episode_that_met_a_limit_replays(toml, steps):
    write_task(toml=toml)
    Path("own.py").write_text("def act(observation):\n    return 'BASH touch out; sleep 0.8'\n")
    assert outcomes(play("own.py:act", max_steps=steps)) == {"solved": 1}
    assert command("replay").status == 0


def test_work_after_the_agents_time_does_not_count():
    write_task(toml="[agent]\ntimeout_sec = 0.3")
    assert outcomes(play(doing("BASH sleep 5; touch out", "BASH touch out"))) == {"failed": 1}


@pytest.mark.parametrize("agent", ["solver", "exec:exit 1"])
def test_a_timeout_of_the_tests_gives_no_reward(agent):
    write_task(toml="[verifier]\ntimeout_sec = 0.3", more={"tests/test.sh": passing_if("false") + "sleep 60"})
    run = play(agent)
    assert outcomes(run) == {"error": 1}
    assert "no valid reward" in run.problems[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_entrypoint_runs_before_the_agent(kind):
    start = 'sleep 0.3; echo up > /app/state; exec "$@"'
    docker = 'COPY start.sh /start.sh\nENTRYPOINT [ "bash", "/start.sh" ]'
    write_task(kind=kind, docker=docker, check="grep -q up out", more={"environment/start.sh": start})
    assert outcomes(play(doing("BASH cat state > out"), kind)) == {"solved": 1}


@pytest.mark.parametrize("kind", KINDS)
def test_with_an_image_and_no_dockerfile_the_files_go_into_the_working_folder(kind):
    more = {"environment/Dockerfile": None, "environment/data/a.txt": "a"}
    toml = f'[environment]\ndocker_image = "{IMAGE}"\nworkdir = "/app"'
    write_task(kind=kind, toml=toml, check="[ -f /app/data/a.txt ]", more=more)
    assert outcomes(play(kind=kind)) == {"solved": 1}


@pytest.mark.parametrize("kind", KINDS)
def test_copy_puts_a_file_into_a_folder_that_exists(kind):
    docker = "RUN mkdir data\nCOPY a.txt /app/data\nCOPY --chmod=755 a.txt /app/new"
    check = "[ -f data/a.txt -a -f new -a -x new ]"
    write_task(kind=kind, docker=docker, check=check, more={"environment/a.txt": "a"})
    assert outcomes(play(kind=kind)) == {"solved": 1}


@pytest.mark.parametrize(
    ("toml", "agent_reaches", "tests_reach"),
    [
        ("", True, True),
        ('[agent]\nnetwork_mode = "no-network"', False, False),
        ('[environment]\nnetwork_mode = "no-network"', False, False),
        (f'[agent]\nnetwork_mode = "no-network"\n{SEPARATE}', False, True),
        (f'{SEPARATE}network_mode = "no-network"', True, False),
    ],
)
def test_the_agent_and_the_tests_each_get_their_own_network(toml, agent_reaches, tests_reach):
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = f"(: > /dev/tcp/127.0.0.1/{server.getsockname()[1]}) 2>/dev/null"
        write_task(toml=toml, check=reach)
        run = play(doing(f"BASH {reach} && echo reached"), sandbox_network=True)
    assert ("reached" in column(run, "observation")[0]) == agent_reaches
    assert run.outcomes["solved"] == tests_reach


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("has_own_image", [False, True])
def test_a_separate_verifier_gets_the_artifacts_and_nothing_else(kind, has_own_image):
    toml = (
        'artifacts = ["/app/out", "/app/absent", "/tmp/saved", {source = "/app/made", exclude = ["*.log"]}]\n'
        f'{SEPARATE}[[verifier.collect]]\ncommand = "touch /tmp/saved"'
    )
    check = (
        "[ -f /app/out -a -x /app/made/run -a -f /logs/artifacts/note -a -f /tmp/saved ] "
        f"&& [ ! -e /app/other -a ! -e /app/made/a.log -a {'' if has_own_image else '!'} -e /own ]"
    )
    image = IMAGE if kind == "podman" else "ubuntu:24.04"
    own = {"tests/Dockerfile": f"FROM {image}\nCOPY test.sh /tests/\nRUN touch /own"}
    write_task(kind=kind, toml=toml, check=check, more=own if has_own_image else None)
    work = "BASH mkdir made; touch out other made/run made/a.log /logs/artifacts/note; chmod +x made/run"
    assert outcomes(play(doing(work), kind)) == {"solved": 1}
    assert outcomes(play(doing("BASH echo 1 > /logs/verifier/reward.txt"), kind)) == {"failed": 1}


def test_an_artifact_keeps_its_bytes_and_only_the_links_that_stay_inside():
    check = "[ $(cat /app/in | wc -c) = 3 -a ! -L /app/out ]"
    write_task(toml=f'artifacts = ["/app"]\n{SEPARATE}', check=check)
    work = r"BASH printf '\377\0\376' > raw; ln -s raw in; ln -s /tests/test.sh out"
    assert outcomes(play(doing(work))) == {"solved": 1}


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ({"docker": "COPY --from=b /c /d"}, "needs a real build"),
        ({"docker": "RUN set -e; \\\n  A=b apt-get -y install jq || true"}, "runs apt-get -y install"),
        ({"docker": "RUN python -m pip install numpy"}, "runs pip install"),
        ({"docker": "COPY a /usr/local/bin/", "more": {"environment/a": ""}}, "read-only"),
        ({"more": {"environment/Dockerfile": "FROM a/b", "solution/solve.sh": None}}, "stand in for a/b"),
        ({"more": {"environment/docker-compose.yaml": ""}}, "Docker Compose"),
        ({"more": {"tests/test.sh": "uvx pytest\n" + passing_if("false")}}, "--sandbox-network"),
        ({"more": {"solution/solve.sh": "apt install jq"}}, "runs apt install"),
        ({"more": {"tests/test.sh": None}}, "no tests/test.sh"),
        ({"toml": "[verifier"}, "not valid TOML"),
        ({"toml": "[agent]\nuser = 'ada'"}, "the user ada"),
        ({"toml": "[verifier.environment]\ndocker_image = 'python'"}, "its tests are in the image"),
    ],
)
def test_a_task_that_cannot_run_is_left_out_by_name_and_the_others_run(task, reason):
    write_task("a-unfit", **task)
    write_task("b-fit", more={"tests/test.sh": "# apt-get install jq\n" + passing_if("true")})
    ran = command("run", "harbor", "--set=data=tasks", "--agent=solver", "--sandbox=bwrap")
    assert ran.status == 0
    assert "a-unfit is left out, since" in ran.err
    run = headway.load()
    assert outcomes(run) == {"solved": 1}
    assert reason in run.settings["left_out"]["a-unfit"]


@pytest.mark.parametrize(
    "toml", ['[agent]\nnetwork_mode = "allowlist"', '[verifier]\nnetwork_mode = "no-network"']
)
def test_a_network_that_a_sandbox_cannot_give_leaves_the_task_out(toml):
    write_task("a-unfit", toml=toml)
    write_task("b-fit")
    assert list(play(sandbox_network=True).settings["left_out"]) == ["a-unfit"]


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ({"docker": "RUN false"}, "RUN false failed"),
        ({"docker": 'ENTRYPOINT ["false"]'}, "ENTRYPOINT ended with status 1"),
        ({"check": "absent-tool out"}, "absent-tool: command not found"),
        ({"check": "[ -f /opt/data ]", "more": {"environment/Dockerfile": "FROM a/b"}}, "in place of a/b"),
    ],
)
def test_a_task_that_turns_out_not_to_run_has_no_score(task, reason, caplog):
    write_task("a-unfit", **task)
    write_task("b-fit")
    run = play(doing("BASH touch /app/out"))
    assert outcomes(run) == {"solved": 1, "error": 1}
    assert "a-unfit is left out, since" in caplog.text
    assert reason in run.problems[0]


def test_a_huge_environment_leaves_only_its_task_out():
    write_task("a-unfit", docker="COPY big .", more={"environment/big": ""})
    os.truncate("tasks/a-unfit/environment/big", 257 << 20)
    write_task("b-fit")
    run = play()
    assert outcomes(run) == {"solved": 1}
    assert "over the limit of 256 MB" in run.settings["left_out"]["a-unfit"]


def test_a_missing_program_that_the_agent_should_have_made_is_its_failure():
    write_task(check="PATH=/app out", more={"solution/solve.sh": "echo true > out; chmod +x out"})
    assert outcomes(play(doing())) == {"failed": 1}


@pytest.mark.slow
def test_a_build_that_fails_leaves_its_task_out_and_copy_from_is_built():
    write_task("a-unfit", kind="podman", docker="RUN exit 3")
    stages = f"AS first\nRUN touch /made\nFROM {IMAGE}\nCOPY --from=first /made /app/made"
    more = {"environment/Dockerfile": f"FROM {IMAGE} {stages}"}
    write_task("b-fit", kind="podman", check="[ -f /app/made ]", more=more)
    run = play(kind="podman")
    assert outcomes(run) == {"solved": 1, "error": 1}
    assert "a-unfit is left out" in run.problems[0]


def test_podman_is_told_the_registry_of_a_short_name(monkeypatch, tmp_path):
    write_task(toml="[environment]\ndocker_image = 'user/image:1'")
    script("podman", '[ "$1" = ps ] || { echo "asked: $*"; exit 1; }')
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "pull --quiet docker.io/user/image:1" in play(kind="podman").problems[0]
