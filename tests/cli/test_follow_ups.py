"""`headway ask` over several turns."""

import os
import pty
import shlex
from pathlib import Path

from support import command, start
from support.calling import call


def test_continue_keeps_the_agent_and_gives_it_the_talk_so_far(server):
    assert "does not exist" in call("ask", "-c", "And?").err
    Path("persona.txt").write_text("Be terse.")
    server.script("CALCULATOR 2+2", "STOP 4", "STOP 8", "STOP 16")
    call("ask", "Two and two?", "--persona=persona.txt", "--tool=calculator", *server.flags())
    call("run", "mastermind", "--agent=solver", "--episodes=1")
    assert [call("ask", "--continue", question).out for question in ("Doubled?", "Again?")] == ["8\n", "16\n"]
    system, asked = (message["content"] for message in server.bodies[-1]["messages"])
    assert (system[:9], "CALCULATOR" in system) == ("Be terse.", True)
    assert asked == "Two and two?\nCALCULATOR 2+2\nRESPONSE 4\nSTOP 4\n\nDoubled?\nSTOP 8\n\nAgain?"
    assert (call("replay").status, call("ask", "-c", "So?", "--tool=calculator").status) == (0, 2)


def test_with_no_question_a_terminal_takes_one_after_another(server):
    assert "Give a QUESTION" in command("ask").err
    server.script("STOP Oslo", "STOP Cold")
    ours, theirs = pty.openpty()
    talk = start("ask", *server.flags(), stdin=theirs)
    os.write(ours, b"Norway's capital?\nHow is it?\n\n")
    assert (talk.communicate(timeout=60)[0], talk.returncode) == ("Oslo\nCold\n", 0)
    assert server.bodies[1]["messages"][1]["content"] == "Norway's capital?\nSTOP Oslo\n\nHow is it?"
    os.close(ours), os.close(theirs)


def test_a_script_with_no_run_bit_is_refused_with_the_command_that_fixes_it(server):
    Path("my look.sh").write_text("#!/bin/sh\necho hi\n")
    refusal = call("ask", "Go.", "--tool=LOOK=my look.sh", *server.flags()).err
    assert shlex.split(refusal.partition("Run: ")[2]) == ["chmod", "+x", str(Path("my look.sh").resolve())]
