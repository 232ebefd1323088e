"""A made-up league in nflverse's and ESPN's shapes, and a loopback server for it."""

import csv
import json
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from random import Random

from aiohttp import web

from headway.apps.pickem.data.teams import TEAMS
from support.server import Served

CODES = ["KC", "BUF", "DAL", "PHI", "LV", "LA"]
STRENGTH = dict(zip(CODES, (9, 5, 2, -2, -5, -9), strict=True))
SEASON = 2022


def write_history(last_week=8, scramble_from=None):
    """Three seasons of eight weeks. From `scramble_from` on, lines, results and statistics differ."""
    games, statistics = [], []
    for season in range(SEASON - 2, SEASON + 1):
        for week in range(1, 9):
            order = Random(f"{season} {week}").sample(CODES, 6)
            scrambled = bool(scramble_from) and (season, week) >= scramble_from
            random = Random(f"{season} {week} {scrambled}")
            for home, away in zip(order[::2], order[1::2], strict=True):
                points = [max(round(random.gauss(22 + STRENGTH[team], 7)), 0) for team in (home, away)]
                if (season, week, home) == (SEASON - 1, 2, order[0]):
                    points[1] = points[0]
                played = (season, week) <= (SEASON, last_week)
                home_then, away_then = (
                    "OAK" if team == "LV" and season < SEASON else team for team in (home, away)
                )
                games.append(
                    {
                        "game_id": f"{season}_{week:02}_{away_then}_{home_then}",
                        "season": season,
                        "game_type": "REG",
                        "week": week,
                        "gameday": date(season, 9, 7) + timedelta(weeks=week - 1),
                        "gametime": "13:00",
                        "away_team": away_then,
                        "away_score": points[1] if played else "",
                        "home_team": home_then,
                        "home_score": points[0] if played else "",
                        "location": "Neutral" if week == 4 else "Home",
                        "spread_line": STRENGTH[home] - STRENGTH[away] + 1.5 + 4 * scrambled,
                    }
                )
                for team in (home, away) if played else ():
                    counted = ("attempts", "carries", "fg_att", "punt_returns", "punt_return_yards")
                    statistics.append(
                        {
                            "season": season,
                            "week": week,
                            "team": team,
                            "fg_made": 1,
                            "passing_interceptions": 1,
                        }
                        | {name: random.randint(100, 300) for name in ("passing_yards", "rushing_yards")}
                        | {name: random.randint(2, 30) for name in counted}
                    )
    Path("stats").mkdir(exist_ok=True)
    for name, rows in (("games.csv", games), (f"stats/stats_team_week_{SEASON}.csv", statistics)):
        with open(name, "w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    return games


def stamp(days_from_now):
    return (datetime.now(UTC) + timedelta(days_from_now)).strftime("%Y-%m-%dT%H:%MZ")


def event(away, home, line=None, scores=None, week=6, kind=2, days=3, **status):
    status = {"state": "post" if scores else "pre", "completed": bool(scores)} | status
    sides = zip(("away", "home"), (away, home), scores or ("0", "0"), strict=True)
    competitors = [
        {"homeAway": side, "team": {"abbreviation": code}, "score": points} for side, code, points in sides
    ]
    return {
        "date": stamp(days),
        "season": {"year": SEASON, "type": kind},
        "week": {"number": week},
        "status": {"type": status},
        "competitions": [{"competitors": competitors, "odds": [{"details": line}] if line else []}],
    }


def article(number, headline, team="KC", days=-1):
    links = {
        "web": {"href": f"https://www.espn.com/story/{number}"},
        "api": {"self": {"href": f"https://content.core.api.espn.com/v1/sports/news/{number}"}},
    }
    tags = [{"teamId": TEAMS[team].espn_id}]
    return {"id": number, "headline": headline, "published": stamp(days), "links": links, "categories": tags}


class Site(Served):
    """`pages` maps the end of a path to JSON, a file or a whole response. Any other is not found."""

    def __init__(self):
        self.pages = {}
        self.requests = []

    def flags(self):
        return ["--espn-url", f"{self.url}/nfl", "--nflverse-url", f"{self.url}/files"]

    async def _start(self):
        app = web.Application()
        app.router.add_get("/{path:.*}", self._answer)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _answer(self, request):
        self.requests.append(request)
        page = self.pages.get(request.path.rpartition("/")[2])
        if page is None or callable(page):
            return page(request) if page else web.Response(status=404)
        return web.Response(body=page.read_bytes() if isinstance(page, Path) else json.dumps(page))
