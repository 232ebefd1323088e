"""The typed call that picks one game freely."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, create_model

from headway.apps.pickem.analyst import NICKNAMES, Nickname
from headway.apps.pickem.data.teams import name_of
from headway.apps.pickem.forecasts import Forecast
from headway.apps.pickem.game_info import GameInfo
from headway.apps.pickem.predictor import News, describe_statistics
from headway.core.context import Context
from headway.core.text import excerpt, to_json
from headway.files.prompts import Prompts
from headway.models.typed import TypedCall

_Reason = Annotated[str, Field(json_schema_extra={"maxLength": 160})]
_Reasons = Annotated[list[_Reason], Field(min_length=1, json_schema_extra={"maxItems": 2})]
PROMPTS = Prompts(__file__)


class Finding(BaseModel):
    kind: Literal["nfl", "college", "fantasy", "other"]
    team: Nickname
    summary: Annotated[str, Field(json_schema_extra={"maxLength": 240})]


@dataclass(frozen=True, slots=True)
class Prediction:
    winner: str
    chance: float
    reasons: list[str]


async def predict(game_info: GameInfo, news: News, hide_names: bool, context: Context) -> Prediction:
    teams = game_info.match.teams
    names = ["Team H", "Team A"] if hide_names else list(map(name_of, teams))
    winner: Any = Literal[tuple(names)]
    verdict = create_model(
        "Verdict",
        winner=(winner, ...),
        percent=(Annotated[int, Field(ge=50, le=99)], ...),
        reasons=(_Reasons, ...),
    )
    prompt = PROMPTS.text("predictor").replace(
        "{game_info}", "\n".join(_brief(game_info, news, names, hide_names))
    )
    said = (await TypedCall[Any](verdict, analysis_characters=400).ask(context, prompt)).conclusion
    return Prediction(
        teams[names.index(said.winner)], said.percent / 100, [excerpt(one, 400) for one in said.reasons]
    )


def _brief(game_info: GameInfo, news: News, names: list[str], hide_names: bool) -> Iterator[str]:
    match = game_info.match
    where = "on a neutral field against" if match.neutral else "at home to"
    yield f"{names[0]} {where} {names[1]}" + ("." if hide_names else f", {match.week}.")
    for side, team in enumerate(match.teams):
        yield f"\n{names[side]}"
        yield from describe_statistics(game_info.statistics[side], match.week.season)
        if match.quarterbacks[side] and not hide_names:
            yield f"Quarterback: {excerpt(match.quarterbacks[side], 60)}"
        hurt = [one for one in game_info.injuries if one.team == team]
        told = [
            " ".join([one.position, *([one.player] if not hide_names else []), f"({one.status})"])
            for one in hurt
        ]
        if told:
            yield f"Injuries: {', '.join(told)}"
        for article, finding in news:
            if NICKNAMES.get(finding.team) == team:
                day = time.strftime("%d %B", time.gmtime(article.time))
                yield f"News of {day}: {to_json(excerpt(finding.summary, 400))}"
    prior = _prior(game_info)
    if prior is None:
        yield "\nPrior: none."
    else:
        favourite = names[prior.home_wins < 0.5]
        yield f"\nPrior: {favourite} wins, {max(prior.home_wins, 1 - prior.home_wins):.0%}."


def _prior(game_info: GameInfo) -> Forecast | None:
    if any(game_info.statistics):
        return game_info.forecasts["ratings"]
    return None if game_info.match.spread is None else game_info.forecasts["market"]
