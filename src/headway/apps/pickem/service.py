"""What Python calls to pick a week, backtest predictors and grade picks. `Batch.run()` plays a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from headway.analysis.results import Run, measure
from headway.apps.pickem.agents import PREDICTORS
from headway.apps.pickem.data.entities import Schedule, Week
from headway.apps.pickem.data.sources import Places, Sources
from headway.apps.pickem.gathering import find_week
from headway.apps.pickem.picks import Sheet, kind_of, read_sheet
from headway.apps.pickem.scoring import Graded, grade
from headway.apps.pickem.tasks import Backtest, LiveWeek
from headway.core.errors import UsageError
from headway.runner.batch import Batch
from headway.runner.config import RunInputs
from headway.runner.create import new_runs
from headway.store.runs import Store
from headway.store.schema import Location


async def schedule_of(week: Week | None, places: Places, refresh: bool = False) -> Schedule | None:
    """With no week named, the next that has a game to play. None outside the season."""
    async with Sources(places, refresh) as sources:
        return await find_week(sources, week)


async def download_history(places: Places, seasons: tuple[int, int]) -> tuple[Path, Path | None, list[str]]:
    """The file of games, the folder of statistics, and what could not be had."""
    async with Sources(places) as sources:
        return *await sources.history_files(range(seasons[0], seasons[1] + 1)), sources.missing


def week_batch(
    week: Week,
    predictor: str,
    places: Places,
    settings: Mapping[str, Any],
    db: Location = None,
    **options: Any,
) -> Batch:
    """`settings` are `articles`, `hide_names` and `refresh`. `options` are a run's, and `model`."""
    own = {"season": week.season, "week": week.number, "predictor": predictor}
    return _batch(LiveWeek, {**own, **settings, **asdict(places)}, [predictor], db, options)


def backtest_batch(
    seasons: tuple[int, int],
    predictors: Sequence[str],
    settings: Mapping[str, Any],
    db: Location = None,
    **options: Any,
) -> Batch:
    """`settings` are `games`, `stats`, `hide_names`, `first_week` and `last_week`."""
    return _batch(
        Backtest, {**settings, "first_season": seasons[0], "last_season": seasons[1]}, predictors, db, options
    )


def stored_runs(run: str | None = None, db: Location = None) -> list[Run]:
    """The runs that one command made: the latest picks, unless a run is named."""
    with Store(db) as store:
        ours = [row for row in store.runs() if kind_of(row.settings)]
        named = store.find(run) if run or not ours else ours[-1]
        if not kind_of(named.settings):
            raise UsageError(f"Run {named.id} is not a week of picks or a backtest.")
        return [measure(store, row) for row in ours if row.batch == named.batch]


def picks_of(runs: Sequence[Run]) -> list[Sheet]:
    with Store(runs[0].db) as store:
        return [read_sheet(store, store.find(run.id)) for run in runs]


async def grade_stored(
    places: Places,
    season: int | None = None,
    week: int | None = None,
    refresh: bool = False,
    db: Location = None,
) -> tuple[list[Graded], list[str]]:
    """The grades, and what could not be had."""
    with Store(db) as store:
        sheets = [read_sheet(store, row) for row in store.runs() if kind_of(row.settings) == "week"]
    sheets = [
        one
        for one in sheets
        if one.picks and season in (None, one.week.season) and week in (None, one.week.number)
    ]
    if not sheets:
        raise UsageError("There are no such picks in the store. Make some with `headway pickem week`.")
    async with Sources(places, refresh) as sources:
        return await grade(sheets, sources, places.games is not None), sources.missing


def _batch(
    task: type, settings: dict[str, Any], predictors: Sequence[str], db: Location, options: dict[str, Any]
) -> Batch:
    given = RunInputs(task, {name: value for name, value in settings.items() if value is not None})
    model = options.pop("model", None)
    return new_runs(db, given, [PREDICTORS[name] for name in predictors], [model], options)
