"""What the pick-em forecaster adds to Headway."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from headway.plugins.apps import App


def _show_runs(runs: Sequence[Any], args: Namespace) -> None:
    from headway.apps.pickem.cli.results import present

    present(runs, args)


def _viewer_data(store: Any, row: Any) -> Any:
    from headway.apps.pickem.outputs import entry_view

    return entry_view(store, row)


APP = App(
    commands={"pickem": "Pick a week of NFL games for your pool, grade the picks, or backtest a predictor."},
    kind="picks",
    task_labels={"LiveWeek": "pickem week", "Backtest": "pickem backtest", "NewsBacktest": "pickem backtest"},
    show_runs=_show_runs,
    viewer_data=_viewer_data,
)
