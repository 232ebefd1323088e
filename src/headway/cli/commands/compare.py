"""`headway compare`"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from rich.text import Text

from headway.analysis import comparison
from headway.analysis.comparison import MEASURES, Comparison, Difference
from headway.analysis.labels import run_label
from headway.analysis.results import Run, measure
from headway.cli import flags
from headway.cli.display.output import console, print_json, say
from headway.cli.display.tables import plain_table
from headway.core.errors import UsageError, unknown_name
from headway.core.text import count, percent
from headway.store.runs import Store

_FLIPS_SHOWN = 30
_RULES = ("max_steps", "guard", "theta", "max_tokens_episode")
_VERDICTS = {
    "better": ("B is better", "bold green"),
    "worse": ("B is worse", "bold red"),
    "same": ("no pair differs", "dim"),
    "unclear": ("cannot tell", "yellow"),
    "unknown": ("no price is known", "dim"),
}


def add_flags(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("a", metavar="A", help="the run to measure against")
    flag("b", metavar="B", help="the run that may be better; `latest` will do")
    flag("--fail-if-worse", action="store_true", help="exit with 1 if B is worse in the measure")
    flag(
        "--measure",
        default="success",
        help="success (the default), progress, repetition, steps, tokens or cost",
    )
    flag("--baseline-db", metavar="FILE", help="the store that A is in, if it is another")
    flag("--any-settings", action="store_true", help="compare although the task's settings differ")
    flags.output(parser)


def main(args: Namespace) -> int:
    if args.measure not in MEASURES:
        raise unknown_name("measure", args.measure, MEASURES)
    with Store(args.baseline_db or args.db) as first, Store(args.db) as second:
        rows = first.find(args.a), second.find(args.b)
        found = comparison.compare((first, second), rows, args.any_settings)
        runs = [measure(store, row) for store, row in zip((first, second), rows, strict=True)]
    gate = found.measures[args.measure]
    if args.fail_if_worse and gate.verdict == "unknown":
        raise UsageError("The cost of a run is unknown, so it cannot be a gate. Use --measure tokens.")
    unscored = found.unscored["b"]
    if args.fail_if_worse and found.pairs < comparison.FEWEST_CHANGED and not unscored:
        raise UsageError(
            f"With {count(found.pairs, 'instance')} the gate could never fail. Play more --episodes."
        )
    if args.json:
        print_json(asdict(found))
    else:
        _print(found, runs)
    if args.fail_if_worse and unscored:
        say(f"Run {found.b} has {count(unscored, 'episode')} in error or unfinished, so it does not pass.")
        return 1
    if failed := args.fail_if_worse and gate.verdict == "worse":
        say(f"Run {found.b} is worse than run {found.a} in {args.measure}.")
    return int(failed)


def _print(found: Comparison, runs: list[Run]) -> None:
    differing = [name for name in _RULES if runs[0].settings[name] != runs[1].settings[name]]
    labels = [
        ", ".join([run_label(run.summary()), *(f"{name} {run.settings[name]}" for name in differing)])
        for run in runs
    ]
    unit = "instances" if any(run.settings["repeats"] > 1 for run in runs) else "episodes"
    screen, table = console(), plain_table("", "A", "B", "B - A (95% interval)", "")
    screen.print(Text.assemble(("A", "bold"), f" is {labels[0]}\n", ("B", "bold"), f" is {labels[1]}"))
    shown = {
        name: one
        for name, one in found.measures.items()
        if name not in ("tokens", "cost") or (one.a, one.b) != (0, 0)
    }
    for name, one in shown.items():
        table.add_row(
            name,
            _amount(name, one.a),
            _amount(name, one.b),
            _change(name, one),
            Text(*_VERDICTS[one.verdict]),
        )
        if name == "success" and any(found.unscored.values()):
            table.add_row("unscored", *(f"{own:,}" for own in found.unscored.values()), style="yellow")
    screen.print(table)
    lines = [f"{count(found.pairs, 'instance')} paired."]
    if found.unpaired:
        lines[0] += f" {found.unpaired:,} more have a score in only one run, and are left out."
    if any(found.unscored.values()):
        lines.append(
            "Unscored episodes, in error or unfinished, are in no figure: "
            f"{found.unscored['a']:,} of A and {found.unscored['b']:,} of B."
        )
    lines += [
        f"About {one.needed:,} {unit} would show a difference of {_amount(name, one.needed_for)} in {name}."
        for name, one in shown.items()
        if one.needed
    ]
    if any(
        one.needed and (one.difference.low or 0) * (one.difference.high or 0) > 0 for one in shown.values()
    ):
        lines.append(f"A verdict needs at least {comparison.FEWEST_CHANGED} instances that differ.")
    for heading, episodes in (("B gained", found.gained), ("B lost", found.lost)):
        more = f" and {len(episodes) - _FLIPS_SHOWN:,} more" if len(episodes) > _FLIPS_SHOWN else ""
        if episodes:
            lines.append(f"{heading} episodes {', '.join(map(str, episodes[:_FLIPS_SHOWN]))}{more}.")
    screen.print("\n".join(lines))


def _amount(measure: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    if measure == "cost":
        return f"{value:{sign}.4f}" if sign else f"${value:.4f}"
    if form := {"steps": ".1f", "tokens": ",.0f"}.get(measure):
        return format(value, sign + form)
    return percent(value, 1, signed=bool(sign))


def _change(measure: str, one: Difference) -> Text:
    mean, low, high = (_amount(measure, value, "+") for value in asdict(one.difference).values())
    return Text.assemble(
        (mean, "bold"), ((f" ({low} to {high})" if one.difference.low is not None else ""), "dim")
    )
