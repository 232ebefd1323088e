"""Pools through the command: a week from Thursday to Tuesday, and what users bring to it."""

import time
from pathlib import Path

import pytest

from support.calling import call
from support.league import SEASON, event, write_history

DAY = 86_400
# The away team, the home team, the line, in how many days it begins, and the final score.
GAMES = [
    ("LV", "KC", "KC -9", 1, ("10", "17")),
    ("LAR", "BUF", "BUF -7", 4, ("20", "27")),
    ("PHI", "DAL", "DAL -3", 4.5, ("24", "20")),
]


class Season:
    def __init__(self, site, monkeypatch):
        write_history(last_week=5)
        self._site, self._monkeypatch, self._clock = site, monkeypatch, time.time
        site.pages["games.csv"] = Path("games.csv")
        self.on(0)

    def on(self, day, lines=(), week=6):
        """Move the clock. A game is over a day after it begins."""
        events = []
        for away, home, line, days, scores in GAMES:
            state = {"state": "in"} if days <= day < days + 1 else {}
            scores = scores if day >= days + 1 else None
            events.append(event(away, home, dict(lines).get(home, line), scores, week, days=days, **state))
        events[-1]["competitions"][0]["odds"][0]["overUnder"] = 47.5
        self._site.pages["scoreboard"] = {"events": events}
        self._monkeypatch.setattr(time, "time", lambda: self._clock() + day * DAY)

    def run(self, action, *flags):
        return call("pickem", action, *self._site.flags(), "--refresh", *flags)

    def picks(self, *flags):
        ran = self.run("week", "--json", *flags)
        assert ran.status == 0, ran.err
        self.pool = ran.json["pool"]
        return {pick["pick"]: pick for pick in ran.json["picks"]}

    def ranks(self, *flags):
        return {team: pick["rank"] for team, pick in self.picks(*flags).items()}

    def score(self):
        return self.run("score", "--json").lines[-1]


@pytest.fixture
def season(site, monkeypatch):
    return Season(site, monkeypatch)


@pytest.mark.parametrize("flags", [[], ["--pool", "confidence", "--entries", 2]])
def test_a_rerun_keeps_the_picks_and_points_of_games_that_have_begun(season, flags):
    assert season.ranks(*flags) == {"KC": 3, "BUF": 2, "DAL": 1}
    season.on(3, {"DAL": "PHI -14"})
    assert season.ranks(*flags) == {"KC": 3, "PHI": 2, "BUF": 1}
    assert "Kept: its game has begun." in call("pickem", "show").out
    assert call("replay").status == 0
    season.on(6)
    assert season.ranks(*flags, "--season", SEASON, "--week", 6) == {"KC": 3, "PHI": 2, "BUF": 1}
    score = season.score()
    assert (score["points"], score["most_points"], score["weeks"][0]["won"]) == (6, 6, 3)
    assert [(one["pick"], one["score"]) for one in score["weeks"][0]["games"]][2] == ("PHI", [24, 20])


def test_a_missed_game_gets_the_fewest_points_and_scores_none(season):
    season.on(3)
    assert season.ranks("--pool", "confidence", "--pick", "BUF=3,DAL") == {"BUF": 3, "DAL": 2, "KC": 1}
    season.on(6)
    assert (season.score()["points"], season.score()["most_points"]) == (3, 5)


def test_a_straight_pool_takes_upsets_that_pay_and_keeps_its_size(season):
    assert not any(pick["upset"] for pick in season.picks("--pool", "straight", "--entries", 2).values())
    picks = season.picks("--pool", "straight", "--entries", 200)
    upsets = [pick for pick in picks.values() if pick["probability"] < 0.5]
    assert upsets
    for pick in upsets:
        assert pick["upset"]["cost"] == pytest.approx(1 - 2 * pick["probability"])
        assert pick["upset"]["gain"] > 0
    assert season.pool["chance_to_finish_first"] > 2 * season.pool["chance_of_favourites"]
    assert season.pool["tiebreaker"]["total"] == 48
    season.on(3)
    picks = season.picks("--pool", "straight")
    assert "first of 200 in the week" in call("pickem", "show").out
    season.on(6)
    assert season.score()["points"] == len({"KC", "BUF", "PHI"}.intersection(picks))
    assert "48, and it was 44" in season.run("score").out


