"""The real engines. ALFWorld's takes minutes to compile, so its test runs only where it is installed."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

import headway
from headway.tools.engines import Engine
from support import column, command, need, saying

SLEEPER = """
import os, time
class Sleeper:
    def wait(self, name):
        while not os.path.exists(name):
            time.sleep(0.01)
"""


def passes_check(*words):
    ran = command("check", *words, "--episodes", 2, "--json")
    assert (ran.status, [line for line in ran.lines if line["passed"] is False]) == (0, [])


def test_textworld():
    need(find_spec("textworld"), "the extra textworld")
    run = headway.run("textworld", agent="solver", episodes=1, guard="block")
    assert column(run, "progress") == pytest.approx([1 / 3, 2 / 3, 1])
    refused = headway.run(
        "textworld", model=saying("save", "restart", "xyzzy", "look"), episodes=1, max_steps=4
    )
    assert (column(refused, "valid"), refused.progress.mean) == ([False, False, False, True], 0)
    headway.replay(run.id)


@pytest.mark.skipif(not find_spec("alfworld"), reason="It needs the extra alfworld.")
def test_alfworld():
    from alfworld.info import ALFRED_PDDL_PATH, ALFRED_TWL2_PATH

    game = {
        "pddl_domain": Path(ALFRED_PDDL_PATH).read_text(),
        "grammar": Path(ALFRED_TWL2_PATH).read_text().replace("UNKNOWN GOAL", "put a mug on the shelf"),
        "pddl_problem": (Path(__file__).parent / "data/kitchen.pddl").read_text(),
    }
    Path("game.tw-pddl").write_text(json.dumps(game))
    run = headway.run("alfworld", settings={"data": "."}, agent="solver", guard="block")
    assert column(run, "progress") == [0.25, 0.5, 0.75, 1]
    assert column(run, "action")[1] == "take mug 1 from diningtable 1"
    passes_check("alfworld", "--set", "data=.")


def test_textarena_with_two_players_and_an_invalid_move():
    need(find_spec("textarena"), "the extra textarena")
    moves = iter(["4", "[4]", "0", "3", "1", "5"])
    run = headway.run("textarena", agent=lambda _: next(moves), episodes=1)
    assert [actor[-1] for actor in column(run, "actor")] == list("011010")
    assert (column(run, "valid")[:3], run.success.mean) == ([True, False, True], 1)


def test_textarenas_episodes_do_not_share_their_random_numbers():
    need(find_spec("textarena"), "the extra textarena")
    settings = {"game": "2048-v0-ultra-easy"}

    def agent(observation, context):
        return context.random.choice(["up", "left", "down", "right"])

    run = headway.run("textarena", settings=settings, agent=agent, episodes=2, max_steps=15)
    assert (run.status, run.crashed, set(column(run, "episode"))) == ("finished", 0, {0, 1})
    headway.replay(agent=agent)


def test_a_blocking_engine_does_not_stall_other_episodes(monkeypatch):
    Path("sleeper.py").write_text(SLEEPER)
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))

    class Waits:
        def reset(self, seed, context):
            self.engine = Engine("sleeper:Sleeper")
            return ""

        def step(self, action, context):
            if context.episode:
                Path("other").touch()
            self.engine.call("wait", "other")
            self.engine.close()
            return headway.Feedback("", solved=True)

    assert headway.run(Waits, agent=lambda _: "go", episodes=2).success.mean == 1


def test_an_engine_that_was_killed_while_idle_is_replaced():
    engine = Engine("multiprocessing:current_process")
    assert engine.call("is_alive") is True
    process = engine._process
    engine.close()
    process.kill()
    process.wait()
    assert engine.call("is_alive") is True
    engine.close()
