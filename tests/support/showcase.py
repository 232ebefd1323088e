"""A store with one run of every kind that the viewer draws. `text` goes into every field that takes any."""

import json
from dataclasses import replace
from pathlib import Path
from random import Random

import headway
from headway.apps.chat.home import Home
from headway.apps.pickem.agents import PREDICTORS
from headway.apps.pickem.data.entities import Injury, Week
from headway.apps.pickem.data.nflverse import read_history
from headway.apps.pickem.game_info import Forecaster
from headway.apps.pickem.news_backtest import write_inputs
from headway.apps.pickem.tasks import NewsBacktest
from support import saying
from support.chats import model, talk
from support.league import SEASON, write_history

RUNS = {"stubborn": 1, "solver": 2, "world": 3, "chat": 4, "picks": 5, "odd": 6}


def weeks_with_injuries(player):
    """Two weeks in which every visitor has lost its quarterback, so that the model is asked."""
    write_history()
    history, forecaster, weeks, results = read_history(Path("games.csv"), ()), Forecaster(), {}, {}
    for week in (Week(SEASON, 1), Week(SEASON, 2)):
        schedule = history.schedule(week)
        known = history.results(week, schedule.matches[0].kickoff)
        weeks[week] = {
            one.match.id: replace(one, injuries=(Injury(one.match.away, player, "QB", "Out", None),))
            for one in forecaster.game_infos(schedule.matches, known)
        }
        results |= {(week, frozenset(one.match.teams)): one for one in schedule.results}
    return str(write_inputs(weeks, results, Path("weeks")))


def fill_store(text):
    """It gives the store's path. The chat's home decides it."""
    db = Home().create().runs

    def stubborn(request):
        random = Random(request.seed)
        guess = random.choice(["1122", "1122", "3456", f"{random.randrange(10_000):04}"])
        return f"THOUGHT: {text}\nACTION: {guess}" if random.random() > 0.1 else text

    game = {"episodes": 12, "max_steps": 12, "db": db}
    headway.run("mastermind", model=headway.ScriptedModel(stubborn), guard="warn", system_prompt=text, **game)
    headway.run("mastermind", agent="solver", **game)

    def plan(request):
        red = request.messages[0].text.count("You are red")
        said = f"say(blue, The word is marmalade. {text.replace('(', '[').replace(')', ']')})"
        return (
            f"{said}\n" + "wait()\n" * 9
            if red
            else "walk(door)\ninteract(hand, door)\nwalk(flag)\ninteract(hand, flag)"
        )

    world = {"settings": {"level": "split_knowledge"}, "episodes": 1, "db": db}
    headway.run("world", agent="planner", model=headway.ScriptedModel(plan), **world)
    talk(f"My dog name is Rex. {text}", "Goodbye", using=model(reply=text))

    def verdict(request):
        helps = request.options.schema["$defs"]["Verdict"]["properties"]["helps"]["enum"][0]
        conclusion = {"evidence": "I1", "helps": helps, "shift": 4, "reason": text}
        return json.dumps({"analysis": "", "conclusion": conclusion})

    weeks = {"inputs": weeks_with_injuries(text), "first_season": SEASON, "last_season": SEASON}
    headway.run(
        NewsBacktest, settings=weeks, agent=PREDICTORS["llm"], model=headway.ScriptedModel(verdict), db=db
    )

    class Odd:
        instructions = state_key = text
        actors = (text.replace("/", "").replace(">", ""),)

        def __init__(self, label=""):
            self.board = {"rows": [[text, 1], "ab"], "tones": [text], "asides": [text], "box": text}

        def reset(self, seed, context):
            if context.episode:
                raise ValueError(text)
            return text

        def observe(self):
            return text

        def step(self, action, context):
            for name in (text, "plan", "level", "tools", "refused"):
                context.note(name, text)
            return headway.Feedback(text)

    Odd.__name__ = text.replace("/", "")
    helper = headway.Persona("Help.", name="helper")
    replies = saying("HELPER hi", text, *[text] * 5)
    own = headway.ScriptedModel(
        lambda asked: f"STOP {text}" if "Help." in asked.messages[0].text else replies._replies[asked.index]
    )
    headway.run(Odd, settings={"label": text}, model=own, tools=[helper], guard="block", episodes=2, db=db)
    return db