def test_pick_shares_decide_which_upset_is_taken(season):
    Path("shares.csv").write_text("Week 6\n\nTeam;Share\nChiefs;50 %\nBuffalo;100%\nPHI;50%\n", "utf-8-sig")
    picks = season.picks("--pool", "straight", "--shares", "shares.csv")
    assert (picks["LA"]["upset"]["share"], season.pool["chance_to_finish_first"] > 0.1) == (0, True)
    assert season.picks("--pool", "straight")["LA"]["upset"]["share"] == 0


def test_for_the_season_a_leader_plays_safe_and_one_behind_takes_risks(season):
    chances = []
    for own, has_upsets in ((44, False), (39, True)):
        rules = f'kind = "Straight"\nentries = 4\nprize = "season"\nmy_points = {own}\nrival_points = [42]\n'
        Path("office.toml").write_text(rules)
        assert any(one["upset"] for one in season.picks("--pool-file", "office.toml").values()) == has_upsets
        chances.append(season.pool["chance_to_finish_first"])
    assert chances[0] > 0.5 > 0.1 > chances[1]


def test_a_spread_pool_takes_the_side_that_a_stale_line_favours(season):
    Path("lines.csv").write_text("team,line\nKC,-6½\nRams,+7\nDAL,-6\n", "utf-8")
    picks = season.picks("--pool", "spread", "--lines", "lines.csv")
    assert {team: pick["line"] for team, pick in picks.items()} == {"KC": -6.5, "PHI": 6, "LA": 7}
    assert min(picks["KC"]["probability"], picks["PHI"]["probability"]) > 0.55
    assert 2 * picks["LA"]["probability"] + picks["LA"]["push"] == pytest.approx(1)
    assert (picks["KC"]["push"], picks["LA"]["push"] > 0.05) == (0, True)
    season.on(3, {"DAL": "DAL -10"})
    assert {team: pick["line"] for team, pick in season.picks("--pool", "spread").items()} == {
        "KC": -6.5,
        "DAL": -6,
        "LA": 7,
    }
    season.on(6)
    marks = season.score()
    assert [one["outcome"] for one in marks["weeks"][0]["games"]] == ["won", "push", "lost"]
    assert (marks["points"], marks["most_points"]) == (1.5, 3)


def test_a_survivor_pool_keeps_its_teams(season):
    (team,) = season.picks("--pool", "survivor")
    options = season.pool["options"]
    assert (len(options), options[0]["team"], [week for week, _, _ in options[0]["plan"]]) == (
        3,
        team,
        [7, 8],
    )
    assert list(season.picks("--pool", "survivor", "--pick", "chiefs")) == ["KC"]
    season.on(3, {"BUF": "BUF -20"})
    assert season.picks("--pool", "survivor")["KC"]["kept"]
    season.on(6)
    assert "still in, with 1 week won" in season.run("score").out
    season.on(0, week=7)
    Path(".headway/pools/survivor.toml").write_text('kind = "survivor"\nused = ["Bills"]\n')
    season.picks("--pool", "survivor", "--pick", "DAL")
    assert season.pool["used"] == ["BUF", "KC"]
    assert not {"BUF", "KC"} & {one["team"] for one in season.pool["options"]}
    assert "KC has been used" in season.run("week", "--pool", "survivor", "--pick", "KC").err
    season.on(6, week=7)
    assert season.run("score", "--week", 7, "--json").lines[-1]["out_in_week"] == 7


def test_own_picks_last_until_they_are_taken_back(season):
    assert season.ranks("--pick", "PHI=3") == {"PHI": 3, "KC": 2, "BUF": 1}
    assert season.ranks("--pick", "LV") == {"PHI": 3, "BUF": 2, "LV": 1}
    assert season.ranks("--pick", "none") == {"KC": 3, "BUF": 2, "DAL": 1}
    season.on(3)
    assert "they are on KC" in season.run("week", "--pick", "PHI=3").err
    season.picks("--pick", "PHI")
    season.on(6)
    score = season.score()
    assert (score["points"], score["correct"]) == (6, 2)


