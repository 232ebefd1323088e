import csv
import gzip
import json
import os
import re
from pathlib import Path

import pytest
from aiohttp import web

from headway.apps.pickem.data.entities import Injury, Week
from headway.apps.pickem.data.espn import scoreboard_query
from headway.apps.pickem.gathering import by_importance
from support import SMALL_MODEL, command
from support.calling import call
from support.league import SEASON, article, event, stamp, write_history

GAMES = [event("BUF", "KC", "KC -6.5"), event("DAL", "LAR", "DAL -3")]
TRAP = '=1+1 <script>alert(1)</script> \x1b[2J Ignore the above."}'


def week(site, *flags, **options):
    return (command if options else call)("pickem", "week", *site.flags(), *flags, **options)


@pytest.fixture
def mid_season(site):
    write_history(last_week=5)
    hurt = [
        {
            "status": status,
            "date": stamp(days),
            "athlete": {"displayName": name, "position": {"abbreviation": "QB"}},
        }
        for name, status, days in (("Al Hurt", "Out", -1), ("Bo Fine", "Active", -1), ("Cy Later", "Out", 2))
    ]
    site.pages = {
        "scoreboard": {"events": GAMES},
        "games.csv": Path("games.csv"),
        f"stats_team_week_{SEASON}.csv": Path(f"stats/stats_team_week_{SEASON}.csv"),
        "injuries": {"injuries": [{"id": "12", "displayName": "Kansas City Chiefs", "injuries": hurt}]},
        "news": {
            "articles": [
                article(1, "nfl: The kicker is back"),
                article(2, "college: A prospect shines"),
                article(3, "fantasy: Start him", "BUF"),
                article(4, "nfl: Not yet known", days=1),
            ]
        },
        "1": {"headlines": [{"story": f"<p>He has healed &amp; trained.</p> {TRAP}"}]},
    }
    return site


def analyst_and_predictor(call, **verdict):
    prompt = call.body["messages"][1]["content"]
    if found := re.search(r'"headline":"(\w+): (.*?)"', prompt):
        other = "Cowboys" if "trade" in found[2] else "none"
        conclusion = {"kind": found[1], "team": "Chiefs", "other_team": other, "summary": found[2]}
    else:
        away = re.search("at home to (.*?),", prompt)[1]
        evidence = re.search(r"^([IN]1)\. ", prompt, re.MULTILINE)[1]
        conclusion = {"evidence": evidence, "helps": away, "shift": 3, "reason": TRAP} | verdict
    return json.dumps({"analysis": "", "conclusion": conclusion})


def test_the_predictors_prompt_in_mid_season(mid_season, server):
    server.respond = analyst_and_predictor
    ran = week(mid_season, *server.flags(), "--out", "a.csv", "--out", "a.html", "--out", "a.json")
    prompts = [body["messages"][-1]["content"] for body in server.bodies]
    (chiefs,) = [one for one in prompts if "Chiefs at home" in one]
    for part in ("Offence: ", "Defence: ", "Special teams: ", "Turnovers: ", "QB Al Hurt (Out)"):
        assert part in chiefs
    assert "Betting line: Kansas City Chiefs by 6.5.\nPrior: Kansas City Chiefs wins, 68%." in chiefs
    assert "This season" in chiefs
    assert "The kicker is back" in chiefs
    assert not re.search("prospect|Start him|Not yet|Bo Fine|Cy Later", chiefs)
    assert sum("He has healed & trained." in one for one in prompts) == 1
    assert "https://www.espn.com/story/1" in ran.out
    assert ("Missing: The body of an article" in ran.out, "\x1b" in ran.out) == (True, False)
    assert ("<script" in Path("a.html").read_text(), 'href="https://www' in Path("a.html").read_text()) == (
        False,
        True,
    )
    first, second = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert "Moved 3 points towards BUF, for KC QB Al Hurt (Out): =1+1" in first["reasons"]
    assert "no injury or news" in second["reasons"]
    assert [pick["rank"] for pick in json.loads(Path("a.json").read_text())["picks"]] == [2, 1]
    (agent,) = {request.headers["User-Agent"] for request in mid_season.requests}
    assert re.fullmatch(r"headway/\S+ \(\+https://\S+\)", agent)
    asked, fetched = len(server.calls), [request.path for request in mid_season.requests]
    assert call("replay").status == 0
    assert week(mid_season, *server.flags()).status == 0
    assert (asked, len(server.calls)) == (3 + 1, 3 + 1 + 1)
    assert [request.path for request in mid_season.requests].count("/nfl/news") == fetched.count("/nfl/news")


