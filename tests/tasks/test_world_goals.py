"""Goals as conditions and in words, and a person who takes part. The models are scripted."""

import asyncio
import os
import pty
import select
import subprocess
from types import SimpleNamespace

import pytest

import headway
from headway.runner.config import RunInputs
from headway.runner.create import new_runs
from headway.runner.scheduler import RunListener
from headway.tasks.world import choosing_goals
from headway.tasks.world.goals import as_conditions, conditions_in
from headway.tasks.world.level_file import read_level
from headway.tasks.world.steering import Steering, active_steering
from support import COMMAND, column, wait_until
from support.calling import call


@pytest.fixture
def confirming(monkeypatch):
    """A person at a terminal says yes to each reading."""

    async def yes(question):
        asked.append(question)
        return "y"

    asked, terminal = [], SimpleNamespace(isatty=lambda: True)
    monkeypatch.setattr(choosing_goals, "sys", SimpleNamespace(stdin=terminal, stderr=terminal))
    monkeypatch.setattr(choosing_goals, "hear", yes)
    return asked


def world(goal, agent="solver", level="split_items", **options):
    return headway.run(
        "world", settings={"level": level, "goal": goal}, agent=agent, **{"episodes": 1, **options}
    )


@pytest.mark.parametrize(
    ("goal", "last"),
    [
        ("Blue has key", "interact(key, blue)"),
        ("door is open, flag is not touched, red does not have key", "interact(key, door)"),
        ("either flag is touched or red has key", "interact(hand, key)"),
        ("blue is in east_room", "walk(flag)"),
        ("blue has told red hello", "say(red, hello)"),
        ("anyone is beside door", "walk(door)"),
    ],
)
def test_conditions_need_no_model(goal, last):
    run = world(goal)
    assert (run.success.mean, column(run, "action")[-1], run.calls) == (1, last, 0)


def test_having_told_a_doors_word_takes_that_word():
    said = iter(["say(blue, door)", "wait()", "say(blue, It is Marmalade.)"])
    assert (
        world("red has told blue door", lambda _: next(said), "split_knowledge", max_steps=5).steps.mean == 3
    )


def test_a_reading_that_nobody_confirmed_scores_nothing_and_passes_no_gate(caplog):
    actions = iter(["walk(key)", "wait()", "interact(hand, key)", "wait()", "wait()"])
    model = headway.ScriptedModel(["- get the key = hold: red has key"])
    run = world("get the key to blue", lambda _: next(actions), model=model)
    assert run.outcomes["unjudged"] == 1
    assert "--set goal='red has key'" in caplog.text
    gated = call("report", "--fail-under=0.5")
    assert gated.status == 1
    assert "that a person confirmed" in " ".join(gated.out.split())


def test_the_characters_get_the_words_and_a_run_reads_them_once(confirming):
    seen = []

    def agent(observation, context):
        seen.append(context.instructions)
        return "wait()"

    model = headway.ScriptedModel(["Sure:\n- blue has key\n- not door is open"])
    run = world("get the key to blue", agent, model=model, episodes=3, max_steps=1)
    assert (run.calls, 'The goal: "get the key to blue".' in seen[0], run.progress.mean) == (1, True, 0.5)
    assert "".join(confirming).count("taken to mean: blue has key, door is not open.") == 1
    assert all(name in model.requests[0].messages[-1].text for name in ("door", "flag", "hatch", "east_room"))
    headway.replay(agent=agent)


@pytest.mark.parametrize(
    "reply",
    [
        "- dance = other",
        "- door is open\n- red is dancing",
        "- red has sword",
        "",
        "- red is beside flag",
        "- not door is open",
    ],
)
def test_a_goal_that_cannot_be_expressed_is_played_unscored_and_never_swapped(caplog, reply):
    actions = iter(["walk(key)", "wait()", "interact(hand, key)", "wait()", "wait()"])
    run = world("dance!", lambda _: next(actions), model=headway.ScriptedModel([reply]))
    assert (run.outcomes["unjudged"], run.success.mean, run.steps.mean, run.status) == (
        1,
        None,
        5,
        "finished",
    )
    assert ("not scored" in caplog.text, "Still to do: dance!" in column(run, "notes")[0]["observed"]) == (
        True,
        True,
    )