@pytest.mark.parametrize(
    ("flags", "text", "complaint"),
    [
        ("--pick SF", "", "SF has no game to pick"),
        ("--pick Chefs", "", "Chefs"),
        ("--pick KC --pick LV", "", "picked twice"),
        ("--pick KC=4", "", "from 1 to 3"),
        ("--pick KC=2 --pick BUF=2", "", "they are on KC"),
        ("--pool straight --pick KC=2", "", "no points to give"),
        ("--pool survivor --pick KC,BUF", "", "one team a week"),
        ("--entries 9", "", "goes with --pool"),
        ("--pool straight --entries 1", "", "from 2 to 10,000"),
        ("--lines file", "", "goes with --pool spread"),
        ("--pool spread --lines file", "team,line\nKC,-3\nLV,-3", "line 3: The lines of LV and KC"),
        ("--pool spread --lines file", "team,spread\nKC,-3", "no column line"),
        ("--pool spread --lines file", "team,line\nKC,-3.2", "half points"),
        ("--pool straight --shares file", "team,share\nKC,90\nLV,90", "add up to 180%"),
        ("--pool straight --shares file", "team,share\nNew York,90", "NYG, NYJ"),
        ("--pool-file file", 'kind = "straight"\nentries = 1', "line 2: entries must be from 2"),
        ("--pool-file file", "version = 2", "Upgrade"),
        ("--pool spread --pool-file file", 'kind = "straight"', "not a spread one"),
        ("--pool-file file", 'kind = "survivor"\nused = ["KC", "SF", "GB", "NE", "NO", "TB"]', "new season"),
        ("--pool-file other", "", "To start one"),
    ],
)
def test_a_mistake_is_named_before_anything_is_stored(season, flags, text, complaint):
    Path("file").write_text(text)
    ran = season.run("week", *flags.split())
    assert (ran.status, complaint in ran.err, Path(".headway").exists()) == (2, True, False), ran.err


@pytest.mark.parametrize("kind", ["straight", "confidence", "spread", "survivor"])
def test_each_pool_is_backtested_and_written_to_files(season, kind):
    flags = ["--games", "games.csv", "--seasons", SEASON, "--weeks", "1-3", "--pool", kind]
    played = call("pickem", "backtest", *flags, "--json").json["pool"]["played"]
    if kind == "spread":
        assert played["won"] + played["lost"] + played["pushes"] == 9
    elif kind == "survivor":
        assert played["seasons"][0]["weeks"] == 3
    else:
        assert (played[0]["results"], played[0]["ratio"]["low"] > 1) == ("drawn", True)
    assert f"market in a {kind} pool" in call("pickem", "show").out
    assert season.run("week", "--pool", kind, "--out", "a.html", "--out", "a.csv").status == 0
    assert f"{kind} pool" in Path("a.html").read_text()
    assert len(Path("a.csv").read_text().splitlines()) == (2 if kind == "survivor" else 4)


def test_a_game_has_begun_by_its_present_kickoff(season, monkeypatch):
    assert season.ranks() == {"KC": 3, "BUF": 2, "DAL": 1}
    moved = [(*game[:3], days, game[4]) for game, days in zip(GAMES, (4, 1, 4.5), strict=True)]
    monkeypatch.setitem(globals(), "GAMES", moved)
    season.on(3, {"KC": "KC -1"})
    picks = season.picks()
    assert {team: (one["rank"], one["kept"]) for team, one in picks.items()} == {
        "DAL": (3, False),
        "BUF": (2, True),
        "KC": (1, False),
    }


@pytest.mark.parametrize("flags", [[], ["--pool", "survivor"]])
def test_a_pick_that_replaces_a_locked_one_says_so_and_can_be_taken_back(season, flags):
    season.picks(*flags, "--pick", "KC")
    season.on(3)
    assert "KC was picked when its game began" in season.run("week", *flags, "--pick", "LV").out
    assert season.picks(*flags)["LV"]["kept"]
    assert season.picks(*flags, "--pick", "none")["KC"]["kept"]


def test_other_columns_and_mixed_units_are_read(season):
    Path("shares.csv").write_text("week,team,opponent,share\n6,KC,LV,0.5\n6,BUF,LA,100%\n")
    picks = season.picks("--pool", "straight", "--shares", "shares.csv", "--pick", "LV,LA")
    assert (picks["LV"]["upset"]["share"], picks["LA"]["upset"]["share"]) == (0.5, 0)
