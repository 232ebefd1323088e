"""Read ESPN's unofficial JSON. What does not have the known shape is an error, never a guess."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from headway.apps.pickem.data.entities import Article, Injury, Match, Result, Schedule, Week
from headway.apps.pickem.data.teams import TEAMS, by_espn_id, franchise
from headway.core.errors import HeadwayError
from headway.core.text import excerpt

T = TypeVar("T")
REGULAR_SEASON, POSTSEASON = 2, 3
_ROUNDS = 4
LONGEST_ARTICLE = 4000
_WRONG_SHAPE = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


class ChangedShape(HeadwayError):
    pass


def scoreboard_query(week: Week, rounds: Sequence[int] | None = None) -> str:
    """`rounds` has ESPN's number of each playoff round."""
    round_ = week.number - week.last_regular
    rounds = rounds or _usual_rounds(week.season)
    kind, number = (POSTSEASON, rounds[round_ - 1]) if round_ > 0 else (REGULAR_SEASON, week.number)
    return f"?dates={week.season}&seasontype={kind}&week={number}"


def _usual_rounds(season: int) -> list[int]:
    """For a scoreboard with no calendar. Up to 2025 the Pro Bowl had a week of its own."""
    return [1, 2, 3, 5 if season <= 2025 else 4]


def _rounds(payload: Any, season: int) -> list[int]:
    with suppress(*_WRONG_SHAPE):
        league = payload["leagues"][0]
        (part,) = (one for one in league["calendar"] if int(one["value"]) == POSTSEASON)
        rounds = [int(one["value"]) for one in part["entries"] if "pro bowl" not in one["label"].lower()]
        if len(rounds) == _ROUNDS and int(league["season"]["year"]) == season:
            return rounds
    return _usual_rounds(season)


def read_rounds(season: int, file: Path) -> list[int]:
    return _reader("scoreboard")(lambda payload: _rounds(payload, season))(file)


def _reader(what: str) -> Callable[[Callable[[Any], T]], Callable[[Path], T]]:
    def decorate(parse: Callable[[Any], T]) -> Callable[[Path], T]:
        @wraps(parse)
        def read(file: Path) -> T:
            try:
                return parse(json.loads(file.read_bytes()))
            except _WRONG_SHAPE as error:
                cause = f"there is no {error}" if isinstance(error, KeyError) else excerpt(str(error), 100)
                raise ChangedShape(
                    f"ESPN's {what} has a shape that Headway does not know ({cause})."
                ) from None

        return read

    return decorate


@_reader("scoreboard")
def read_scoreboard(payload: Any) -> Schedule | None:
    """None outside the season."""
    matches, results, skipped, week = [], [], [], None
    for event in _listed(payload["events"]):
        season, number = event["season"], int((event.get("week") or payload["week"])["number"])
        if season["type"] not in range(1, 5):
            raise ValueError(f"a season has the type {season['type']!r}")
        playoff = season["type"] == POSTSEASON
        rounds = _rounds(payload, int(season["year"])) if playoff else []
        if season["type"] != REGULAR_SEASON and number not in rounds:
            continue
        game = event["competitions"][0]
        sides = {competitor["homeAway"]: competitor for competitor in game["competitors"]}
        if sides["home"]["team"]["abbreviation"] in ("AFC", "NFC"):  # The Pro Bowl, in a round's week
            continue
        week = Week(int(season["year"]), number)
        week = Week(week.season, week.last_regular + 1 + rounds.index(number)) if playoff else week
        home, away = (_team(sides[side]["team"]) for side in ("home", "away"))
        status = event["status"]["type"]
        if status["state"] not in ("pre", "in", "post"):
            raise ValueError(f"a game is in the state {status['state']!r}")
        if not (home and away):
            skipped.append(f"{away or 'TBD'} at {home or 'TBD'}: its teams are not decided.")
        elif status["state"] == "post" and not status["completed"]:
            skipped.append(
                f"{away} at {home}: {excerpt(status.get('description', 'not played'), 40).lower()}."
            )
        else:
            match = Match(
                f"{week.season}_{week.number:02}_{away}_{home}",
                week,
                _moment(event["date"]),
                home,
                away,
                neutral=bool(game.get("neutralSite")),
                playoff=playoff,
                time_known=bool(game.get("timeValid", True)),
                # Once a game is under way, its line knows the score.
                spread=_spread(game, home, away) if status["state"] == "pre" else None,
                total=_total(game) if status["state"] == "pre" else None,
            )
            matches.append(match)
            if status["completed"]:
                results.append(Result(match, (int(sides["home"]["score"]), int(sides["away"]["score"]))))
    ordered = tuple(sorted(matches, key=lambda match: (match.kickoff, match.home)))
    byes = sorted(filter(None, map(_team, (payload.get("week") or {}).get("teamsOnBye", ()))))
    return week and Schedule(week, ordered, tuple(results), tuple(skipped), tuple(byes))


