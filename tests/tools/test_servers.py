import shlex
import socket
import subprocess
import sys

import pytest

import headway
from support import ROOT, command, responses_to, wait_until

SERVER = [sys.executable, str(ROOT / "tests/support/mcp_server.py")]
ADD = 'ADD {"a": 2, "b": 3}'


def test_a_stdio_server_is_listed_and_called_and_its_death_is_survived(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    messages = [ADD, 'ADD {"a": "x"}', "FAIL", "VARIABLES", "DIE", ADD]
    added, bad, failed, variables, died, again = responses_to([f"mcp:{shlex.join(SERVER)}"], *messages)
    assert (added, again, bad[:6], failed[:6]) == ("5", "5", "Error:", "Error:")
    assert ("PATH" in variables, "OPENAI_API_KEY" in variables) == (True, False)
    assert "stopped before it answered" in died
    monkeypatch.setitem(sys.modules, "mcp", None)
    headway.replay()


def test_an_http_server_is_listed_and_called_and_its_death_is_survived(server):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    server.script("CALC_ADD " + ADD[4:], "CALC_DIE", 'CALC_ADD {"a": 1, "b": 1}', "STOP over")
    with subprocess.Popen([*SERVER, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(listening)
            ran = command("ask", "Go.", "--tool", f"CALC=mcp:http://127.0.0.1:{port}/mcp", *server.flags())
        finally:
            process.kill()
    assert (ran.status, ran.out) == (0, "over\n")
    assert (
        'CALC_ADD {"a": <integer>, "b": <integer>}  Add two numbers.'
        in server.bodies[0]["messages"][0]["content"]
    )
    assert [row["valid"] for row in command("export").lines] == [True, False, False, True]
    assert "RESPONSE 5\n" in ran.err


@pytest.mark.parametrize(
    ("start", "hint"),
    [("no-such-program", "No such file"), (f"{sys.executable} -c 'import absent'", "absent")],
)
def test_a_server_that_does_not_start_is_one_line_before_any_call(server, start, hint):
    ran = command("ask", "Go.", "--tool", f"mcp:{start}", *server.flags())
    assert (ran.status, ran.err.count("\n"), server.calls) == (2, 1, [])
    assert hint in ran.err.partition("did not start")[2]
