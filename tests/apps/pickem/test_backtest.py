import csv
import re
from pathlib import Path

import pytest

import headway
from headway.apps.pickem.data.nflverse import read_history
from support.calling import call
from support.league import SEASON, write_history

BACKTEST = [
    "pickem",
    "backtest",
    "--games",
    "games.csv",
    "--stats",
    "stats",
    "--seasons",
    f"{SEASON - 1}-{SEASON}",
]


def picks():
    with open("picks.csv") as file:
        return {(row["predictor"], row["game_id"]): row for row in csv.DictReader(file)}


def test_the_figures_agree_with_a_count_by_other_means():
    games = [game for game in write_history() if game["season"] >= SEASON - 1]
    margins = {game["game_id"]: game["home_score"] - game["away_score"] for game in games}
    decided = [game for game in games if margins[game["game_id"]]]
    ran = call(*BACKTEST, "--json", "--picks", "picks.csv", "--plot", "plot.svg")
    lines = {line["predictor"]: line for line in ran.lines}
    assert list(lines) == ["home", "record", "elo", "ratings", "market", "informed"]
    assert len(decided) == lines["home"]["games"] < len(games) == len(picks()) / 6
    assert lines["home"]["correct"] == sum(margin > 0 for margin in margins.values())
    assert lines["market"]["correct"] == sum(
        game["spread_line"] * margins[game["game_id"]] > 0 for game in decided
    )
    errors = [
        (float(picks()["elo", game["game_id"]]["home_win_probability"]) - (margins[game["game_id"]] > 0)) ** 2
        for game in decided
    ]
    assert lines["elo"]["brier"] == pytest.approx(sum(errors) / len(errors))
    assert lines["elo"]["brier_less_market"]["mean"] == pytest.approx(
        lines["elo"]["brier"] - lines["market"]["brier"], abs=1e-4
    )
    assert lines["ratings"]["brier"] < lines["home"]["brier"] - 0.05
    assert lines["informed"]["brier"] < lines["home"]["brier"] - 0.05
    assert "<svg" in Path("plot.svg").read_text()
    assert "Calibration" in call("pickem", "show").out


def test_scrambling_the_future_changes_no_forecast():
    runs = []
    for scramble_from in (None, (SEASON, 4)):
        write_history(scramble_from=scramble_from)
        assert call(*BACKTEST, "--picks", "picks.csv").status == 0
        runs.append(picks())
    first_change = {}
    for name, game in sorted(runs[0]):
        if runs[0][name, game] != runs[1][name, game]:
            first_change.setdefault(name, game[:7])
    later = dict.fromkeys(["record", "elo", "ratings", "informed"], f"{SEASON}_05")
    assert first_change == later | {"market": f"{SEASON}_04"}


def test_with_nothing_to_cite_no_model_is_asked(server):
    write_history()
    ran = call(*BACKTEST, "--predictor", "market,llm", *server.flags(), "--json")
    assert (ran.lines[0]["brier"], server.calls, "asks no model" in ran.err) == (
        ran.lines[1]["brier"],
        [],
        True,
    )


def test_a_file_that_went_through_a_spreadsheet_reads_the_same():
    write_history()
    clean = read_history(Path("games.csv"))
    text = Path("games.csv").read_text().replace(",", ";").replace(".5", ",5").replace("13:00", "1:00 PM")
    text = re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", text).replace("home_team", "Home Team")
    Path("saved.csv").write_text(f"My games\n\n{text}\n;;;\n", "utf-8-sig", newline="\r\n")
    saved = read_history(Path("saved.csv"))
    assert [saved.schedule(week) for week in saved.weeks] == [clean.schedule(week) for week in clean.weeks]
    assert "OAK" not in {
        team for week in clean.weeks for one in clean.schedule(week).matches for team in one.teams
    }


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("home_score", "points", "has no column home_score"),
        ("13:00", "noon", "line 2: gametime must be a time"),
        ("2020-09-07", "2020-13-07", "line 2: gameday must be a date"),
        (",REG,1,", ",REG,one,", "line 2: week must be a number"),
    ],
)
def test_a_bad_file_names_the_line_and_the_cause(old, new, complaint):
    write_history()
    Path("games.csv").write_text(Path("games.csv").read_text().replace(old, new, 1))
    with pytest.raises(headway.HeadwayError, match=complaint):
        read_history(Path("games.csv"))


def test_an_output_never_overwrites_an_input():
    write_history()
    assert call(*BACKTEST, "--picks", "games.csv").status == 2
    assert Path("games.csv").read_text().startswith("game_id")
