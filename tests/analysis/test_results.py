import pytest

import headway
from headway.analysis.intervals import Sample, estimate_of, t_quantile, wilson
from support.parts import Echo


def test_wilson_matches_the_published_example():
    # Newcombe (1998), 81 of 263.
    estimate = wilson(81, 263)
    assert (estimate.low, estimate.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (wilson(0, 5).low, wilson(5, 5).high) == (0, 1)


@pytest.mark.parametrize(
    ("freedom", "quantile"), [(1, 12.706), (6, 2.447), (9, 2.262), (30, 2.042), (1000, 1.962)]
)
def test_t_quantiles_match_the_tables(freedom, quantile):
    assert t_quantile(freedom) == pytest.approx(quantile, abs=2e-3)


def test_a_mean_has_an_interval_within_the_possible():
    sample = Sample()
    sample.add(2)
    assert (sample.estimate(0, 60).low, sample.estimate(0, 60).high) == (0, 60)
    for value in (4, 6):
        sample.add(value)
    estimate = sample.estimate(0, 60)
    assert estimate.mean == 4
    assert 0 < estimate.low < 2
    assert 6 < estimate.high < 60


def test_shares_of_0_and_1_have_nearly_wilsons_interval():
    estimate = estimate_of([1] * 81 + [0] * 182, 0, 1)
    assert (estimate.low, estimate.high) == pytest.approx((0.2553, 0.3662), abs=5e-4)


def test_the_curve_carries_ended_episodes_and_leaves_out_errors():
    scripts = [["5918"], ["5000", "5900", "0000"], ["5910"]]

    def agent(observation, context):
        if observation.step > len(scripts[context.episode]):
            raise ConnectionError("The server is down.")
        return scripts[context.episode][observation.step - 1]

    run = headway.run("mastermind", agent=agent, settings={"secret": "5918"}, episodes=3, max_steps=3)
    assert run.errors == 1
    assert run.progress_curve() == [0.625, 0.75, 0.5]


def test_a_run_with_nothing_scored_has_no_figures():
    def agent(observation):
        raise ConnectionError("The server is down.")

    run = headway.run(Echo, agent=agent)
    assert run.summary()["success"] == {"mean": None, "low": None, "high": None}
    assert run.progress_curve() == []
