import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from support import COMMAND, PARTS, command

STEP_FIELDS = {
    "run",
    "episode",
    "step",
    "actor",
    "parent",
    "thought",
    "action",
    "observation",
    "valid",
    "progress",
    "repetition",
    "done",
}


def test_json_has_one_line_a_run_and_report_gives_it_again(server):
    ran = command(
        "run", "mastermind", *server.flags("openai/a"), "--model", "openai/b",
        "--agent", "react", "--agent", "solver",
        "--episodes", 3, "--max-steps", 8, "--json",
    )  # fmt: skip
    assert ran.status == 0
    assert [(line["agent"], line["model"]) for line in ran.lines] == [
        ("react", "openai/a"),
        ("react", "openai/b"),
        ("solver", None),
    ]
    first, _, solver = ran.lines
    assert (first["episodes"], first["errors"], first["cost"], first["tokens"]["output"]) == (
        3,
        0,
        None,
        3 * 8 * 20,
    )
    assert (solver["outcomes"]["solved"], solver["cost"]) == (3, 0)
    for measure in ("success", "progress", "repetition", "invalid", "steps"):
        assert solver[measure]["low"] <= solver[measure]["mean"] <= solver[measure]["high"]
    assert command("report", "--json").json.items() > solver.items()
    assert command("report", first["run"], "--json").json.items() > first.items()
    assert command("runs", "--json").lines == ran.lines


def test_export_is_in_order():
    command("run", "mastermind", "--agent", "random", "--episodes", 3, "--max-steps", 2)
    rows = command("export", "--format", "jsonl").lines
    assert [(row["episode"], row["step"], row["done"]) for row in rows] == [
        (e, s, s == 2) for e in range(3) for s in (1, 2)
    ]
    assert set(rows[0]) >= STEP_FIELDS


def test_the_table_sets_runs_side_by_side():
    out = command(
        "run", "mastermind", "--agent", "solver", "--agent", "random", "--episodes", 5, "--max-steps", 9
    ).out
    assert re.search(r"solver +random", out)
    assert re.search(r"success +100% \(57-100\) +0% \(0-43\)", out)
    assert "█" in out
    assert re.search(r"1 .*mastermind +solver +5/5 +100% finished", command("runs").out)


def test_settings_reach_the_model_and_are_stored(server):
    Path("prompt.txt").write_bytes("Be brief.\r\nBe bold.\r\n".encode("utf-8-sig"))
    flags = [
        "--system-prompt",
        "prompt.txt",
        "--temperature",
        0,
        "--top-p",
        0.9,
        "--max-tokens",
        50,
        "--extra",
        "top_k=5",
    ]
    ran = command(
        "run",
        "mastermind",
        "--set",
        "secret=0123",
        *server.flags(),
        *flags,
        "--episodes",
        1,
        "--max-steps",
        1,
        "--json",
    )
    (body,) = server.bodies
    assert body["messages"][0] == {"role": "system", "content": "Be brief.\nBe bold."}
    assert (body["temperature"], body["top_p"], body["max_tokens"], body["top_k"]) == (0, 0.9, 50, 5)
    stored = ran.json["settings"]
    assert (stored["task_settings"]["secret"], stored["model_settings"]["temperature"]) == ("0123", 0)


def test_the_environment_sets_the_defaults(server, monkeypatch):
    monkeypatch.setenv("HEADWAY_DB", "elsewhere/my.db")
    monkeypatch.setenv("HEADWAY_MODEL", "openai/from-env")
    command("run", "mastermind", "--base-url", server.url, "--episodes", 1, "--max-steps", 1)
    assert command("report", "--db", "elsewhere/my.db", "--json").json["model"] == "openai/from-env"


def test_a_person_can_play():
    ran = command("play", "mastermind", "--set", "secret=5918", stdin="1234\n\n12\n5918\n")
    assert ran.status == 0
    assert "Find my secret number" in ran.err
    assert "You Won!" in ran.err
    assert [(row["action"], row["valid"]) for row in command("export").lines] == [
        ("1234", True),
        ("12", False),
        ("5918", True),
    ]


def test_a_game_that_was_left_goes_on_where_it_stopped():
    assert command("play", "mastermind", "--set", "secret=5918", stdin="1234\n").status == 1
    ran = command("resume", "--json", stdin="5918\n")
    assert "1> 1234\nGuess 1234" in ran.err
    assert (ran.status, ran.json["steps"]["mean"], ran.json["success"]["mean"]) == (0, 2, 1)


