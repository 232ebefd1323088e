"""Taking part in the world from a page. The planner's model is scripted."""

import re
import urllib.error
import urllib.request

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import headway
from support import column, start
from support.viewing import TRAP, viewing


def obedient(call):
    system, asked = (call.body["messages"][place]["content"] for place in (0, -1))
    if asked.endswith("Goal: let blue have the key"):
        return "- blue has key"
    if "You are blue" in system:
        return "walk(hatch)" if "to the hatch" in asked else "wait()\nwait()\nwait()\nwait()"
    if "let blue have the key" in system:
        return "walk(key)\ninteract(hand, key)\nwalk(hatch)\ninteract(key, blue)"
    return "walk(hatch)\nwait()\nwait()\nwait()"


def status_of(url, data=b"pause", **headers):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, data, headers)).status
    except urllib.error.HTTPError as error:
        return error.code


def test_a_person_changes_the_goal_and_speaks_and_the_planner_acts_on_both(any_page, server):
    page, server.respond = any_page, obedient
    run = start(
        "run",
        "world",
        "--set=level=split_items",
        "--agent=planner",
        "--episodes=1",
        "--browser",
        *server.flags(),
    )
    try:
        address = re.search(r"http\S+", run.stderr.readline())[0]
        origin, token = re.match(r"(.+)/\?(token=[\w-]+)", address).groups()
        steer = f"{origin}/api/steering"
        assert status_of(steer, Origin=origin) == 401
        assert [status_of(f"{steer}?{token}", **one) for one in ({}, {"Origin": "http://127.0.0.1:1"})] == [
            403,
            403,
        ]
        page.goto(address)
        expect(page.get_by_role("img", name="The world's map")).to_be_visible()
        for number in (1, 2):
            page.click("#step")
            expect(page.locator("li.step")).to_have_count(number)
        page.select_option("#hearer", "blue")
        page.fill("#speech", f"Come to the hatch {TRAP}")
        page.press("#speech", "Enter")
        page.fill("#goal", "let blue have the key")
        page.click("#goal-send")
        expect(page.locator("main")).to_contain_text("taken to mean: blue has key.")
        assert [
            one["id"]
            for one in Axe().run(page).response["violations"]
            if one["impact"] in ("serious", "critical")
        ] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        page.click("#yes")
        page.click("#go")
        expect(page.locator("main")).to_contain_text("The goal is met.")
        expect(page.locator("main")).to_contain_text(TRAP)
        expect(page.locator("main")).to_contain_text("The run has ended")
        assert run.wait(30) == 0
    finally:
        run.kill()
        run.communicate()
    actions = column(headway.load(), "action")
    assert (actions[2:4], actions[-1]) == (["walk(key)", "walk(hatch)"], "interact(key, blue)")
    headway.replay()


@pytest.mark.parametrize("flags", [[], ["--token"]])
def test_a_plain_viewer_takes_no_input(flags):
    with viewing(*flags) as address:
        origin, _, token = address.rstrip("/").partition("/?")
        assert status_of(f"{origin}/api/steering?{token}", Origin=origin) == 404
