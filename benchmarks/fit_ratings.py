"""Fit the constants of the predictor `ratings` on early seasons, and print them. Later ones are never read.

It lessens the squared error of the next week's margins by Gauss-Newton steps. A prior keeps each constant
within about a factor of two of a round first guess, since some are barely determined.
"""

import argparse
import math
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from statistics import NormalDist

import numpy as np

from headway.apps.pickem.data.entities import Week
from headway.apps.pickem.data.nflverse import read_history, statistics_files
from headway.apps.pickem.ratings import FITTED_THROUGH, Constants, Ratings

SEASONS_TO_SETTLE = 3
# Only the other spreads' ratios to `noise` matter, and `forecast_spread` is fitted last.
FIRST_GUESS = {
    **{f"{unit}_spread": 2.5 for unit in ("offence", "defence", "quarterback")},
    **{f"{unit}_weekly_drift": 0.45 for unit in ("offence", "defence")},
    "offence_carried_over": 0.6,
    "defence_carried_over": 0.5,
    "quarterback_yearly_drift": 1.0,
    "newcomer_deficit": 2.5,
    "second_year_gain": 1.0,
    "stand_in_cost": 2.0,
    "home_edge": 2.6,
    "home_edge_lost_to_rivals": 1.0,
    "home_edge_yearly_drift": 0.3,
    "per_day_of_rest": 0.1,
    "weight_of_points": 0.6,
    "per_yard": 0.02,
    "per_first_down": 0.2,
    "per_expected_point": 0.1,
    "noise_with_statistics": 8.5,
}
SPREAD_OF_MARGINS, SPREAD_OF_PRIOR, STEPS = 13.5, 0.5, 3


def forecasts(results, constants):
    ratings, pairs = Ratings(constants), []
    for week, games in groupby(results, lambda result: result.match.week):
        games = list(games)
        if week.season >= results[0].match.week.season + SEASONS_TO_SETTLE:
            pairs += [(ratings.margin(game.match), game.margin) for game in games]
        for game in games:
            ratings.learn(game)
    return pairs


def fit(results):
    def constants(logs):
        return Constants(
            **{
                name: guess * math.exp(log)
                for (name, guess), log in zip(FIRST_GUESS.items(), logs, strict=True)
            }
        )

    def misses(logs):
        errors = [
            (expected - margin) / SPREAD_OF_MARGINS
            for expected, margin in forecasts(results, constants(logs))
        ]
        return np.concatenate([errors, logs / SPREAD_OF_PRIOR])

    logs = np.zeros(len(FIRST_GUESS))
    for _ in range(STEPS):
        now = misses(logs)
        slopes = np.column_stack([(misses(logs + 0.01 * way) - now) / 0.01 for way in np.eye(len(logs))])
        logs -= np.linalg.lstsq(slopes, now)[0]
    return constants(logs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("stats", type=Path)
    args = parser.parse_args()
    results = read_history(args.games, statistics_files(args.stats)).results(
        Week(FITTED_THROUGH + 1, 0), math.inf
    )
    best = fit(results)
    decided = [pair for pair in forecasts(results, best) if pair[1]]

    def brier(spread):
        return sum((NormalDist().cdf(expected / spread) - (margin > 0)) ** 2 for expected, margin in decided)

    best = replace(best, forecast_spread=min((tenths / 10 for tenths in range(80, 180)), key=brier))
    for name, value in asdict(best).items():
        print(f"{name}: float = {float(f'{value:.3g}')}")
    print(f"Brier score {brier(best.forecast_spread) / len(decided):.4f}")


if __name__ == "__main__":
    main()
