import headway
from support import against_5918, column
from support.server import error, guess


def fitting(characters):
    def respond(call):
        too_long = len(call.conversation) > characters
        return error(400, code="context_length_exceeded") if too_long else guess(call)

    return respond


def test_old_steps_are_dropped_but_the_task_and_what_was_tried_stay(server):
    server.respond = fitting(2000)
    run = against_5918(**server.options(), max_steps=60)
    assert column(run, "valid") == [True] * 60
    last = server.calls[-1]
    assert "Find my secret number" in last.conversation
    assert all(action in last.conversation for action in column(run, "action")[:-1])
    assert last.body["messages"][-1]["content"] == column(run, "observation")[-2]
    assert [message["role"] for message in last.body["messages"]][:4] == [
        "system",
        "user",
        "assistant",
        "user",
    ]
    trims = [notes["trimmed"] for notes in column(run, "notes") if "trimmed" in notes]
    assert trims[0]["dropped"] >= trims[0]["kept"] > 0
    assert len(server.calls) == 60 + len(trims) < 80
    headway.replay()


def test_a_server_that_would_drop_silently_is_never_sent_too_much(server):
    run = against_5918(**server.options("ollama/m"), max_steps=120)
    assert max(len(call.conversation) for call in server.calls) < 4096 * 4
    assert any("trimmed" in notes for notes in column(run, "notes"))


def test_a_task_that_cannot_fit_is_an_error_that_a_larger_context_mends(server):
    server.respond = fitting(100)
    run = against_5918(**server.options(), max_steps=2)
    assert "do not fit" in run.problems[0]
    server.respond = guess
    assert headway.resume().status == "finished"
    headway.replay()
