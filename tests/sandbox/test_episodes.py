"""The sandbox as part of an episode: its tools, cases, scorers, resume, fork, guard and `exec:` agents."""

import asyncio
import json
import shutil
import signal
from pathlib import Path

import pytest

import headway
from headway.tasks.repair.task import projects
from support import ROOT, column, command, saying, start, wait_until
from support.sandboxes import KINDS, call, doing, flags_for, options_for, results_of
from support.wires import Answer


@pytest.fixture(autouse=True)
def _has_bwrap():
    options_for("bwrap")


@pytest.mark.parametrize("kind", [*KINDS, "none"])
def test_the_tools(kind):
    odd = "a b/$(x)'; -r.txt"
    assert results_of(
        kind,
        call("WRITE_FILE", path=odd, content="  één\r\ntwee\r\ntwee\r\n"),
        call("EDIT_FILE", path=odd, old="twee", new="drie"),
        call("EDIT_FILE", path=odd, old="vier", new="drie"),
        call("EDIT_FILE", path=odd, old="één\ntwee", new="één\ndrie"),
        call("READ_FILE", path=odd),
        call("READ_FILE", path=odd, first_line=3),
        "READ_FILE missing",
        "BASH echo out; echo err >&2; exit 3",
        "PYTHON import os\nprint(os.listdir())",
        call("BASH", command="echo \0"),
        "BASH cat",
    ) == [
        f"Wrote {odd}.",
        f"Error: {odd} has that text 2 times. Give more of the lines around it.",
        f"Error: {odd} does not have that text. Copy it exactly, with its indentation.",
        f"Edited {odd}.",
        "  één\r\ndrie\r\ntwee",
        "twee",
        "Error: missing: No such file or directory",
        "out\nerr\n(exit status 3)",
        "['a b']",
        "Error: A command cannot hold a NUL character.",
        "(no output)",
    ]


def test_a_long_output_keeps_its_end():
    (seen,) = results_of("bwrap", "PYTHON print('first', 'x' * 99999, 'last')")
    assert (seen[:5], seen[-4:]) == ("first", "last")
    assert "characters are left out" in seen


def _cases(*rows):
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return {"settings": {"data": "cases.jsonl"}}


def _project():
    Path("project/src").mkdir(parents=True)
    Path("project/src/a.txt").write_text("one")
    Path("check.sh").write_text('test "$(cat src/a.txt made)" = "$1"')
    row = {"question": "Go.", "files": "project", "setup": "printf two > made", "test_files": "check.sh"}
    return _cases(row | {"wanted": "three; two"}, row | {"wanted": "other"})


def listing(episode):
    return headway.Score(1, episode.sandbox.run("ls").output + episode.sandbox.read("src/a.txt"))


def _reasons(name):
    return [line["reasons"].get(name) for line in command("export", "--format=episodes").lines]


@pytest.mark.parametrize("kind", KINDS)
def test_a_case_brings_files_and_a_scorer_has_tests_that_the_agent_never_saw(kind):
    agent = doing("BASH ls; mkdir check.sh", "BASH printf 'three; ' > src/a.txt")
    scorers = {"success": "command:bash check.sh {wanted}"}
    run = headway.run("qa", **_project(), agent=agent, scorers=scorers, **options_for(kind))
    assert column(run, "observation")[0] == "RESPONSE made\nsrc"
    assert [line["success"] for line in command("export", "--format=episodes").lines] == [True, False]
    headway.score(run.id, scorers={"listing": listing})
    assert _reasons("listing") == ["check.sh\nmade\nsrc\nthree; "] * 2


@pytest.mark.parametrize(
    ("files", "said"),
    [("missing.txt", "no file or folder"), ("..", "outside"), ("link", "outside"), ({"../a": "x"}, "inside")],
)
def test_a_case_cannot_bring_files_from_elsewhere(files, said):
    Path("link").symlink_to(ROOT / "README.md")
    cases = _cases({"question": "Go.", "answer": "1", "files": files})
    with pytest.raises(headway.HeadwayError, match=f"line 1: .*{said}"):
        headway.run("qa", **cases, agent=doing(), sandbox="bwrap")


def test_without_a_sandbox_those_columns_are_the_users_own(caplog):
    run = headway.run("qa", **_cases({"question": "Go.", "answer": "done", "setup": "exit 1"}), agent=doing())
    assert run.outcomes["solved"] == 1
    assert "add --sandbox" in caplog.text


def test_a_setup_that_fails_is_an_error_and_no_failure_of_the_agent():
    cases = _cases({"question": "Go.", "answer": "done", "setup": "echo broken; exit 1"})
    run = headway.run("qa", **cases, agent=doing(), sandbox="bwrap")
    assert run.outcomes["error"] == 1
    assert "broken" in run.problems[0]


class OwnTask:
    needs_sandbox = True

    def reset(self, seed, context):
        context.sandbox.write({"n": "1"})
        return "Make it 2."

    def step(self, action, context):
        return headway.Feedback("", solved=context.sandbox.read("n") == "2", done=True)


def test_a_task_of_ones_own():
    assert headway.run(OwnTask, agent=doing("BASH printf 2 > n"), episodes=2).outcomes["solved"] == 2
    assert headway.run(OwnTask, agent=doing(), episodes=1).outcomes["failed"] == 1


