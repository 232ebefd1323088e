import pytest

from support import command

NASTY = "a\ud83d b\0 c\x1b[2J\x1b]0;title\x07 d\x9b31m e\u2028 f\r g[/red] \U0001f600"
KEPT = NASTY.replace("\ud83d", "\ufffd")


@pytest.mark.parametrize("model", ["openai/m", "openai-responses/m", "anthropic/m"])
@pytest.mark.parametrize("streamed", [[], ["--stream"]])
def test_a_nasty_reply_is_stored_sent_back_printed_and_exported_without_harm(server, model, streamed):
    server.respond = lambda call: f"THOUGHT: {NASTY}\nACTION: {NASTY}"
    ran = command(
        "run",
        "mastermind",
        *server.flags(model),
        *streamed,
        "--episodes",
        1,
        "--max-steps",
        2,
        "--guard",
        "warn",
        "-v",
    )
    exported = command("export")
    assert ran.status == 0
    assert r"c\x1b[2J" in ran.err
    assert not set(ran.out + ran.err + exported.out) & set("\0\x1b\x07\x9b")
    assert [(row["thought"], row["action"]) for row in exported.lines] == [(KEPT, KEPT)] * 2
    assert r"a\ufffd b\u0000 c\u001b[2J" in server.calls[1].conversation
    assert command("replay").status == 0
