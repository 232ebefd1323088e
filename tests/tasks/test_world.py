import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import headway
from headway.core.context import Context, Scope
from headway.core.control import Control
from headway.core.forms import read_form
from headway.core.journal import Journal
from headway.tasks.world import large_search, search
from headway.tasks.world.facts import true_facts
from headway.tasks.world.generator import generate
from headway.tasks.world.level_file import SHIPPED, read_level, shipped_levels
from headway.tasks.world.search import Verdict, shortest_win
from headway.tasks.world.task import World
from support import column, command, comparable
from support.calling import call

SHORTEST = {
    "touch_goal": 2,
    "pickup_and_open": 6,
    "shops": 10,
    "plate_and_gate": 8,
    "split_knowledge": 8,
    "split_items": 14,
    "relay": 24,
}
ON_THE_GROUND = "key lies on the ground, so pick it up first."
COOPERATIVE = ["plate_and_gate", "split_knowledge", "split_items", "relay"]


def play(level, *actions):
    """The answer to each action, and what the character whose turn it then is would see."""
    with headway.Driver("world", settings={"level": level}, max_steps=99) as game:
        game.reset()
        return [game.step(action).text for action in actions], game.observation.text


@pytest.mark.parametrize("level", shipped_levels())
def test_the_solver_wins_each_level_in_its_shortest_length_and_is_never_refused(level):
    run = headway.run("world", settings={"level": level}, agent="solver", guard="block", episodes=1)
    assert (run.success.mean, run.steps.mean, run.refusals, run.invalid.mean) == (1, SHORTEST[level], 0, 0)
    assert run.settings["max_steps"] == 3 * SHORTEST[level]
    assert column(run, "progress")[0] == 0
    headway.replay()


@pytest.mark.parametrize("name", COOPERATIVE)
def test_no_cooperative_level_can_be_won_with_one_agent_idle(name):
    level = read_level(name)
    assert len(level.actors) >= 2
    assert {shortest_win(level, None, idle) for idle in level.actors} == {Verdict(None, certain=True)}


def test_every_answer_names_its_cause():
    told = {
        "walk(flag)": "You cannot reach flag: door is in the way.",
        "interact(hand, key)": "You are too far from key. Walk to key first.",
        "interact(key, door)": "You do not carry key. " + ON_THE_GROUND,
        "walk(kye)": 'Nothing here is called "kye". Did you mean key?',
        "say(door, hello)": "door cannot hear. Only characters can.",
        "walk(door)": "You are now beside door.",
        "interact(door)": "door needs key, and you used no item. " + ON_THE_GROUND,
        "Walk(the Key)": "You are now beside key.",
        "interact(none, key)": "You pick up key.",
        "interact(key, key)": "You already carry key.",
        "walk( door )": "You are now beside door.",
        "interact(key,door)": "You open door.",
        "interact(key, door).": "door is already open.",
    }
    answers, seen = play("pickup_and_open", *told)
    assert answers == list(told.values())
    assert "flag is not touched yet." in seen
    assert "door is closed" not in seen
    assert "opens it" not in seen


def test_a_plate_does_not_hold_its_gate_for_the_one_who_leaves_it():
    answers, _ = play("plate_and_gate", "walk(plate)", "wait()", "walk(crown)", "walk(crown)")
    assert answers[2:] == ["You cannot reach crown: gate is in the way.", "You are now beside crown."]


def test_a_character_learns_what_another_knows_only_by_being_told():
    answers, blue_sees = play(
        "split_knowledge", "wait()", "walk(door)", "say(blue, Hello.)", "interact(door)", "wait()"
    )
    assert "have not been told" in answers[3]
    assert "marmalade" not in blue_sees
    assert "marmalade" in play("split_knowledge")[1]
    answers, _ = play(
        "split_knowledge", "wait()", "walk(door)", "say(blue, Try Marmalade!)", "interact(door)"
    )
    assert answers[3] == "You open door."


