import csv
import hashlib
import json
import re
from pathlib import Path

import pytest

import headway
from headway.apps.pickem.data.nflverse import read_history
from support.calling import call
from support.league import SEASON, write_history
from support.wires import Answer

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


def verdict(call):
    """It depends on every byte of the prompt."""
    number = hashlib.sha256(call.conversation.encode()).digest()[0]
    names = json.loads(re.search(r'"enum":(\[.*?\])', call.body["messages"][0]["content"])[1])
    conclusion = {"winner": names[number % 2], "percent": 50 + number % 49, "reasons": ["A hunch."]}
    return Answer(json.dumps({"analysis": "", "conclusion": conclusion}), sent=200)


def picks():
    with open("picks.csv") as file:
        return {(row["predictor"], row["game_id"]): row for row in csv.DictReader(file)}


def test_the_figures_agree_with_a_count_by_other_means():
    games = [game for game in write_history() if game["season"] >= SEASON - 1]
    margins = {game["game_id"]: game["home_score"] - game["away_score"] for game in games}
    decided = [game for game in games if margins[game["game_id"]]]
    ran = call(*BACKTEST, "--json", "--picks", "picks.csv", "--plot", "plot.svg")
    lines = {line["predictor"]: line for line in ran.lines}
    assert list(lines) == ["home", "record", "elo", "ratings", "market"]
    assert len(decided) == lines["home"]["games"] < len(games) == len(picks()) / 5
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
    assert "<svg" in Path("plot.svg").read_text()
    assert "Calibration" in call("pickem", "show").out


def test_scrambling_the_future_changes_no_forecast(server):
    server.respond = verdict
    runs = []
    for scramble_from in (None, (SEASON, 4)):
        write_history(scramble_from=scramble_from)
        assert call(*BACKTEST, *server.flags(), "--picks", "picks.csv").status == 0
        runs.append(picks())
    changed = {(name, game[:7]) for name, game in runs[0] if runs[0][name, game] != runs[1][name, game]}
    assert min(week for _, week in changed) == f"{SEASON}_05"
    assert {name for name, _ in changed} == {"record", "elo", "ratings", "llm"}


def test_a_backtest_keeps_to_a_budget_resumes_and_can_hide_names(server):
    server.respond = verdict
    write_history()
    flags = [*BACKTEST, "--predictor", "llm", *server.flags(), "--json"]
    stopped = call(*flags, "--hide-names", "--max-tokens-total", 3000, "--max-tokens", 50)
    assert (stopped.status, stopped.json["status"], "may remember" in stopped.err) == (1, "stopped", False)
    resumed = call("resume", "--max-tokens-total", 10**9, "--json").json
    assert (resumed["games"] + resumed["ties"], len(server.calls)) == (48, 48)
    assert not re.search(rf"Chiefs|KC|{SEASON}|week \d", json.dumps(server.bodies))
    assert "may remember" in call(*flags, "--weeks", 1).err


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
