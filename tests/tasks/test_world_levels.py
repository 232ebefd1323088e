"""Levels of one's own, generated cooperative ones, and the solver on both."""

import re
from pathlib import Path

import pytest

import headway
from headway.tasks.world.cooperative import generate_cooperative
from headway.tasks.world.level_file import SPRITES, read_level
from headway.tasks.world.search import Verdict, shortest_win
from support import ROOT, column

HALL = Path(__file__).with_name("hall.toml")


def solve(level, **options):
    return headway.run("world", settings={"level": str(level)}, agent="solver", episodes=1, **options)


def test_the_solver_wins_a_level_too_large_to_search_by_turns():
    assert not shortest_win(read_level(str(HALL))).certain
    run = solve(HALL, guard="block")
    assert (run.success.mean, run.invalid.mean, run.refusals, run.settings["max_steps"]) == (
        1,
        0,
        0,
        3 * run.steps.mean,
    )
    headway.replay()
    assert headway.fork(episode=0, step=4, action="walk(pond)").success.mean == 1


def test_where_it_finds_no_win_it_says_so_at_once_and_does_not_wait(caplog):
    Path("mine.toml").write_text(HALL.read_text().replace('needs = "key"', 'needs = "crown"'))
    run = solve("mine.toml")
    assert (run.outcomes["failed"], run.steps.mean, "The solver gives up" in caplog.text) == (1, 0, True)


def test_scenery_that_is_there_many_times_is_one_thing_and_the_nearest_is_meant():
    with headway.Driver("world", settings={"level": str(HALL), "goal": "blue is beside tree"}) as game:
        game.reset()
        assert [game.step(action).text for action in ("walk(pond)", "walk(tree)")] == [
            "You are now beside pond.",
            "You are now beside tree. The goal is met.",
        ]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"rock"', '"rok"', "line 24: Unknown sprite 'rok'. Did you mean rock?"),
        ('garden = "red"', 'garden = "rde"', "line 18: Unknown object or character in a room 'rde'"),
        ('garden = "red"', 'key = "red"', "cannot be a name"),
        ("#R..k.#", "#R.kk.#", "Only scenery may be there many times"),
    ],
)
def test_a_slip_in_a_level(old, new, complaint):
    Path("mine.toml").write_text(HALL.read_text().replace(old, new))
    with pytest.raises(headway.HeadwayError, match=re.escape(complaint)):
        solve("mine.toml")


def test_the_viewer_has_each_sprite():
    drawn = (ROOT / "src/headway/viewer/static/sprites.js").read_text().replace("scenery:", "tree:")
    assert [name for name in SPRITES if f"  {name}: " not in drawn] == []


@pytest.mark.parametrize("characters", [2, 3, 4])
def test_the_solver_wins_generated_cooperative_levels_by_their_solutions(characters):
    run = headway.run(
        "world", settings={"level": "cooperative", "characters": characters}, agent="solver", episodes=3
    )
    assert (run.success.mean, run.invalid.mean, len(set(column(run, "actor")))) == (1, 0, characters)
    assert len({generate_cooperative(seed, characters).solution for seed in range(4)}) == 4


@pytest.mark.parametrize(("seed", "characters"), [*((seed, 2) for seed in range(8)), (0, 3), (1, 3)])
def test_no_generated_level_can_be_won_with_one_character_idle(seed, characters):
    level = generate_cooperative(seed, characters)
    assert {shortest_win(level, None, idle) for idle in level.actors} == {Verdict(None, certain=True)}
