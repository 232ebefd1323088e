"""What `ratings` counts besides its ratings."""

from dataclasses import replace

import pytest

from headway.apps.pickem.data.entities import Match, Result, Week
from headway.apps.pickem.ratings import Constants, Ratings

# No rating can move, so only the circumstances tell two games apart.
FIXED = replace(Constants(), noise=1e6, stand_in_cost=4, second_year_gain=1, home_edge_lost_to_rivals=2)


def game(season, week, home="KC", away="DEN", starter="first"):
    return Match("", Week(season, week), 0, home, away, quarterbacks=(starter, "other"))


def above_home_edge(past, match):
    ratings = Ratings(FIXED)
    for one in past:
        ratings.learn(Result(one, (20, 20)))
    return ratings.margin(match) - FIXED.home_edge


@pytest.mark.parametrize(("starter", "cost"), [("first", 1), ("second", 3), ("third", 4)])
def test_a_quarterback_loses_by_the_share_of_games_that_others_started(starter, cost):
    past = [game(2020, week, starter="second" if week == 4 else "first") for week in range(1, 5)]
    assert above_home_edge(past, game(2020, 5, starter=starter)) == pytest.approx(-cost, abs=1e-3)


def test_a_quarterback_gains_after_his_first_season():
    past = [game(2020, 1)]
    assert above_home_edge(past, game(2021, 1)) == pytest.approx(0, abs=1e-3)
    assert above_home_edge(past, game(2021, 1, starter="rookie")) == pytest.approx(-1, abs=1e-3)


def test_the_home_field_is_worth_less_between_teams_that_met_twice_last_season():
    first, second = game(2020, 1), game(2020, 9)
    assert above_home_edge([first, second], game(2021, 1)) == pytest.approx(-2, abs=1e-3)
    assert above_home_edge([first, replace(second, playoff=True)], game(2021, 1)) == pytest.approx(
        0, abs=1e-3
    )


@pytest.mark.parametrize(("week", "cost"), [(16, 3), (17, 1)])
def test_with_none_named_a_rest_in_the_last_week_is_no_change_of_quarterback(week, cost):
    past = [game(2020, 1), game(2020, 2), game(2020, 3), game(2020, week, starter="second")]
    assert above_home_edge(past, game(2020, week + 1, starter="")) == pytest.approx(-cost, abs=1e-3)