@pytest.mark.parametrize(
    ("goal", "reply", "reading"),
    [
        ("unlock it", "- unlock it = open: door has been unlocked", "door is open"),
        ("someone get him east", "- him east = walk: blue is in east_room", "blue is in east_room"),
        ("red should thank blue", "- thank = talk: red has told blue thanks", "red has told blue thanks"),
        (
            "red or blue opens it, then tags it",
            "- red or blue opens it = open: door is open\n- tags it = touch: flag is touched",
            "door is open, flag is touched",
        ),
        (
            "ouvre ou touche",
            "- ouvre ou touche = open: either door is open or flag is touched",
            "either door is open or flag is touched",
        ),
        ("share the secret", "- share = talk: red has told blue password", "red has told blue door"),
        ("greet blue with hello", "- hello = talk: red has told blue hello", "red has told blue hello"),
        ("say anything", "- say = talk: blue has told red anything", "blue has told red"),
        ("tell a tale", "- tale = talk: red has told blue story", ""),
        (
            "open it or tag it",
            "- open it = open: door is open\n- tag it = touch: flag is touched",
            "either door is open or flag is touched",
        ),
        (
            "open it or tag it, and talk",
            "- open = door is open\n- tag = flag is touched\n- red has told blue",
            "",
        ),
    ],
)
def test_a_reply_is_held_against_the_goals_words(goal, reply, reading):
    assert ", ".join(map(str, conditions_in(reply, goal, read_level("split_knowledge")))) == reading


@pytest.mark.parametrize(
    ("goal", "calls", "success"),
    [
        ("What is the key for?", 0, None),
        ("take it four times", 0, None),
        ("Why not take it?", 1, 1),
        ("walk until you have it", 1, 1),
    ],
)
def test_a_question_or_a_count_is_not_read(goal, calls, success, confirming):
    actions = iter(["walk(key)", "wait()", "interact(hand, key)", "wait()", "wait()"])
    run = world(goal, lambda _: next(actions), model=headway.ScriptedModel(["- take = hold: red has key"]))
    assert (run.calls, run.success.mean) == (calls, success)


def test_an_item_that_is_then_sold_need_not_be_held_at_the_end():
    reply = "- take it = hold: red has shrub\n- sell it = trade: florist has traded"
    assert [*map(str, conditions_in(reply, "take it, sell it", read_level("shops")))] == [
        "florist has traded"
    ]


def test_a_walk_is_held_to_the_levels_names():
    model = headway.ScriptedModel(["- window = walk: red is beside hatch"])
    world("go to the window", model=model)
    fits = model.requests[0].options.form.fits
    assert fits("- window = walk: red is beside hatch")
    assert not fits("- window = walk: red is beside window")


@pytest.mark.parametrize("goal", ["everyone is in east_room", "red has fun", "red has told blue everything"])
def test_words_that_only_look_like_a_condition_go_to_the_model(goal):
    assert as_conditions(goal, read_level("split_items")) is None


@pytest.mark.parametrize("goal", ["red has kye", "either red has kye or blue has key"])
def test_a_slip_of_the_pen_is_refused(goal):
    with pytest.raises(headway.HeadwayError, match="Did you mean key"):
        world(goal)


def test_the_report_says_that_a_person_took_part():
    steered({1: ["goal red has key"]})
    assert "a person took part" in " ".join(call("report").out.split())


def test_a_rubric_can_judge_it():
    verdict = '{"analysis": "They did.", "conclusion": true}'
    model = headway.ScriptedModel(["- red is dancing", verdict])
    run = world("dance!", lambda _: "wait()", model=model, scorers={"success": "rubric:They dance."})
    assert (run.success.mean, run.settings["model_judged"]) == (1, True)


def test_a_large_levels_names_are_all_offered_in_steps(confirming):
    def reply(request):
        return "- flag is touched" if len(request.messages) > 1 else "flag"

    model = headway.ScriptedModel(reply)
    settings = {"level": "generated", "objects": 70, "goal": "capture the banner"}
    run = headway.run(
        "world", settings=settings, agent=lambda _: "wait()", model=model, episodes=1, max_steps=1
    )
    offered = "".join(request.messages[0].text for request in model.requests[:2])
    assert all(name in offered for name in column(run, "notes")[0]["level"]["things"])
    assert (run.calls, column(run, "notes")[0]["level"]["goal"]) == (3, ["flag is touched"])