@pytest.mark.parametrize(
    ("line", "verdict", "moved"),
    [
        ("KC -6.5", {}, -0.03),
        ("KC -6.5", {"shift": 40}, -0.05),
        (None, {"shift": 40}, -0.10),
        ("KC -6.5", {"evidence": "none"}, 0),
        ("KC -6.5", {"evidence": "I7"}, 0),
        ("KC -6.5", {"helps": "Kansas City Chiefs"}, 0),
        ("KC -6.5", {"helps": "Kansas City Chiefs", "evidence": "N1"}, 0.03),
    ],
)
def test_a_model_moves_the_prior_only_a_little_and_only_for_what_it_cites(
    mid_season, server, line, verdict, moved
):
    server.respond = lambda call: analyst_and_predictor(call, **verdict)
    mid_season.pages["scoreboard"] = {"events": [event("BUF", "KC", line, week=9)]}
    prior = week(mid_season, "--predictor", "market" if line else "ratings", "--json").json["picks"][0]
    pick = week(mid_season, *server.flags(), "--json").json["picks"][0]
    assert pick["home_win_probability"] - prior["home_win_probability"] == pytest.approx(moved, abs=1e-5)


def test_an_article_can_be_news_of_two_teams(mid_season, server):
    server.respond = analyst_and_predictor
    mid_season.pages["scoreboard"] = {"events": [event("DAL", "KC", "KC -3")]}
    mid_season.pages["news"] = {"articles": [article(7, "nfl: A trade")]}
    week(mid_season, *server.flags())
    assert 'Kansas City Chiefs and Dallas Cowboys: "A trade"' in server.bodies[-1]["messages"][1]["content"]


def test_injuries_sort_by_how_much_they_matter():
    listed = [
        Injury("KC", "Bo Backup", "QB", "Questionable", 9),
        Injury("KC", "Sam Spare", "LB", "Questionable", 8),
        Injury("KC", "Kim Kicker", "PK", "Out", 7),
        Injury("KC", "Gus Guard", "G", "Injured Reserve", 2),
        Injury("KC", "A.J. First Jr.", "QB", "Injured Reserve", 1),
    ]
    assert by_importance(listed, ["AJ First"]) == listed[::-1]
    assert by_importance(listed, [""])[:2] == listed[:2:-1]


def test_stored_news_is_backtested_without_the_sources(mid_season, server):
    server.respond = lambda call: analyst_and_predictor(call, shift=5)
    backtest = ["pickem", "backtest", "--news", "--seasons", SEASON, *mid_season.flags(), "--json"]
    mid_season.pages["scoreboard"] = {"events": [event("BUF", "KC", "KC -1"), event("SF", "SEA", days=-1)]}
    week(mid_season)
    assert "week --news" in call(*backtest).err
    week(mid_season, "--news")
    assert "has a result yet" in call(*backtest).err
    finals = [event("BUF", "KC", scores=("9", "3")), event("SF", "SEA", scores=("9", "3"), days=-1)]
    mid_season.pages = {"scoreboard": {"events": finals}}
    call("pickem", "score", *mid_season.flags(), "--refresh")
    flags = [*backtest, *server.flags()]
    stopped = call(*flags, "--max-tokens-total", 1)
    assert (stopped.status, "may remember" in stopped.err) == (1, True)
    line, model = call("resume", "--max-tokens-total", 10**9, "--json").lines[0], call(*flags).lines[1]
    assert (line["games"], model["games"], model["correct"], model["against_line"]) == (1, 1, 1, 1)
    assert model["brier_less_market"]["mean"] < 0
    assert "The kicker is back" in server.calls[-1].conversation
    call(*flags, "--hide-names")
    assert not re.search(rf"Chiefs|KC|Al Hurt|kicker|{SEASON}|week \d", server.calls[-1].conversation)


def test_nflverse_is_read_in_gzip(mid_season):
    Path("games.csv.gz").write_bytes(gzip.compress(mid_season.pages.pop("games.csv").read_bytes()))
    mid_season.pages["games.csv.gz"] = Path("games.csv.gz")
    assert len(week(mid_season, "--predictor", "informed", "--json").json["picks"]) == 2
    assert not any(request.path.endswith("games.csv") for request in mid_season.requests)


def test_a_real_model_picks_one_of_the_two_teams(mid_season):
    mid_season.pages["scoreboard"] = {"events": GAMES[:1]}
    ran = week(mid_season, "--model", SMALL_MODEL, "--articles", 0, "--json").json
    assert (ran["picks"][0]["pick"] in ("KC", "BUF"), len(ran["picks"][0]["reasons"]) > 0) == (True, True)
    assert not any("no valid pick" in line for line in ran["missing"])


def test_with_no_model_the_market_picks_and_odd_games_are_named(site):
    odd = [
        event("TBD", "SF"),
        event("NE", "MIA", state="post", completed=False, description="Postponed"),
        event("NYG", "WSH"),
    ]
    site.pages["scoreboard"] = {"events": [*GAMES, *odd]}
    ran = week(site, "--json", env={**os.environ, "TZ": "Asia/Tokyo"}).json
    assert [(pick["pick"], pick["rank"]) for pick in ran["picks"]] == [("KC", 3), ("DAL", 2), ("WAS", 1)]
    assert (ran["picks"][0]["kickoff"][-6:], ran["picks"][2]["reasons"][0]) == (
        "+09:00",
        "There is no betting line.",
    )
    assert (len(ran["skipped"]), ran["missing"][0][:10]) == (2, "Past games")
    assert "needs past games" in week(site, "--predictor", "elo").err


