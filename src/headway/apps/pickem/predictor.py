"""The typed call that may move one game's prior, by a little and for a cited reason."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from headway.apps.pickem.analyst import PROMPTS, Finding
from headway.apps.pickem.data.entities import Article, Forecast, Injury, Statistics
from headway.apps.pickem.data.teams import name_of
from headway.apps.pickem.game_info import GameInfo
from headway.core.context import Context
from headway.core.text import count, excerpt, to_json
from headway.models.typed import TypedCall

# In percentage points. A line has heard most news already, and ratings have heard none.
MOST_FROM_LINE, MOST_FROM_RATINGS = 5, 10
_Reason = Annotated[str, Field(json_schema_extra={"maxLength": 160})]
News = Sequence[tuple[Article, Finding]]


def prior_of(game_info: GameInfo) -> Forecast:
    """The line's forecast, which with no line is that of `ratings`."""
    return game_info.forecasts["market"]


async def predict(game_info: GameInfo, news: News, hide_names: bool, context: Context) -> Forecast:
    """With nothing to cite, the model is not asked."""
    prior, teams = prior_of(game_info), game_info.match.teams
    names = ["Team H", "Team A"] if hide_names else list(map(name_of, teams))
    hurt = {f"I{number}": one for number, one in enumerate(game_info.injuries, 1)}
    read = {f"N{number}": one for number, one in enumerate(news, 1)}
    if not (hurt or read):
        return Forecast(prior.home_wins, (*prior.reasons, "There is no injury or news to move that."))
    most = MOST_FROM_RATINGS if game_info.match.spread is None else MOST_FROM_LINE
    evidence: Any = Literal[("none", *hurt, *read)]
    team: Any = Literal[tuple(names)]
    # A larger one is cut to the bound, which costs less than asking again.
    size: Any = Field(ge=0, json_schema_extra={"maximum": most})
    verdict = create_model(
        "Verdict",
        evidence=(evidence, ...),
        helps=(team, ...),
        shift=(int, size),
        reason=(_Reason, ...),
    )
    brief = [
        *_game(game_info, names, hide_names),
        *_evidence(hurt, read, dict(zip(teams, names, strict=True)), hide_names),
    ]
    prompt = PROMPTS.text("predictor").replace("{most}", str(most)).replace("{game_info}", "\n".join(brief))
    said = (await TypedCall[Any](verdict, analysis_characters=400).ask(context, prompt)).conclusion
    helped, shift = teams[names.index(said.helps)], min(said.shift, most)
    if said.evidence == "none" or not shift:
        return Forecast(prior.home_wins, (*prior.reasons, "The model found nothing that moves that."))
    if (injury := hurt.get(said.evidence)) and injury.team == helped:
        refused = f"The model would have {helped} gain from its own injury, so nothing was moved."
        return Forecast(prior.home_wins, (*prior.reasons, refused))
    cited = f"{injury.team} {_injury(injury, False)}" if injury else to_json(read[said.evidence][0].headline)
    moved = min(max(prior.home_wins + shift / 100 * (1 if helped == teams[0] else -1), 0.01), 0.99)
    why = f"Moved {count(shift, 'point')} towards {helped}, for {cited}: {excerpt(said.reason, 400)}"
    return Forecast(moved, (*prior.reasons, why))


def _game(game_info: GameInfo, names: list[str], hide_names: bool) -> Iterator[str]:
    match, home_wins = game_info.match, prior_of(game_info).home_wins
    where = "on a neutral field against" if match.neutral else "at home to"
    yield f"{names[0]} {where} {names[1]}" + ("." if hide_names else f", {match.week}.")
    for side in (0, 1):
        yield f"\n{names[side]}"
        yield from describe_statistics(game_info.statistics[side], match.week.season)
        if match.quarterbacks[side] and not hide_names:
            yield f"Quarterback: {excerpt(match.quarterbacks[side], 60)}"
    if match.spread is None:
        yield "\nBetting line: none."
    else:
        line = f"{names[match.spread < 0]} by {abs(match.spread):g}" if match.spread else "even"
        yield f"\nBetting line: {line}."
    yield f"Prior: {names[home_wins < 0.5]} wins, {max(home_wins, 1 - home_wins):.0%}.\n"


def _evidence(
    hurt: dict[str, Injury], read: dict[str, tuple[Article, Finding]], names: dict[str, str], hide_names: bool
) -> Iterator[str]:
    for label, injury in hurt.items():
        day = f", reported on {_day(injury.reported)}" if injury.reported and not hide_names else ""
        yield f"{label}. Injury, {names[injury.team]}: {_injury(injury, hide_names)}{day}"
    for label, (article, finding) in read.items():
        about = " and ".join(name for team, name in names.items() if team in finding.teams)
        yield f"{label}. News of {_day(article.time)}, {about}: {to_json(excerpt(finding.summary, 400))}"


def _injury(injury: Injury, hide_names: bool) -> str:
    return " ".join([injury.position, *([] if hide_names else [injury.player]), f"({injury.status})"])


def _day(moment: float) -> str:
    return time.strftime("%d %B", time.gmtime(moment))


def describe_statistics(statistics: Statistics | None, season: int) -> Iterator[str]:
    if statistics is None:
        yield "No statistics."
        return
    wins, losses, ties = statistics.record
    which = "This season" if statistics.season == season else "No game yet. Last season"
    yield f"{which}: {wins}-{losses}{f'-{ties}' if ties else ''}. A game:"
    for group in ("offence", "defence", "special_teams", "turnovers"):
        figures = ", ".join(
            f"{value:.{int(value < 50)}f} {name}" for name, value in getattr(statistics, group).items()
        )
        if figures:
            yield f"{group.replace('_', ' ').capitalize()}: {figures}"
