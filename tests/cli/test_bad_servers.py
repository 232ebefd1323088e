import socket

import pytest
from aiohttp import web

from support import command
from support.server import error


def test_a_server_that_is_down_is_one_line():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        ran = command(
            "run", "mastermind", "--model", "openai/x", "--base-url", url, "--episodes", 3, "--json"
        )
    assert (ran.status, ran.json["errors"], ran.json["success"]["mean"], ran.err.count("\n")) == (
        1,
        3,
        None,
        1,
    )
    assert "Cannot reach" in ran.err


@pytest.mark.parametrize(
    ("respond", "said"),
    [
        (lambda call: web.Response(text="<html>Sign in</html>"), "a web page, not a model's reply"),
        (lambda call: web.json_response({"hello": 1}), "not a model's reply"),
        (lambda call: error(404, "No such model."), "Its nearest models: test-7b."),
    ],
)
def test_a_server_that_answers_nonsense_is_one_line(server, respond, said):
    server.respond = respond
    ran = command("run", "mastermind", *server.flags(), "--episodes", 3)
    assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1)
    assert said in ran.err
