"""The actions of `headway pickem`, and their flags."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from headway.cli import flags
from headway.cli.flags import Parser


def add_flags(parser: Parser) -> None:
    parser.set_defaults(espn_url=None, games=None, stats=None, out=None, picks=None, plot=None)
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True, parser_class=type(parser))
    for name, (summary, groups) in _ACTIONS.items():
        action = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        action.set_defaults(parser=action)
        for add_group in (*groups, flags.output):
            add_group(action)


def _week(parser: Parser) -> None:
    flag = parser.add_argument
    flag("--predictor", metavar="NAME", help=f"{_PREDICTORS} (default: market, or llm with --model)")
    flag(
        "--articles", type=int, default=2, metavar="N", help="articles that llm reads for a team (default: 2)"
    )


def _backtest(parser: Parser) -> None:
    flag = parser.add_argument
    flag("--seasons", type=_span, required=True, metavar="FIRST-LAST", help="such as 2019-2023, or one")
    flag("--weeks", type=_span, default=(1, 30), metavar="FIRST-LAST", help="only these of each season")
    flag("--predictor", action="append", metavar="NAME", help=f"{_PREDICTORS}; repeat (default: all but llm)")
    flags.options(parser, "concurrency", concurrency="weeks at once (default: 8, or 4 if local)")


def _which_week(parser: Parser) -> None:
    flag = parser.add_argument
    flag("--season", type=int, metavar="Y", help="the year in which it began")
    flag("--week", type=int, metavar="N", help="from 1; the playoffs are 19 to 22")
    flag("--espn-url", metavar="URL", help="another base than ESPN's (default: $HEADWAY_ESPN_URL)")
    flag("--refresh", action="store_true", help="fetch anew what is in the cache")


def _history(parser: Parser) -> None:
    flag = parser.add_argument
    flag("--games", type=Path, metavar="FILE", help="nflverse's games.csv (default: download it)")
    flag(
        "--nflverse-url", metavar="URL", help="another base to download from (default: $HEADWAY_NFLVERSE_URL)"
    )


def _predicting(parser: Parser) -> None:
    flag = parser.add_argument
    flag("--stats", type=Path, metavar="DIR", help="a folder of nflverse's stats_team_week_YEAR.csv")
    flag("--model", metavar="SPEC", help="provider/name, for the predictor llm")
    flag("--hide-names", action="store_true", help="show the model no team, player, date or news")
    flags.options(parser, "temperature", "max_tokens", "reasoning", "money", "connection")


def _week_files(parser: Parser) -> None:
    summary = "also write a week's picks to a .json, .csv or .html file; repeat for several"
    parser.add_argument("--out", action="append", type=Path, metavar="FILE", help=summary)


def _backtest_files(parser: Parser) -> None:
    parser.add_argument("--picks", type=Path, metavar="FILE.csv", help="write a backtest's every pick")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="write its calibration plot, as PNG or SVG")


def _span(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,4})(?:\s*(?:[-:\u2013]|\.\.)\s*(\d{1,4}))?", text.strip())
    if found is None or int(found[2] or found[1]) < int(found[1]):
        raise argparse.ArgumentTypeError(
            f"write a number, or the first and the last with a dash, not {text!r}"
        )
    return int(found[1]), int(found[2] or found[1])


_PREDICTORS = "home, record, elo, ratings, market or llm"
_ACTIONS: dict[str, tuple[str, Sequence[Callable[[Parser], None]]]] = {
    "week": ("Pick one week's games.", (_which_week, _week, _week_files, _history, _predicting)),
    "score": ("Grade the stored picks that were made before kickoff.", (_which_week, _history)),
    "backtest": (
        "Walk forward through past seasons, and score predictors.",
        (_backtest, _backtest_files, _history, _predicting),
    ),
    "show": ("Show a stored week or backtest again.", (flags.stored_run, _week_files, _backtest_files)),
}
