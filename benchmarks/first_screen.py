"""The time until the viewer has drawn a run of a million steps, against one of ten thousand, in Chromium."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from playwright.sync_api import Browser, sync_playwright

import headway

STEPS, EPISODES, ROUNDS, MOST_RATIO = 100, (100, 10_000), 7, 2


class Wander:
    blocking = False

    def reset(self, seed: int) -> str:
        self._random = Random(seed)
        return "Go."

    def step(self, action: str) -> headway.Feedback:
        return headway.Feedback("On.", progress=self._random.random() * 0.9)


class Walker:
    async def act(self, observation: headway.Observation) -> str:
        return str(observation.step % 70)


def seconds_to_draw(browser: Browser, address: str) -> float:
    with browser.new_page() as page:
        began = time.perf_counter()
        page.goto(address)
        page.wait_for_selector("#map canvas")
        return time.perf_counter() - began


def cold_seconds(browser: Browser, db: Path) -> float:
    """With a new server, which has no answer to give again."""
    command = [sys.executable, "-m", "headway", "view", "1", "--no-open", "--port=0", f"--db={db}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            assert server.stdout
            address = next(word for word in server.stdout.readline().split() if word.startswith("http"))
            return seconds_to_draw(browser, address)
        finally:
            server.terminate()


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        stores = [Path(folder, f"{episodes}.db") for episodes in EPISODES]
        for episodes, db in zip(EPISODES, stores, strict=True):
            run = headway.run(Wander, agent=Walker, episodes=episodes, max_steps=STEPS, db=db)
            assert (run.scored, run.steps.mean) == (episodes, STEPS), run.problems
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            rounds = [[cold_seconds(browser, db) for db in stores] for _ in range(ROUNDS)]
    small, large = map(statistics.median, zip(*rounds, strict=True))
    for episodes, seconds in zip(EPISODES, (small, large), strict=True):
        print(f"{episodes * STEPS:>9,} steps  {seconds * 1000:.0f} ms")
    print(f"{large / small:.2f} times (at most {MOST_RATIO})")
    return int(large > MOST_RATIO * small)


if __name__ == "__main__":
    sys.exit(main())