def test_without_hints_no_fact_spells_out_an_action():
    for level in ("shops", "split_knowledge", "plate_and_gate", "relay"):
        run = headway.run("world", settings={"level": level, "hints": False}, agent="solver", episodes=1)
        assert not any("(" in notes["observed"] for notes in column(run, "notes"))


def steered(script, agent="solver", model=None, **options):
    """The person types the lines of `script[n]` after n steps, and answers each question with its `"?"`."""

    class Typing(RunListener):
        def step(self, episode, step, tally):
            for line in script.get(step.number, ()):
                steering.hear(line)

    def show(text):
        told.append(text)
        for cue in ("?", "your turn"):
            if cue in text and script.get(cue):
                asyncio.get_running_loop().call_soon(steering.hear, script[cue].pop(0))

    listener, told = Typing(), []
    steering = Steering(show, has_model=model is not None)
    batch = new_runs(
        None, RunInputs("world", {"level": "split_items"}), [agent], [model], {"episodes": 1, **options}
    )
    token = active_steering.set(steering)
    try:
        return batch.run(listener)[0], "\n".join(told)
    finally:
        active_steering.reset(token)


def test_a_person_speaks_takes_over_and_gives_a_goal_and_it_replays_and_forks():
    script = {
        1: [
            "say blue Hello there",
            "take red",
            "say nobody x",
            "sing",
            "goal dance",
            "goal red is beside flag",
        ],
        "your turn": ["walk(hatch)", "release"],
        6: ["goal red has told blue, anyone has key"],
    }
    run, told = steered(script)
    rows = list(run.rows())
    assert 'The player said to you: "Hello there"' in rows[1]["notes"]["observed"]
    assert (rows[2]["action"], rows[2]["notes"]["imposed"], "imposed" in rows[4]["notes"]) == (
        "walk(hatch)",
        True,
        False,
    )
    assert (run.success.mean, rows[6]["notes"]["person"][0]) == (
        1,
        "gave a new goal: red has told blue, anyone has key",
    )
    assert all(
        part in told for part in ("Name one of", "not understood", "no model to read", "cannot be won")
    )
    headway.replay()
    assert column(headway.fork(run.id, episode=0, step=8), "action") == column(run, "action")
    assert column(headway.fork(run.id, episode=0, step=5), "action")[-1] == "interact(hand, flag)"


@pytest.mark.parametrize(("answer", "outcome"), [("yes", "solved"), ("no", "unjudged")])
def test_a_reading_that_the_person_rejects_is_not_scored(answer, outcome):
    def reply(request):
        asked = request.messages[-1].text
        if asked.endswith("Goal: blue, go to the door"):
            return "- blue is beside door"
        return (
            "walk(door)"
            if "You are blue" in request.messages[0].text and "go to the door" in asked
            else "wait()"
        )

    run, _ = steered(
        {1: ["goal blue, go to the door"], "?": [answer]}, "planner", headway.ScriptedModel(reply)
    )
    assert (run.outcomes[outcome], column(run, "action")[1]) == (1, "walk(door)")
    headway.replay()


def test_at_a_terminal_a_person_confirms_the_reading_pauses_and_steps(server):
    server.respond = lambda call: "- blue has key"
    ours, theirs = pty.openpty()
    words = (
        "run",
        "world",
        "--set=level=split_items",
        "--set=goal=key to blue",
        "--agent=solver",
        "--episodes=1",
    )
    run = subprocess.Popen(
        [*COMMAND, *words, *server.flags(), "--watch"], stdin=theirs, stdout=theirs, stderr=theirs
    )
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        screen.extend(os.read(ours, 65536) if select.select([ours], [], [], 0.05)[0] else b"")
        return text in screen

    wait_until(lambda: shows(b"blue has key. Is that right?"))
    os.write(ours, b"pause\ny\nstep\n")
    wait_until(lambda: shows(b"walk(key)"))
    assert not any(shows(b"interact(hand, key)") for _ in range(20))
    os.write(ours, b"go\n")
    wait_until(lambda: shows(b"solved after") or run.poll() is not None)
    wait_until(lambda: shows(b"\0") or run.poll() is not None)
    assert (run.returncode, headway.load().success.mean) == (0, 1)
    os.close(ours), os.close(theirs)