def test_a_fork_runs_the_commands_again_and_says_when_a_result_differs(caplog):
    model = saying("BASH echo kept > a", "BASH date +%N", "BASH cat a", "done")
    options = {"settings": {"question": "Go."}, "sandbox": "bwrap"}
    first = headway.run("question", model=model, **options)
    forked = headway.fork(first.id, episode=0, step=3, action="BASH cat a a", model=saying(*["done"] * 4))
    assert column(forked, "observation")[:3] == [*column(first, "observation")[:2], "RESPONSE kept\nkept"]
    assert "step 2: when bash" in caplog.text
    assert "differed" in caplog.text


def test_with_a_network_no_command_is_run_again():
    results_of("bwrap", "BASH true", sandbox_network=True)
    with pytest.raises(headway.HeadwayError, match="had a network"):
        headway.replay(agent=doing())


def test_the_guard_lets_tests_run_again_after_an_edit_but_not_without():
    tests = "PYTHON import time; print(f'Ran 1 test in {time.time() % 1:.6f}s')"
    actions = [tests, tests, "BASH echo 1 > a", tests, tests, tests]
    options = {"settings": {"question": "Go."}, "sandbox": "bwrap", "guard": "block"}
    run = headway.run("question", agent=doing(*actions), **options)
    assert (run.outcomes["stuck"], column(run, "action")) == (1, actions[:5])


def _fixing(call):
    """Mends `gradebook` by one edit at a time."""
    fixes = next(one for one in projects() if one.name == "gradebook").fixes
    done = sum(message["role"] == "assistant" for message in call.body["messages"])
    actions = ["BASH echo note >> log", *(f"EDIT_FILE {json.dumps(fix)}" for fix in fixes), "done"]
    return f"THOUGHT: Next.\nACTION: {actions[done]}"


@pytest.mark.parametrize("kind", KINDS)
def test_a_repair_that_is_killed_resumes_to_the_same_files(kind, server):
    async def hanging(call):
        if len(server.calls) == 3:
            await asyncio.sleep(100)
        return _fixing(call)

    scorer = "--scorer=files=command:find . -type f | sort | xargs cksum"
    words = "run", "repair", "--set=project=gradebook", scorer, *server.flags(), *flags_for(kind)
    server.respond = hanging
    killed = start(*words)
    wait_until(lambda: len(server.calls) == 3)
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    resumed = command("resume")
    assert (resumed.status, len(server.calls), "differed" in resumed.err) == (0, 5, False)
    (files,) = _reasons("files")
    assert command(*words, "--json").json["outcomes"]["solved"] == 1
    assert _reasons("files") == [files]
    assert "./log" in files


PROBE = """
import os, socket, sys
try:
    socket.create_connection(("127.0.0.1", int(sys.argv[1])), 2)
    print("reached", end=" ")
except OSError:
    print("refused", end=" ")
instructions = open(os.environ["HEADWAY_INSTRUCTIONS"]).read()
print(os.getcwd(), "MADE_UP" in os.environ, "Answer" in instructions)
"""


@pytest.mark.parametrize("kind", KINDS)
def test_a_program_runs_inside_and_reaches_only_the_endpoint(kind, server, monkeypatch):
    monkeypatch.setenv("MADE_UP", "1")
    shutil.copy(ROOT / "tests/support/program.py", "my program.py")
    Path("probe.py").write_text(PROBE)
    server.script(Answer(calls=[("bash", {"command": "pwd"})]), "x" * 200_000)
    port = server.url.rpartition(":")[2].partition("/")[0]
    agent = f"exec:python3 probe.py {port}; python3 'my program.py' mcp"
    run = headway.run(
        "question", settings={"question": "Go."}, agent=agent, **server.options(), **options_for(kind)
    )
    assert column(run, "action")[-1] == "refused /work False True\n" + "x" * 200_000, run.problems
    assert column(run, "observation")[0] == "RESPONSE /work"
    headway.replay()
    assert len(server.calls) == 2
    assert "ran commands there itself" in command("score", "--scorer=a=command:true").err


def test_a_folder_of_files_brings_no_tests_answers_or_keys():
    for name in ("m.py", "check.py", ".env", ".gitignore"):
        Path(name).write_text("pass")
    Path("cases.jsonl").write_text(json.dumps({"question": "Go.", "files": ".", "test_files": "check.py"}))
    options = {"settings": {"data": "cases.jsonl"}, "agent": doing("BASH ls -A"), "sandbox": "bwrap"}
    run = headway.run("qa", scorers={"success": "command:python3 check.py"}, **options)
    assert (column(run, "observation")[0].split(), run.success.mean) == (
        ["RESPONSE", ".gitignore", "m.py"],
        1,
    )
    run = headway.run("qa", scorers={"success": "command:pytestt check.py"}, **options)
    assert (run.errors, "has no program pytestt" in run.problems[0]) == (1, True)


TIMED = """
import json, os, random, urllib.request
listing = f"drwxr-xr-x 2 agent agent 60 Dec  9 04:{random.randrange(10, 60)} .\\n"
listing += f"Ran 7 tests in {random.random():.6f}s"
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": listing}]}).encode()
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, body, headers))
"""


def test_a_program_inside_replays_though_its_commands_show_other_times(server):
    Path("timed.py").write_text(TIMED)
    options = {"settings": {"question": "Go."}, "sandbox": "bwrap", **server.options()}
    assert headway.run("question", agent="exec:python3 timed.py", **options).calls == 1
    headway.replay()
