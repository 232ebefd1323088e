import asyncio
import sqlite3
import sys
import threading

import pytest

import headway
from headway import Feedback
from support import against_5918, column, comparable
from support.parts import Echo, Relay


class AsyncEcho:
    async def reset(self, seed):
        return "Go."

    async def step(self, action):
        return Feedback(action, solved=action == "win")


class PlainAgent:
    def act(self, observation, context):
        return context.ask(observation.text).text


class AsyncAgent:
    async def act(self, observation, context):
        return headway.Decision((await context.ask_async(observation.text)).text, thought="I asked.")


@pytest.mark.parametrize("task", [Echo, AsyncEcho, AsyncEcho(), lambda: Echo()])
@pytest.mark.parametrize("agent", [PlainAgent, AsyncAgent, PlainAgent(), lambda: AsyncAgent()])
def test_plain_and_async_parts_mix(task, agent):
    run = headway.run(task, agent=agent, model=headway.ScriptedModel(["no", "win"]), episodes=2)
    assert column(run, "action") == ["no", "win"] * 2
    assert column(run, "progress") == [0, 1] * 2


def test_the_plain_way_in_works_inside_a_running_loop_as_in_a_notebook():
    async def cell():
        return headway.run(Echo, agent=lambda _: "win"), await headway.run_async(Echo, agent=lambda _: "lose")

    won, lost = asyncio.run(cell())
    assert (won.outcomes["solved"], lost.outcomes["failed"]) == (10, 10)


def test_blocking_agents_do_not_stall_each_other():
    meeting = threading.Barrier(4, timeout=20)

    def agent(observation):
        meeting.wait()
        return "win"

    assert headway.run(Echo, agent=agent, episodes=4, concurrency=4).success.mean == 1


def test_an_episodes_plain_code_stays_on_one_thread_and_is_closed():
    closed = []

    class Database:
        def __init__(self):
            self.db = sqlite3.connect(":memory:")

        def reset(self, seed):
            return "Query."

        def step(self, action, context):
            rows = context.record("query", lambda: self.db.execute(action).fetchall())
            return Feedback(str(rows), solved=True)

        def close(self):
            self.db.close()
            closed.append(self)

    assert (
        column(headway.run(Database, agent=lambda _: "SELECT 1", episodes=3), "observation") == ["[[1]]"] * 3
    )
    assert len(closed) == 4  # One more was made to check the settings.


def test_actors_take_turns_and_are_measured_apart():
    seen = []

    def blue(observation, context):
        seen.append((context.actor, context.instructions, observation.text))
        return "wait"

    run = headway.run(Relay, agent={"red": lambda _: "add", "blue": blue}, episodes=1)
    assert column(run, "actor") == ["red", "blue"] * 3 + ["red"]
    assert seen[1] == ("blue", "You are blue.", "blue chose wait.\nThe total is 2.")
    assert run.repetition.mean == 0
    run = headway.run(Relay, agent={"red": lambda _: "sit", "blue": blue}, episodes=1, max_steps=7)
    assert column(run, "repetition") == [0, 0, 1 / 3, 0, 2 / 3, 0, 1]
    assert run.repetition.mean == 3 / 5


def test_an_exempt_action_is_never_refused():
    class Strict(Relay):
        def may_repeat(self, action):
            return False

    exempt, strict = (
        headway.run(task, agent=lambda _: "wait", guard="block", max_steps=12) for task in (Relay, Strict)
    )
    assert (exempt.refusals, exempt.steps.mean, strict.outcomes["stuck"]) == (0, 12, 10)


def raising(error):
    def fail():
        raise error

    return fail


def wrapping(error):
    def fail():
        raise RuntimeError("It failed.") from error

    return fail


class RateLimited(Exception):
    status_code = 429


@pytest.mark.parametrize(
    ("fail", "counts"),
    [
        (lambda: 1 / 0, True),
        (lambda: next(iter(())), True),
        (lambda: sys.exit(3), True),
        (raising(ConnectionRefusedError()), False),
        (wrapping(RateLimited()), False),
    ],
)
def test_an_agents_exception_is_its_failure_unless_it_is_an_outage(fail, counts):
    def agent(observation, context):
        return fail() if context.episode == 1 else "win"

    run = headway.run(Echo, agent=agent, episodes=4)
    expected = ("finished", 0, 1, 0.75) if counts else ("errors", 1, 0, 1)
    assert (run.status, run.unscored, run.crashed, run.success.mean) == expected
    assert "test_loop.py:" in run.problems[0]
    headway.replay(agent=agent)


def test_only_a_resume_with_nothing_else_to_play_retries_an_agents_exception():
    faults = {0: KeyError(), 1: ConnectionError()}

    def agent(observation, context):
        if context.episode in faults:
            raise faults.pop(context.episode)
        return "win"

    headway.run(Echo, agent=agent, episodes=2)
    assert [headway.resume(agent=agent).success.mean for _ in range(2)] == [0.5, 1]


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ("text", "must return headway.Feedback"),
        (Feedback("x", progress=1.0), "only then"),
        (Feedback("x", progress=1.5), "from 0 to 1"),
        (Feedback("x", float("nan")), "nan"),
    ],
)
def test_a_task_that_breaks_the_contract_is_told_how(answer, complaint):
    class Broken(Echo):
        def step(self, action):
            return answer

    assert complaint in headway.run(Broken, agent=lambda _: "x", episodes=1).problems[0]


def test_the_plain_ask_in_async_code_names_the_right_one():
    async def agent(observation, context):
        return context.ask("Hello.").text

    assert "await context.ask_async" in headway.run(Echo, agent=agent, episodes=1).problems[0]


def test_an_episode_has_its_own_token_limit(server):
    server.respond = lambda call: "ACTION: 1111"
    run = against_5918(**server.options(), max_tokens_episode=300)
    assert (run.status, run.outcomes["out_of_budget"], run.steps.mean) == ("finished", 1, 3)


def test_an_episode_is_the_same_whatever_the_concurrency_or_the_count():
    def play(**options):
        return comparable(headway.run("mastermind", agent="random", max_steps=5, **options))

    assert play(episodes=6, concurrency=6)[:15] == play(episodes=3, concurrency=1)
    assert play(episodes=3, seed=1) != play(episodes=3)


def test_instances_are_the_same_on_every_machine():
    run = headway.run("mastermind", agent="solver", episodes=3)
    assert [row["action"] for row in run.rows() if row["done"]] == ["4949", "5658", "9324"]


def test_an_episodes_own_cancellation_is_its_own_error():
    async def agent(observation, context):
        if context.episode == 0:
            task = asyncio.ensure_future(asyncio.sleep(9))
            task.cancel()
            await task
        return "win"

    run = headway.run(Echo, agent=agent, episodes=3, concurrency=1)
    assert (run.crashed, run.scored, run.success.mean) == (1, 3, 2 / 3)


def test_a_wrong_signature_is_refused_with_the_right_one():
    with pytest.raises(headway.HeadwayError, match=r"agent\(observation, context\)"):
        headway.run(Echo, agent=lambda observation, ctx: "win")