@_reader("list of injuries")
def read_injuries(payload: Any) -> list[Injury]:
    entries = []
    for group in _listed(payload["injuries"]):
        about = group.get("team", group)
        named = (team.code for team in TEAMS.values() if team.name == about.get("displayName"))
        team = by_espn_id(about.get("id")) or next(named, None) or _team(about) or ""
        entries += [(team, entry) for entry in _listed(group["injuries"])]
    return [injury for injury in _readable(entries, _injury) if injury.status.lower() != "active"]


@_reader("news")
def read_news(payload: Any) -> list[Article]:
    return _readable(_listed(payload["articles"]), _article)


def _readable(items: list[Any], read: Callable[[Any], T]) -> list[T]:
    """One odd item costs only itself. If none can be read, the shape has changed."""
    found = []
    for item in items:
        with suppress(*_WRONG_SHAPE):
            found.append(read(item))
    return found or [read(item) for item in items[:1]]


def _injury(listed: tuple[str, Any]) -> Injury:
    team, entry = listed
    position = excerpt((entry["athlete"].get("position") or {}).get("abbreviation", ""), 5)
    reported = _moment(entry["date"]) if entry.get("date") else None
    return Injury(
        team, excerpt(entry["athlete"]["displayName"], 60), position, excerpt(entry["status"], 30), reported
    )


def _article(item: Any) -> Article:
    links = item.get("links", {})
    return Article(
        str(item.get("id") or item["headline"]),
        excerpt(item["headline"]),
        excerpt(item.get("description") or "", LONGEST_ARTICLE),
        max(_moment(item["published"]), _moment(item.get("lastModified") or item["published"])),
        _link(links.get("web", {})),
        tuple(filter(None, (by_espn_id(tag.get("teamId")) for tag in item.get("categories", ())))),
        "" if item.get("type") == "Media" else _link(links.get("api", {}).get("self", {})),
    )


@_reader("article")
def read_body(payload: Any) -> str:
    story = payload["headlines"][0]["story"][: LONGEST_ARTICLE * 8]
    return excerpt(html.unescape(re.sub(r"<[^<>]*>", " ", story)), LONGEST_ARTICLE)


def _listed(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError(f"{type(value).__name__} where a list was")
    return value


def _team(team: Any) -> str | None:
    """None for a place that no team has won yet."""
    code = franchise(team["abbreviation"])
    if code not in TEAMS and not (code == "TBD" or str(team.get("id", "")).startswith("-")):
        raise ValueError(f"no team is called {code}")
    return code if code in TEAMS else None


def _spread(game: Any, home: str, away: str) -> float | None:
    """`details` names the favourite, as in "KC -6.5", so it has no sign to get wrong."""
    odds: dict[str, Any] = next(iter(game.get("odds") or ()), {})
    details = str(odds.get("details", "")).strip().upper()
    found = re.fullmatch(r"(\w+) -(\d\d?(?:\.\d+)?)", details)
    if found and franchise(found[1]) in (home, away):
        return float(found[2]) * (1 if franchise(found[1]) == home else -1)
    if odds.get("spread") is not None and abs(float(odds["spread"])) < 60:
        return 0.0 - float(odds["spread"])
    return 0.0 if details in ("EVEN", "PK") else None


def _total(game: Any) -> float | None:
    with suppress(*_WRONG_SHAPE):
        if 0 < (total := float(game["odds"][0]["overUnder"])) < 150:
            return total
    return None


def _moment(written: str) -> float:
    moment = datetime.fromisoformat(written)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _link(link: Any) -> str:
    address = str(link.get("href", ""))
    return address if re.fullmatch(r"https?://[!-~]{1,500}", address) else ""
