"""The command `pickem`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from headway.analysis.plotting import check_plot
from headway.analysis.results import Run, measure
from headway.apps.pickem import outputs
from headway.apps.pickem.agents import PREDICTORS
from headway.apps.pickem.data.entities import Schedule, Week
from headway.apps.pickem.data.sources import ESPN, NFLVERSE, Places, Sources
from headway.apps.pickem.gathering import find_week
from headway.apps.pickem.picks import Sheet, kind_of, read_sheet
from headway.apps.pickem.ratings import FITTED_THROUGH
from headway.apps.pickem.scoring import Graded, grade, score
from headway.apps.pickem.tasks import Backtest, LiveWeek
from headway.cli import pick_tables
from headway.cli.options import check_output, options_of
from headway.cli.output import print_json, say
from headway.cli.playing import play_batch
from headway.cli.reading import say_troubles
from headway.core.errors import UsageError, check_number, unknown_name
from headway.core.options import checked_url
from headway.runner.background import wait_for
from headway.runner.config import RunInputs
from headway.runner.create import new_runs
from headway.store.runs import Store

_WRITERS = {".csv": outputs.week_csv, ".html": outputs.week_page, ".json": outputs.week_json_text}
_MAY_REMEMBER = (
    "The model may remember these games' results, which would flatter it. "
    "--hide-names keeps teams, players and dates from it."
)


def week(args: Namespace) -> int:
    (predictor,) = _predictors(
        args, ["market"], [args.predictor] if args.predictor else [], keep_default=False
    )
    check_number("articles", args.articles, 0, 20, whole=True)
    places, named = _places(args), _named_week(args)
    _check_outputs(args)

    async def find() -> Schedule | None:
        async with Sources(places, args.refresh) as sources:
            return await find_week(sources, named)

    schedule = wait_for(find())
    if schedule is None or not schedule.matches:
        why = " ".join(schedule.skipped) if schedule else "" if named else "It is the off-season."
        say(
            " ".join(
                filter(None, ["There is no game to pick.", why, "Name a week with --season and --week."])
            )
        )
        if args.json:
            print_json({"picks": [], "skipped": list(schedule.skipped) if schedule else []})
        return 0
    if predictor == "llm" and schedule.results and not args.hide_names:
        say(_MAY_REMEMBER)
    settings = {"season": schedule.week.season, "week": schedule.week.number, "predictor": predictor}
    settings |= {name: getattr(args, name) for name in ("articles", "hide_names", "refresh")} | asdict(places)
    return _play(args, LiveWeek, settings, [predictor])


def backtest(args: Namespace) -> int:
    predictors = _predictors(args, [name for name in PREDICTORS if name != "llm"], args.predictor or [])
    _check_outputs(args)
    settings: dict[str, Any] = {name: getattr(args, name) for name in ("games", "stats", "hide_names")}
    if args.games is None:
        settings["games"], settings["stats"] = wait_for(_download(_places(args), args.seasons))
    settings["first_season"], settings["last_season"] = args.seasons
    settings["first_week"], settings["last_week"] = args.weeks
    if "llm" in predictors and not args.hide_names:
        say(_MAY_REMEMBER)
    if "ratings" in predictors and args.seasons[0] <= FITTED_THROUGH:
        say(f"ratings was fitted on the seasons up to {FITTED_THROUGH}, which flatters it there.")
    return _play(args, Backtest, settings, predictors)


def show(args: Namespace) -> int:
    _check_outputs(args)
    with Store(args.db) as store:
        ours = [row for row in store.runs() if kind_of(row.settings)]
        named = store.find(args.run) if args.run or not ours else ours[-1]
        if not kind_of(named.settings):
            raise UsageError(f"Run {named.id} is not a week of picks or a backtest.")
        runs = [measure(store, row) for row in ours if row.batch == named.batch]
    present(runs, args)
    return 0


def grade_picks(args: Namespace) -> int:
    with Store(args.db) as store:
        sheets = [read_sheet(store, row) for row in store.runs() if kind_of(row.settings) == "week"]
    sheets = [
        sheet
        for sheet in sheets
        if sheet.picks and args.season in (None, sheet.week.season) and args.week in (None, sheet.week.number)
    ]
    if not sheets:
        raise UsageError("There are no such picks in the store. Make some with `headway pickem week`.")

    async def work() -> tuple[list[Graded], list[str]]:
        async with Sources(_places(args), args.refresh) as sources:
            return await grade(sheets, sources, args.games is not None), sources.missing

    graded, missing = wait_for(work())
    for one in graded if args.json else ():
        whole = {name: value for name, value in asdict(one).items() if name != "score"}
        print_json(whole | outputs.score_json(one.score))
    if not args.json:
        pick_tables.print_grades(graded)
    for line in missing:
        say(f"Missing: {line}")
    return int(any(line.startswith("Results") for line in missing))


def present(runs: Sequence[Run], args: Namespace) -> None:
    with Store(runs[0].db) as store:
        sheets = [read_sheet(store, store.find(run.id)) for run in runs]
    wanted = [name for name in ("out", "picks", "plot") if getattr(args, name, None)]
    if wanted and any(run.status != "finished" for run in runs):
        say(f"Unfinished picks go to no file. Once they are done: headway pickem show --{wanted[0]} FILE")
        args = Namespace(**vars(args) | dict.fromkeys(wanted))
    if kind_of(runs[0].settings) == "backtest":
        _present_backtest(runs, sheets, args)
    elif sheets[0].picks:
        _present_week(sheets[0], args)
    sys.stdout.flush()
    say_troubles(runs, args)


def _present_week(sheet: Sheet, args: Namespace) -> None:
    if args.json:
        print_json(outputs.week_json(sheet))
    else:
        pick_tables.print_week(sheet)
    for path in getattr(args, "out", None) or ():
        path.write_text(_WRITERS[path.suffix.lower()](sheet), encoding="utf-8")


def _present_backtest(runs: Sequence[Run], sheets: Sequence[Sheet], args: Namespace) -> None:
    scores = {sheet.predictor: score(sheet.picks) for sheet in sheets}
    for run, sheet in zip(runs, sheets, strict=True) if args.json else ():
        about = {
            "run": run.id,
            "status": run.status,
            "model": sheet.model,
            "cost": run.cost,
            "unscored": run.unscored,
        }
        print_json({"predictor": sheet.predictor, **outputs.score_json(scores[sheet.predictor]), **about})
    if not args.json:
        pick_tables.print_backtest(sheets, scores, [run.unscored for run in runs])
    for sheet in sheets:
        if sheet.predictor == "market" and (unlined := sum(pick.market is None for pick in sheet.picks)):
            say(f"{unlined:,} games had no betting line, so market has the picks of ratings for them.")
        if sheet.missing:
            say(f"{sheet.missing[0]} It happened {len(sheet.missing)} times in all.")
    if path := getattr(args, "picks", None):
        path.write_text(outputs.backtest_csv(sheets), encoding="utf-8")
    if path := getattr(args, "plot", None):
        outputs.plot_calibration(scores, path)


def _play(args: Namespace, task: type, settings: dict[str, Any], predictors: list[str]) -> int:
    given = RunInputs(task, {name: value for name, value in settings.items() if value is not None})
    agents = [PREDICTORS[name] for name in predictors]
    return play_batch(args, new_runs(args.db, given, agents, [args.model], options_of(args)))


def _predictors(
    args: Namespace, default: list[str], named: list[str], keep_default: bool = True
) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for one in named for name in one.split(",")))
    for name in set(names) - PREDICTORS.keys():
        raise unknown_name("predictor", name, PREDICTORS)
    if args.model and names and "llm" not in names:
        raise UsageError("A model was named, and only the predictor llm asks one. Add --predictor llm.")
    if len(names) > 1 and not keep_default:
        raise UsageError("A week is picked by one predictor.")
    return names or ([*default * keep_default, "llm"] if args.model else default)


def _places(args: Namespace) -> Places:
    espn = getattr(args, "espn_url", None) or os.environ.get("HEADWAY_ESPN_URL") or ESPN
    nflverse = args.nflverse_url or os.environ.get("HEADWAY_NFLVERSE_URL") or NFLVERSE
    if args.games and not args.games.is_file():
        raise UsageError(f"There is no file {args.games}.")
    return Places(args.games, getattr(args, "stats", None), checked_url(espn), checked_url(nflverse))


def _named_week(args: Namespace) -> Week | None:
    if (args.season is None) != (args.week is None):
        raise UsageError("Give both --season and --week, or neither for the present week.")
    if args.season is None:
        return None
    check_number("season", args.season, 1999, 2200, whole=True)
    check_number("week", args.week, 1, Week(args.season, 1).last_regular + 4, whole=True)
    return Week(args.season, args.week)


def _check_outputs(args: Namespace) -> None:
    pages, plot = getattr(args, "out", None) or [], getattr(args, "plot", None)
    for path in pages:
        if path.suffix.lower() not in _WRITERS:
            raise UsageError(f"--out takes a file that ends in .json, .csv or .html, not {path}.")
    picks = getattr(args, "picks", None)
    if picks and picks.suffix.lower() not in ("", ".csv", ".txt"):
        raise UsageError(f"--picks writes CSV. End its name in .csv, not {picks.suffix}.")
    if plot:
        check_plot(plot)
    stats = getattr(args, "stats", None)
    inputs = [getattr(args, "games", None), stats, *(stats.glob("stats_team*") if stats else ())]
    for path in filter(None, [*pages, plot, picks]):
        check_output(path, args.db, inputs)


async def _download(places: Places, seasons: tuple[int, int]) -> tuple[Path, Path | None]:
    async with Sources(places) as sources:
        files = await sources.history_files(range(seasons[0], seasons[1] + 1))
    for line in sources.missing:
        say(f"Missing: {line}")
    return files