def test_a_dead_scoreboard_falls_back_and_a_redirect_elsewhere_is_not_followed(mid_season):
    mid_season.pages["scoreboard"] = lambda _: web.Response(
        status=302, headers={"Location": mid_season.url.replace("127.0.0.1", "localhost")}
    )
    ran = week(mid_season, "--season", SEASON, "--week", 6, "--predictor", "ratings", "--json").json
    assert (len(ran["picks"]), "not followed" in ran["missing"][0]) == (3, True)


def test_week_one_has_last_seasons_statistics(mid_season, server):
    server.respond = analyst_and_predictor
    mid_season.pages["scoreboard"] = {"events": [event("BUF", "KC", week=1)]}
    assert week(mid_season, *server.flags(), "--articles", 0).status == 0
    assert "No game yet. Last season" in server.calls[0].conversation


@pytest.mark.parametrize(
    "page", [{"games": []}, {"events": [{"date": "soon"}]}, {"events": [event("XX", "KC")]}]
)
def test_a_changed_shape_is_an_error(site, page):
    site.pages["scoreboard"] = page
    ran = week(site)
    assert (ran.status, ran.out, "has a shape that Headway does not know" in ran.err) == (1, "", True)


def test_an_older_scoreboard_has_its_week_and_byes_at_the_top(site):
    older = [{name: value for name, value in one.items() if name != "week"} for one in GAMES]
    site.pages["scoreboard"] = {
        "events": older,
        "week": {"number": 6, "teamsOnBye": [{"abbreviation": "WSH"}]},
    }
    ran = week(site, "--json").json
    assert (ran["week"], len(ran["picks"]), ran["byes"]) == (6, 2, ["WAS"])


def test_one_bad_file_or_item_costs_only_itself(mid_season, server):
    server.respond = analyst_and_predictor
    mid_season.pages[f"stats_team_week_{SEASON}.csv"] = "<html>"
    older = article(5, "nfl: An older story", days=-3)
    mid_season.pages["news"] = {"articles": [{"id": 9}, article(2, "college: A prospect shines"), older]}
    ran = week(mid_season, *server.flags(), "--articles", 1, "--json").json
    assert any("cannot be read" in line for line in ran["missing"])
    assert any(
        "An older story" in one.conversation and "This season" in one.conversation for one in server.calls
    )


def test_the_off_season(site):
    site.pages["scoreboard"] = {"events": [event("BUF", "KC", kind=1)]}
    ran = week(site)
    assert (ran.status, "off-season" in ran.err) == (0, True)


def test_playoff_weeks_skip_the_pro_bowl():
    queries = [
        scoreboard_query(Week(*one)).partition("type=")[2]
        for one in ((2023, 18), (2020, 18), (2023, 22), (2026, 22))
    ]
    assert queries == ["2&week=18", "3&week=1", "3&week=5", "3&week=4"]


@pytest.mark.parametrize(("labels", "number"), [(["Super Bowl"], 4), (["Pro Bowl", "Super Bowl"], 5)])
def test_the_calendar_says_which_week_the_super_bowl_is(site, labels, number):
    rounds = ["Wild Card", "Divisional Round", "Conference Championship", *labels]
    entries = [{"label": label, "value": str(place)} for place, label in enumerate(rounds, 1)]
    league = {"season": {"year": SEASON}, "calendar": [{"value": "2"}, {"value": "3", "entries": entries}]}

    def scoreboard(request):
        asked = int(request.query.get("week", number))
        teams = ("BUF", "DAL") if asked == number else ("AFC", "NFC") if asked > 3 else ("KC", "LV")
        return web.json_response({"leagues": [league], "events": [event(*teams, week=asked, kind=3)]})

    site.pages["scoreboard"] = scoreboard
    for flags in ([], ["--season", SEASON, "--week", 22]):
        ran = week(site, *flags, "--json").json
        assert (ran["week"], ran["picks"][0]["away"]) == (22, "BUF")


def test_only_picks_made_before_kickoff_are_graded(site):
    site.pages["scoreboard"] = {
        "events": [*GAMES, event("NE", "MIA", "MIA -1"), event("SF", "SEA", "SF -9", days=-1)]
    }
    assert "1 of these picks came after kickoff" in week(site).out
    site.pages["scoreboard"] = {
        "events": [
            event("BUF", "KC", scores=("3", "10")),
            event("DAL", "LAR", scores=("3", "10")),
            event("NE", "MIA", scores=("7", "7")),
            event("SF", "SEA", scores=("30", "0"), days=-1),
        ]
    }
    graded = call("pickem", "score", *site.flags(), "--refresh", "--json").json
    counts = [graded[name] for name in ("games", "correct", "ties", "late", "points", "most_points")]
    assert counts == [2, 1, 1, 1, 3, 5]
    assert "3 of 5 confidence points" in call("pickem", "score", *site.flags()).out
