"""Intervals hold for few values that are bounded or skewed."""

import math
from random import Random

import pytest

import headway
from headway.analysis.comparison import difference
from headway.analysis.intervals import estimate_of
from support.calling import call

SHAPES = {
    "mostly 0": (lambda random: random.random() * (random.random() < 0.1), 0.05, 1),
    "seldom at the limit": (lambda random: 60 if random.random() < 0.1 else random.randint(3, 7), 10.5, 60),
    "log-normal": (lambda random: random.lognormvariate(0, 1), math.exp(0.5), math.inf),
}


@pytest.mark.parametrize("count", [10, 20, 100])
@pytest.mark.parametrize("shape", SHAPES)
def test_an_interval_holds_the_truth(shape, count):
    (draw, truth, highest), random = SHAPES[shape], Random(0)
    samples = [[draw(random) for _ in range(count)] for _ in range(500)]
    alone = [estimate_of(sample, 0, highest) for sample in samples]
    assert sum(found.low <= truth <= found.high for found in alone) >= 0.93 * 500
    measure = "progress" if highest == 1 else "steps"
    changes = [
        difference(measure, a, [value / 2 for value in b], limit=highest).difference
        for a, b in zip(samples[::2], samples[1::2], strict=True)
    ]
    assert sum(found.low <= -truth / 2 <= found.high for found in changes) >= 0.93 * 250


def test_five_failures_leave_room_in_every_figure():
    run = headway.run(
        "mastermind", agent=lambda _: "0000", settings={"secret": "5918"}, episodes=5, max_steps=1
    )
    assert run.progress.high > 0.4
    assert run.steps.low < 1
    assert "(0-0)" not in call("report").out


def test_the_same_loss_in_five_cases_is_a_verdict():
    assert difference("progress", [0.5] * 5, [0.4] * 5).verdict == "worse"


def test_unbounded_values_that_are_all_0_have_no_interval():
    assert estimate_of([0] * 5, -math.inf, math.inf).low is None