def test_list_names_everything():
    names = {(line["kind"], line["name"]) for line in command("list", "--json").lines}
    assert names >= {
        ("task", "mastermind"),
        ("agent", "react"),
        ("agent", "solver"),
        ("provider", "local"),
        ("provider", "openai"),
    }
    assert "digits, secret" in command("list", "tasks").out


def test_what_a_users_code_prints_stays_out_of_the_json():
    Path("loud.py").write_text(
        "print('loading')\ndef agent(observation):\n    print('thinking')\n    return 'win'\n"
    )
    ran = command("run", f"{PARTS}:Echo", "--agent", "loud.py:agent", "--episodes", 1, "--json")
    assert ran.json["success"]["mean"] == 1
    assert ran.err == "loading\nthinking\n"


def test_a_traceback_is_printed_only_when_asked_for():
    Path("bad.py").write_text("def agent(observation):\n    return {}['x']\n")
    ran = command("run", "mastermind", "--agent", "bad.py:agent")
    assert (ran.status, ran.err.count("\n")) == (0, 2)
    assert "10 episodes failed, as the agent raised KeyError: 'x' (at bad.py:2)" in ran.err
    assert "Traceback" in command("resume", "--traceback").err


def test_a_terminal_gets_a_live_bar_and_colour(server):
    server.latency = 0.15
    server.respond = lambda call: "THOUGHT: [bold]not markup[/bold]\nACTION: 5900"
    words = [
        "run",
        "mastermind",
        "--set",
        "secret=5918",
        *server.flags(),
        "--episodes",
        "1",
        "--max-steps",
        "3",
        "-v",
    ]
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "NO_COLOR": ""}
    with subprocess.Popen([*COMMAND, *words], stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    for expected in ("0/1", "\x1b[36m5900", "[bold]not markup[/bold]", "progress 50% · repetition 100%"):
        assert expected in shown.decode()


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("run mastermnd", "Did you mean mastermind?"),
        ("run mastermind --agent solvr", "Did you mean solver?"),
        ("run mastermind --model opnai/gpt-5", "Did you mean openai"),
        ("run mastermind --model gpt-5", "such as openai/gpt-5"),
        ("run mastermind --model local/SmolLM2-135M", "work: local/HuggingFaceTB/SmolLM2-135M-Instruct"),
        ("run mastermind --model local/missing.gguf", "no file"),
        ("run mastermind --set digts=5", "Did you mean digits?"),
        ("run mastermind --set digits", "KEY=VALUE"),
        ("run mastermind --model openai/gpt-5", "Set OPENAI_API_KEY"),
        ("run mastermind --model openai/x --base-url localhost:8000", "http://"),
        ("run mastermind --agent random --episodes 0", "--episodes must be"),
        ("run mastermind --agent random --theta nan", "--theta must be"),
        ("run mastermind --agent random --guard blok", "Did you mean block?"),
        ("run mastermind --episods 3", "The nearest is --episodes"),
        ("run mastermind --system-prompt nowhere.txt", "nowhere.txt"),
        ("run nowhere.py:Task", "no file"),
        (f"run {PARTS}:Eco --agent random", "Did you mean Echo?"),
        (f"run {PARTS}:Echo --agent solver", "needs a task with `solver`"),
        (f"run mastermind --agent {PARTS}:Echo", "not an agent"),
        ("run mastermind --model=", "name is empty"),
        ("run mastermind --agent solver --model opnai/x", "no agent here asks one"),
        ("run mastermind --model HuggingFaceTB/SmolLM2-135M-Instruct", "or local/HuggingFaceTB/"),
        (f"run {PARTS} --agent random", "It has: Echo, Relay"),
        ("report", "no runs"),
        ("rnu", "Did you mean run"),
    ],
)
def test_wrong_use_is_one_line_and_stores_nothing(words, hint):
    ran = command(*words.split())
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert hint in ran.err
    assert not Path(".headway").exists()


def test_runs_under_different_conditions_stand_side_by_side():
    for guard in ("off", "block"):
        command("run", "mastermind", "--agent", "random", "--max-steps", 2, "--guard", guard)
    assert re.search(r"guard +guard off +guard block", command("report", 1, 2).out)