@settings(max_examples=40)
@given(st.sampled_from(shipped_levels()), st.integers(0, 2**32), st.lists(st.booleans(), max_size=40))
def test_after_any_actions_memory_holds_exactly_the_true_facts(name, seed, by_solver):
    async def main():
        world, context, random = (
            World(name),
            Context(Scope(0, 0, Journal(None, Control()), None), ""),
            Random(seed),
        )
        await world.reset(0, context)
        solver, level = world.solver(), world.level
        for turn, well in enumerate(by_solver):
            actor = level.actors[turn % len(level.actors)]
            await world.observe(actor, context)
            action = (
                await solver.act(None) if well else read_form(await world.action_form(actor)).sample(random)
            )
            if (await world.step(action, actor, context)).solved:
                break
        held = await world._recall.held()
        await world.close()
        return level, world.state, world._speeches, held

    level, state, speeches, held = asyncio.run(main())
    assert held == true_facts(level, state, speeches)
    # Read back from the sentences themselves, so that they cannot be wrong together.
    sentences = list(held["*"].values())
    for thing in level.things.values():
        if thing.kind == "door":
            assert (f"{thing.name} is open." in sentences) == (thing.name in state.done)
        if thing.kind == "item":
            carriers = [actor for actor in level.actors if f"{actor} carries {thing.name}." in sentences]
            assert carriers == [actor for actor in level.actors if thing.name in level.carried(state, actor)]
            assert len(carriers) + sum(one.startswith(f"{thing.name} ") for one in sentences) == 1


@pytest.mark.parametrize("objects", [20, 137, 1000])
def test_generated_levels_have_their_size_and_carry_their_solution(objects):
    assert {len(generate(seed, objects).things) for seed in range(20)} == {objects}
    assert generate(3, objects).things == generate(3, objects).things != generate(4, objects).things
    run = headway.run(
        "world", settings={"level": "generated", "objects": objects}, agent="solver", episodes=3
    )
    assert (run.success.mean, run.invalid.mean) == (1, 0)
    assert max(len(notes["observed"]) for notes in column(run, "notes")) < 2500


def test_the_store_makes_no_difference_and_is_left_empty():
    def export(**more):
        return comparable(
            headway.run("world", settings={"level": "relay", **more}, agent="random", episodes=3, max_steps=9)
        )

    assert export(memory="facts.db") == export()
    with closing(sqlite3.connect("facts.db")) as db:
        assert db.execute("SELECT count(*) FROM headway_memory").fetchone() == (0,)


def test_a_fork_goes_on_from_another_action():
    headway.run("world", settings={"level": "split_items"}, agent="solver", episodes=1)
    before = column(headway.load(), "action")
    fork = headway.fork(episode=0, step=3, action="walk(hatch)")
    assert before[2] != "walk(hatch)"
    assert (column(fork, "action")[:3], fork.success.mean) == ([*before[:2], "walk(hatch)"], 1)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("#R....#", "#R..z.#", "line 4: The map has 'z'"),
        ("#..k..#", "#.....#", "line 14: The mark 'k' of key"),
        ('needs = "key"', 'needs = "kee"', "line 15: Unknown item 'kee'. Did you mean key?"),
        ('kind = "goal"', 'kind = "gaol"', "line 16: Unknown kind of flag 'gaol'"),
        ('kind = "goal"', 'kind = "goal", gives = "key"', "line 16: A thing of the kind goal has no `gives`"),
        ('kind = "goal"', 'kind = "goal", colour = "red"', "line 16: Unknown key 'colour'"),
        ('"door is open"', '"door is ajar"', "line 1: 'door is ajar' is not a condition"),
        ('{ mark = "R" }', '{ mark = "R", carries = ["key"] }', "line 14: key must start in one place"),
        ("#R....#...#\n#.....D..F#\n#..k..#...#", "#R....#..k#\n#.....D..F#\n#.....#...#", "cannot be won"),
    ],
)
def test_a_broken_level_names_the_line_and_the_cause_before_any_call(server, old, new, complaint):
    Path("mine.toml").write_text((SHIPPED / "pickup_and_open.toml").read_text().replace(old, new))
    with pytest.raises(headway.HeadwayError) as raised:
        headway.run("world", settings={"level": "mine.toml"}, **server.options())
    assert complaint in str(raised.value)
    assert server.calls == []


