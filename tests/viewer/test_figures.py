"""The viewer and the exported page show what the terminal and the JSON do."""

import re
from pathlib import Path
from random import Random

import pytest
from playwright.sync_api import expect

import headway
from headway.analysis.figures import dollars
from headway.core.text import percent
from support.calling import call, write_lines
from support.league import Site, event, write_history
from support.viewing import check_page, viewing


class Ladder:
    blocking = False

    def __init__(self, solved: int):
        self.solved = solved

    def reset(self, seed, context):
        return "Climb."

    def step(self, action, context):
        if context.episode < self.solved:
            return headway.Feedback("Up.", solved=True)
        return headway.Feedback("Down.", progress=0.125, done=True)


def climb(solved):
    scorers = {
        "height": lambda episode: episode.number * 2.5 - 300,
        "even": lambda episode: episode.number % 8 == 0,
    }
    headway.run(Ladder, settings={"solved": solved}, agent=lambda _: "go", episodes=200, scorers=scorers)


def exported(run):
    assert call("export", run, "-o", "run.html").status == 0
    return Path("run.html").resolve().as_uri()


def tiles(page):
    page.locator(".tile").first.wait_for()
    parts = [
        [tile.locator(tag).first.text_content() for tag in ("h2", "b", "small")]
        for tile in page.locator(".tile").all()
    ]
    return {name: (mean, span) for name, mean, span in parts}


def numbers(text):
    return re.findall(r"(?<!\d)-?\d+(?:\.\d+)?", text)


def test_a_runs_figures_are_those_of_the_terminal_and_the_json(page):
    climb(133)
    summary, terminal = call("report", "--json").json, call("report").out
    estimates = {name: summary[name] for name in ("success", "progress", "repetition", "invalid", "steps")}
    estimates |= {f"score {name}": score for name, score in summary["scores"].items()}
    with viewing() as served:
        for address in (served, exported(1)):
            page.goto(f"{address}#/runs/1")
            shown = tiles(page)
            assert shown.keys() == estimates.keys()
            assert shown["success"][0] == "66%"
            for name, (mean, span) in shown.items():
                (row,) = re.findall(rf"^{name} +(-?\d.*\))", terminal, re.MULTILINE)
                assert numbers(f"{mean} {span}") == numbers(row)
                scale = 100 if mean.endswith("%") else 1
                for text, value in zip(numbers(f"{mean} {span}"), estimates[name].values(), strict=True):
                    assert text == f"{value * scale:.{len(text.partition('.')[2])}f}"
        page.goto(f"{served}#/")
        expect(page.locator("td.success")).to_have_text("66%")
        page.goto("about:blank")


def test_a_comparisons_figures_are_those_of_the_terminal(page, server):
    write_lines("cases.jsonl", [{"question": str(number), "answer": "yes"} for number in range(16)])
    for right in (1, 12):
        server.respond = lambda asked, right=right: (
            "ACTION: "
            + ("yes" if int(re.findall(r"\d+", asked.body["messages"][-1]["content"])[-1]) < right else "no")
        )
        call("run", "qa", "--set=data=cases.jsonl", *server.flags())
    terminal = call("compare", 1, 2).out
    with viewing() as served:
        page.goto(f"{served}#/compare/1/2")
        expect(page.locator("td.own").first).to_have_text("6.2%")
        for row in page.locator("tr:has(td.own)").all():
            (line,) = re.findall(rf"^ *{row.locator('th').text_content()} +(.*)", terminal, re.MULTILINE)
            assert numbers(
                " ".join(row.locator("td.own, td b, td:not(.verdict) small").all_inner_texts())
            ) == numbers(line)
        expect(page.locator("main")).not_to_contain_text(re.compile("progress|last gain", re.IGNORECASE))
        page.goto(f"{served}#/runs/1")
        expect(page.locator("main")).to_contain_text("Map of episodes")
        expect(page.locator("main")).not_to_contain_text(re.compile("progress|last gain", re.IGNORECASE))
        page.goto("about:blank")


def test_the_pages_own_formats_equal_pythons(page):
    random = Random(0)
    shares = [part / whole for whole in (*range(1, 130), 200, 400, 2000) for part in range(whole + 1)]
    shares += [
        share
        for _ in range(500)
        for share in (10 ** random.uniform(-11, 0), 1 - 10 ** random.uniform(-11, 0))
    ]
    costs = [0, *(part / 32 for part in range(200)), *(10 ** random.uniform(-6, 7) for _ in range(1000))]
    climb(1)
    page.goto(exported(1))
    for digits in (0, 1):
        shown = page.evaluate(
            "([shares, digits]) => shares.map((share) => percent(share, digits))", [shares, digits]
        )
        assert shown == [percent(share, digits) for share in shares]
    assert page.evaluate("(costs) => costs.map(dollars)", costs) == list(map(dollars, costs))


def test_unjudged_episodes_are_not_shown_as_scored(page):
    messages = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    write_lines("chats.jsonl", [{"messages": messages}] * 40)
    call("import", "chats.jsonl")
    page.goto(f"{exported(1)}#/runs/1")
    expect(page.locator("main")).to_contain_text("0 of 40 episodes scored")
    expect(page.locator(".tile").first).to_contain_text("40 unjudged")


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--pool=straight", "--pick=LV"],
        ["--pool=confidence", "--pick=PHI=3"],
        ["--pool=spread", "--pick=LAR"],
        ["--pool=survivor", "--pick=DAL"],
    ],
    ids=lambda flags: "".join(flags[:1]),
)
def test_the_picks_page_shows_the_pools_entry(page, flags, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADWAY_CACHE", str(tmp_path / "cache"))
    write_history(last_week=5)
    games = [("LV", "KC", "KC -9"), ("LAR", "BUF", "BUF -7"), ("PHI", "DAL", "DAL -3")]
    with Site() as site:
        site.pages["games.csv"] = Path("games.csv")
        site.pages["scoreboard"] = {"events": [event(*game, None, 6) for game in games]}
        ran = call("pickem", "week", "--json", *site.flags(), *flags)
    assert ran.status == 0, ran.err
    picks = ran.json["picks"]
    taken = [pick["pick"] + ("" if pick["line"] is None else f" {pick['line']:+g}") for pick in picks]
    with viewing() as served:
        for address in (served, exported(1)):
            check_page(page, f"{address}#/runs/1", "The entry.")
            expect(page.locator(".winner")).to_have_text(taken)
            expect(page.locator(".chance")).to_have_text([percent(pick["probability"]) for pick in picks])
            shown = "".join(page.locator(".step .number").all_text_contents())
            assert re.findall(r"\d", shown) == [str(pick["rank"]) for pick in picks if pick["rank"]]
            assert page.locator(".entry .observation").all_text_contents() == [
                reason for pick in picks for reason in pick["reasons"]
            ]

        page.goto("about:blank")
