"""Every view, in Chromium, against the real command."""

import threading
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

import headway
from headway.core.text import percent
from support import command
from support.calling import call
from support.showcase import fill_store
from support.viewing import TRAP, Long, check_page, viewing

VIEWS = {
    "#/": "pickem backtest",
    "#/runs/1": "looped",
    "#/runs/1/episodes/0?step=2": "headway fork 1",
    "#/runs/3/episodes/0?step=2": "Retrieved facts",
    "#/runs/4": "dog_name: Rex",
    "#/runs/5": "of 6 right",
    "#/runs/5/episodes/1": "Moved 4 points towards",
    "#/runs/6": "ended in error",
    "#/runs/6/episodes/0": "tool HELPER",
    "#/runs/6/episodes/1": "ValueError",
    "#/compare/1/2": "B is better",
    "#/compare/1/3": "differ in their task",
    "#/compare/1/2/episodes/0/0": "They part here",
    "#/runs/99": "There is no run",
    "#/nowhere": "no such page",
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("HEADWAY_HOME", str(folder))
        return fill_store(TRAP)


@pytest.fixture(scope="module")
def url(db):
    with viewing("--db", db) as address:
        yield address


def test_every_view_draws_text_as_text_and_fits(any_page, url):
    trapped = 0
    for place, wanted in VIEWS.items():
        check_page(any_page, url + place, wanted)
        trapped += "<script>" in any_page.locator("main").text_content()
    scheme = "dark" if any_page.viewport_size["width"] < 400 else "light"
    assert (trapped >= 8, any_page.evaluate("document.documentElement.dataset.theme")) == (True, scheme)


def test_by_keyboard_from_the_list_to_a_steps_prompt_and_to_a_comparison(page, url):
    def press(*keys, then):
        for key in keys:
            page.keyboard.press(key)
        expect(page.locator("main")).to_contain_text(then)

    page.goto(url)
    press(then="mastermind")
    press("/", *"solver", then="solver")
    assert (page.locator("tbody tr").count(), page.url.endswith("filter=solver")) == (1, True)
    page.goto(url + "#/?sort=run")
    expect(page.locator("tbody tr")).to_have_count(6)
    page.locator("#run-1").focus()
    press("x", "j", "x", "c", then="Is B better")
    page.go_back()
    page.locator("#run-1").press("Enter")
    page.locator("#map").focus()
    press("ArrowDown", "ArrowRight", "Enter", then="Fork from here")
    press("j", then="--episode 1 --step 3")
    assert page.url.endswith("/runs/1/episodes/1?step=3")
    row = next(
        one
        for one in headway.load(1, db=page.locator(".command code").text_content().split()[4]).rows()
        if (one["episode"], one["step"]) == (1, 3)
    )
    expect(page.locator(".message.reply pre")).to_have_text(row["reply"])
    expect(page.locator(".message")).to_have_count(7)
    expect(page.locator(".review").first).to_contain_text("solver: 0123")
    press("]", then="Episode 2")
    press("t", "u", then="Why episodes were not solved")
    assert page.evaluate("document.documentElement.dataset.theme") == "dark"


def test_the_world_plays_with_its_speech_and_plans(page, url):
    page.goto(url + "#/runs/3/episodes/0")
    expect(page.locator(".bubble")).to_contain_text("The word is marmalade. <script>")
    blue = page.locator(".character").nth(1)
    before = blue.get_attribute("style")
    page.keyboard.press("p")
    expect(page.locator(".mind").nth(1)).to_contain_text("walk(door)")
    assert blue.get_attribute("style") != before


@pytest.mark.parametrize("side_by_side", [False, True])
def test_a_live_run(page, side_by_side):
    gate = threading.Semaphore(0)

    def agent(observation):
        gate.acquire()
        return "1234"

    runner = threading.Thread(target=lambda: headway.run("mastermind", agent=agent, episodes=1, max_steps=3))
    with viewing() as address:
        page.goto(address)
        expect(page.locator("main")).to_contain_text("no runs yet")
        runner.start()
        try:
            expect(page.locator("tbody")).to_contain_text("running")
            gate.release()
            page.locator("#run-1").click()
            page.locator(".readout a").click()
            expect(page.locator(".step")).to_have_count(1)
            if side_by_side:
                page.goto(f"{address}#/compare/1/1/episodes/0/0")
                expect(page.locator(".step")).to_have_count(2)
                page.locator("#step-1-1").focus()
        finally:
            gate.release(3)
            runner.join()
        expect(page.locator(".step")).to_have_count(6 if side_by_side else 3)
        expect(page.locator(".heading").last).to_contain_text("out of steps")
        assert not side_by_side or page.evaluate("document.activeElement.id") == "step-1-1"
        page.goto("about:blank")


def test_two_long_episodes_turn_their_pages(page):
    headway.run(Long, agent=lambda observation: "go", episodes=2, max_steps=502)
    with viewing() as address:
        page.goto(f"{address}#/compare/1/1/episodes/0/1")
        expect(page.locator(".step")).to_have_count(1000)
        page.keyboard.press("j")
        expect(page.locator(".step")).to_have_count(4)
        expect(page.locator(".more")).to_have_text("Earlier steps")


def test_shares_are_printed_as_in_python(page):
    shares = [0, 1, 2 / 3, 0.994, 0.995, 0.996, 0.9996, 0.999999, 0.004, 1e-6, 1 - 1e-16, 1e-17]
    script = Path(headway.__file__).with_name("viewer").joinpath("static", "format.js").read_text()
    shown = page.evaluate(f"(shares) => {{ {script}; return shares.map((one) => percent(one)); }}", shares)
    assert shown == [percent(share) for share in shares]


def test_unscored_episodes_crashes_and_marks(page):
    class Marked:
        action_is_answer = True

        def reset(self, seed, context):
            if context.episode == 0:
                raise OSError("The task broke.")
            return str(context.episode)

        def step(self, action, context):
            context.note("mark", {"verdict": "unreadable", "answer": None, "reason": TRAP})
            return headway.Feedback("Over.", valid=False, done=True)

    def agent(observation):
        if observation.text == "1":
            raise KeyError(TRAP)
        return "Hm."

    headway.run(Marked, agent=agent, episodes=3)
    with viewing() as address:
        page.goto(address)
        expect(page.locator("td.success")).to_have_text("0%1 unscored")
        page.goto(f"{address}#/compare/1/1")
        expect(page.locator("td.own .unscored")).to_have_text(["1 unscored"] * 2)
        page.goto(f"{address}#/runs/1")
        expect(page.locator(".tile")).to_contain_text(["1 unscored", "unreadable1", "crashed1"])
        page.locator(".example", has_text="Episode 1: KeyError").click()
        expect(page.locator(".timeline .problem")).to_contain_text(f"counts as a failure. KeyError: '{TRAP}'")
        assert "step 0" not in page.locator("main").text_content()
        page.keyboard.press("]")
        expect(page.locator(".mark p")).to_have_text(["Answer found: none", f"unreadable {TRAP}"])
        page.goto("about:blank")


def test_an_exported_file_stands_alone(page, db):
    assert call("export", 1, "--db", db, "-o", "run.html").status == 0
    assert str(db.parent) not in Path("run.html").read_text()
    page.goto(Path("run.html").resolve().as_uri())
    page.locator(".example").first.click()
    expect(page.locator(".message.reply")).to_contain_text("<script>")
    expect(page.locator(".review").first).to_be_visible()


def status(address, method="GET", **headers):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return direct.open(urllib.request.Request(address, headers=headers, method=method)).status
    except urllib.error.HTTPError as error:
        return error.code


def test_it_only_reads_and_refuses_a_foreign_host(url, db):
    before = db.read_bytes()
    assert [status(f"{url}api/runs", Host=host) for host in ("localhost:1", "evil.example")] == [200, 403]
    assert (status(f"{url}api/runs", "POST"), status(f"{url}api/runs/1"), db.read_bytes()) == (
        405,
        200,
        before,
    )


def test_listening_elsewhere_takes_a_token(page, db):
    refused = command("view", "--host", "0.0.0.0")
    assert (refused.status, "--token" in refused.err) == (2, True)
    with viewing("--db", db, "--token") as address:
        bare = address.partition("?")[0]
        assert [status(f"{bare}api/runs{query}") for query in ("", "?token=wrong")] == [401, 401]
        page.goto(address)
        expect(page.locator("tbody tr")).to_have_count(6)
        assert "token" not in page.url
        page.goto("about:blank")