def test_a_level_too_large_to_search_says_so(monkeypatch, caplog):
    monkeypatch.setattr(search, "MOST_ACTIONS_TRIED", 10)
    monkeypatch.setattr(large_search, "MOST_MOVES_TRIED", 10)
    Path("mine.toml").write_bytes(
        (SHIPPED / "relay.toml").read_text().replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert (
        headway.run("world", settings={"level": "mine.toml"}, agent="random", max_steps=2).status
        == "finished"
    )
    assert "too large to be sure" in caplog.text


def test_from_the_command():
    assert (
        call("run", "world", "--set", "level=shops", "--agent", "solver", "--json").json["success"]["mean"]
        == 1
    )
    assert "Did you mean shops?" in call("run", "world", "--set", "level=shop", "--agent", "solver").err
    assert "leave the password out" in call("run", "world", "--set", "memory=postgresql://a:b@c/d").err


def test_each_character_can_have_its_own_agent_and_model(server):
    server.respond = lambda call: "ACTION: wait()"
    flags = [
        "--model",
        "red=openai/a",
        "--model",
        "blue=openai/b",
        "--agent",
        "green=random",
        "--base-url",
        server.url,
    ]
    ran = command("run", "world", "--set", "level=relay", *flags, "--episodes", 1, "--max-steps", 6, "--json")
    assert ran.json["agent"] == {"red": "react", "blue": "react", "green": "random"}
    assert [(body["model"], body["messages"][1]["content"][:12]) for body in server.bodies] == [
        ("a", "You are red,"),
        ("b", "You are blue"),
    ] * 2
    assert command("replay").status == 0
    assert (
        "Did you mean red?"
        in command(
            "run", "world", "--model", "rde=openai/a", "--model", "openai/a", "--base-url", server.url
        ).err
    )


def test_a_person_can_play_one_character():
    cast = ["--agent", "red=human", "--agent", "blue=solver"]
    typed = "say(blue, marmalade)\n" + "wait()\n" * 3
    ran = command(
        "run", "world", "--set", "level=split_knowledge", *cast, "--episodes", 1, "--json", stdin=typed
    )
    assert (ran.json["success"]["mean"], "R red" in ran.err) == (1, True)


def test_watching_shows_the_map_and_what_is_said():
    ran = call(
        "run", "world", "--set", "level=split_knowledge", "--agent", "solver", "--episodes", 1, "--watch"
    )
    assert all(
        part in ran.err for part in ("██", "' door", "say(blue, The word is marmalade.)", "solved after 8")
    )


def test_a_goal_that_cannot_be_won_is_refused():
    with pytest.raises(headway.HeadwayError, match="cannot be won"):
        headway.run("world", settings={"level": "split_items", "goal": "red is beside flag"}, agent="solver")


def test_no_amount_of_speech_pushes_the_facts_out():
    chatter = [one for number in range(40) for one in ("wait()", f"say(red, red and blue {number})")]
    _, before = play("split_items", "wait()", "wait()")
    _, after = play("split_items", "wait()", "say(red, the key is mine)", *chatter)
    assert set(before.splitlines()[1:]) <= set(after.splitlines())
    assert ("the key is mine" in after, "blue 39" in after, after.count("said to you") <= 16) == (True,) * 3


def test_a_levels_own_sentences_are_shown_though_they_name_nothing():
    level = 'rules = ["Mind the step."]\n' + (SHIPPED / "pickup_and_open.toml").read_text()
    Path("own.toml").write_text(level)
    assert "Mind the step." in play("own.toml", "wait()")[1]


@pytest.mark.parametrize(
    ("setting", "hint"), [({"memory": "postgres"}, "postgres://"), ({"goal": "green has key."}, "green")]
)
def test_a_slip_in_a_setting_is_refused(setting, hint):
    with pytest.raises(headway.HeadwayError, match=hint):
        headway.run("world", settings=setting, agent="solver")
