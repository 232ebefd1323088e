"""Fit the constants of the predictor `informed` on early seasons, and print them. Later ones are never read.

It first walks forward: the last five of those seasons are scored with constants from before them.
The target is a blend of a game's closing line and its margin, since the margin alone is mostly noise.
"""

import argparse
import math
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from statistics import NormalDist, fmean

import numpy as np

from headway.apps.pickem.data.entities import Week
from headway.apps.pickem.data.nflverse import read_history, statistics_files
from headway.apps.pickem.informed import Constants, Informed
from headway.apps.pickem.ratings import FITTED_THROUGH

FIRST_GUESS = {
    "last_week_noise": 3,
    "team_spread": 3,
    "team_weekly_drift": 0.7,
    "team_carried_over": 0.6,
    "quarterback_spread": 2,
    "quarterback_weekly_drift": 0.2,
    "quarterback_yearly_drift": 1,
    "newcomer_deficit": 2.5,
    "second_year_gain": 1,
    "stand_in_cost": 1.5,
    "home_edge_weekly_drift": 0.03,
    "per_day_of_rest": 0.08,
    "team_surprise": 0.03,
    "quarterback_surprise": 0.01,
    "weight_of_expected_points": 0.4,
}
SEASONS_TO_SETTLE, SPREAD_OF_PRIOR, STEPS, WEIGHT_OF_MARGIN, SPREAD_OF_TARGET = 3, 0.5, 3, 0.5, 7


def forecasts(results, constants):
    informed, pairs = Informed(constants), []
    for week, games in groupby(results, lambda result: result.match.week):
        games = list(games)
        if week.season >= results[0].match.week.season + SEASONS_TO_SETTLE:
            pairs += [(informed.margin(game.match), game) for game in games if not game.match.playoff]
        for game in games:
            informed.learn(game)
    return pairs


def brier(pairs, spread):
    return fmean(
        (NormalDist().cdf(margin / spread) - (game.margin > 0)) ** 2 for margin, game in pairs if game.margin
    )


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
            margin - WEIGHT_OF_MARGIN * game.margin - (1 - WEIGHT_OF_MARGIN) * game.match.spread
            for margin, game in forecasts(results, constants(logs))
        ]
        return np.concatenate([np.array(errors) / SPREAD_OF_TARGET, logs / SPREAD_OF_PRIOR])

    logs = np.zeros(len(FIRST_GUESS))
    for _ in range(STEPS):
        now = misses(logs)
        slopes = np.column_stack([(misses(logs + 0.01 * way) - now) / 0.01 for way in np.eye(len(logs))])
        logs -= np.linalg.lstsq(slopes, now)[0]
    pairs = forecasts(results, constants(logs))
    return replace(
        constants(logs), forecast_spread=min(np.arange(10, 15, 0.1), key=lambda one: brier(pairs, one))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("stats", type=Path)
    args = parser.parse_args()
    results = read_history(args.games, statistics_files(args.stats)).results(
        Week(FITTED_THROUGH + 1, 0), math.inf
    )
    first = FITTED_THROUGH - 4
    earlier = fit([one for one in results if one.match.week.season < first])
    later = [pair for pair in forecasts(results, earlier) if pair[1].match.week.season >= first]
    lines = [(game.match.spread, game) for _, game in later]
    scores = brier(later, earlier.forecast_spread), brier(lines, 13.5)
    print(f"{first}-{FITTED_THROUGH}, fitted before: {scores[0]:.4f}. The line: {scores[1]:.4f}")
    for name, value in asdict(fit(results)).items():
        print(f"{name}: float = {float(f'{value:.3g}')}")


if __name__ == "__main__":
    main()
