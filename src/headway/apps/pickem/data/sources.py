"""The repositories that are reached over HTTP. Each query takes a moment, and gives nothing later."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import urlsplit

from headway.apps.pickem.data import espn
from headway.apps.pickem.data.entities import Article, Injury, Schedule, Week
from headway.apps.pickem.data.history import History
from headway.apps.pickem.data.nflverse import read_history, read_statistics, statistics_files
from headway.apps.pickem.data.teams import TEAMS
from headway.core.errors import UsageError
from headway.core.threads import in_thread
from headway.files.atomic import write_atomically
from headway.files.places import cache_folder
from headway.files.rows import read_data_text
from headway.net.downloads import Downloads, Unavailable

T = TypeVar("T")
ESPN = "https://site.api.espn.com/apis/site/v2/sports/football/nfl"
NFLVERSE = "https://github.com/nflverse/nflverse-data/releases/download"
_TRUSTED = ("espn.com", "github.com", "githubusercontent.com")
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_SEASONS_OF_STATISTICS = 3
_NEWS_ASKED_FOR = 20
# Long enough for week 1 to hear of the off-season.
_OLDEST_NEWS = 150 * _DAY


@dataclass(frozen=True, slots=True)
class Places:
    """A file that is given is read, and one that is not is downloaded."""

    games: Path | None = None
    stats: Path | None = None
    espn_url: str = ESPN
    nflverse_url: str = NFLVERSE


class Sources:
    """Use it as `async with`. What cannot be had is left out, and said in `missing`."""

    def __init__(self, places: Places, refresh: bool = False) -> None:
        self._places = places
        self._downloads = Downloads(cache_folder("downloads"), _TRUSTED, refresh)
        self._failures: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._bodies: dict[str, asyncio.Task[Article]] = {}
        self._injuries: list[Injury] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._downloads.__aexit__()

    @property
    def missing(self) -> list[str]:
        lines = []
        for (what, why), which in sorted(self._failures.items()):
            listed = ", ".join(sorted(which)) if len(which) <= 4 else f"{len(which)} of them"
            lines.append(f"{what}{f' ({listed})' if listed else ''}: {why}")
        return [*lines, *sorted(set(self._downloads.stale))]

    async def schedule(self, week: Week | None) -> Schedule | None:
        """ESPN's present week, unless one is named. It raises if that cannot be had."""
        rounds = None
        if week and week.number > week.last_regular:
            first = Week(week.season, week.last_regular + 1)
            rounds = await self._scoreboard(
                espn.scoreboard_query(first), partial(espn.read_rounds, week.season)
            )
        return await self._scoreboard(
            espn.scoreboard_query(week, rounds) if week else "", espn.read_scoreboard
        )

    async def _scoreboard(self, query: str, reader: Callable[[Path], T]) -> T:
        return await self._downloads.read(self._espn(f"scoreboard{query}"), 5 * _MINUTE, reader)

    async def history(self, seasons: range) -> History:
        """With statistics for these seasons and a few before. It raises if there is no games file."""
        games, stats = await self.history_files(seasons)
        return await in_thread(partial(read_history, games, statistics_files(stats) if stats else ()))

    async def history_files(self, seasons: range) -> tuple[Path, Path | None]:
        """The games file and the folder of statistics. Given a games file, nothing is downloaded."""
        places = self._places
        if places.games:
            return places.games, places.stats
        wanted = range(seasons.start - _SEASONS_OF_STATISTICS, seasons.stop)
        source = blake2b(places.nflverse_url.encode(), digest_size=4).hexdigest()
        folder = cache_folder("nflverse") / f"{source}-{wanted.start}-{wanted.stop}"

        async def copy(path: str, check: Callable[[Path], object] = read_statistics) -> Path:
            reader = partial(_checked, check)
            try:  # A quarter of the size. A mirror may have only the plain file.
                text = await self._downloads.read(self._nflverse(f"{path}.gz"), 6 * _HOUR, reader)
            except (Unavailable, espn.ChangedShape):
                text = await self._downloads.read(self._nflverse(path), 6 * _HOUR, reader)
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / path, text)
            return folder / path

        games = await copy("schedules/games.csv", read_history)
        found = await asyncio.gather(
            *(
                self.or_missing(
                    copy(f"stats_team/stats_team_week_{season}.csv"), "Team statistics", str(season)
                )
                for season in (() if places.stats else wanted)
            )
        )
        return games, folder / "stats_team" if any(found) else places.stats

    async def injuries(self, team: str, moment: float) -> list[Injury]:
        if self._injuries is None:
            reading = self._downloads.read(self._espn("injuries"), 15 * _MINUTE, espn.read_injuries)
            self._injuries = await self.or_missing(reading, "Injuries") or []
        # One with no date is known only now.
        undated = time.time() - _MINUTE * 15
        return [one for one in self._injuries if one.team == team and (one.reported or undated) <= moment]

    async def articles(self, team: str, moment: float, most: int) -> list[Article]:
        """The newest that are tagged with the team, or with none, and their bodies."""
        url = self._espn(f"news?limit={_NEWS_ASKED_FOR}&team={TEAMS[team].espn_id}")
        listed = await self.or_missing(self._downloads.read(url, 15 * _MINUTE, espn.read_news), "News", team)
        known = [
            article
            for article in listed or ()
            if moment - _OLDEST_NEWS <= article.time <= moment and team in (article.tagged or [team])
        ]
        newest = sorted(known, key=lambda article: -article.time)[:most]
        for article in newest:
            if article.id not in self._bodies:
                self._bodies[article.id] = asyncio.create_task(self._with_body(article))
        return [await self._bodies[article.id] for article in newest]

    async def or_missing(self, work: Awaitable[T], what: str, which: str = "") -> T | None:
        try:
            return await work
        except (Unavailable, espn.ChangedShape) as error:
            self.note_missing(what, error, which)
            return None

    def note_missing(self, what: str, error: Exception, which: str = "") -> None:
        self._failures[what, str(error)] += [which] if which else []

    async def _with_body(self, article: Article) -> Article:
        if not article.body_link:
            return article
        reading = self._body(article.body_link, article.time)
        body = await self.or_missing(reading, "The body of an article, so only its lead was read", article.id)
        return replace(article, text=body or article.text)

    async def _body(self, link: str, changed: float) -> str:
        if self._places.espn_url != ESPN:  # A mirror serves the bodies too, and ESPN is not contacted.
            base = urlsplit(self._places.espn_url)
            link = f"{base.scheme}://{base.netloc}/{link.split('/', 3)[3] if link.count('/') > 2 else ''}"
        elif not self._downloads.trusts(link := link.replace("http://", "https://", 1)):
            raise Unavailable("Its link does not lead to ESPN.")
        # The fragment is not sent. It makes a changed article a new entry in the cache.
        return await self._downloads.read(
            f"{link.partition('#')[0]}#{changed:.0f}", 30 * _DAY, espn.read_body
        )

    def _espn(self, path: str) -> str:
        return f"{self._places.espn_url.rstrip('/')}/{path}"

    def _nflverse(self, path: str) -> str:
        return f"{self._places.nflverse_url.rstrip('/')}/{path}"


def _checked(check: Callable[[Path], object], file: Path) -> str:
    try:
        check(file)
    except UsageError as error:
        cause = str(error).replace(str(file), file.name.partition("-")[2])
        raise espn.ChangedShape(f"A file of nflverse cannot be read. {cause}") from None
    return read_data_text(file, "file of nflverse")
