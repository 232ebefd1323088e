"""What `headway improve` prints."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from headway.analysis.figures import amount, dollars, search_score
from headway.analysis.searches import Search, verdict_of
from headway.cli.display.differences import change, shown_measures
from headway.cli.display.output import console, print_json, say
from headway.cli.display.tables import plain_table
from headway.core.text import count, printable
from headway.runner.improve.search import Improvement
from headway.runner.improve.trials import Trial


def say_trial(trial: Trial) -> None:
    about = trial.row.config.trial
    say(
        f"run {trial.row.id}: prompt {about.candidate}, {about.origin}, has "
        f"{search_score(about.measure, trial.mean)} on {count(len(trial.scores), about.part + ' case')}"
    )


def show_search(search: Search, improvement: Improvement, args: Namespace) -> None:
    word, sentence = verdict_of(search)
    if improvement.is_short_of_money:
        say("The search ended early, to keep enough of the budget for the test.")
    if improvement.plan.method == "examples" and len(search.candidates) == 1:
        say("No solved episode of the training part could be an example. Try --method rewrite.")
    if args.json:
        whole = {"search": search.id, "verdict": word, "best": search.best.number, "out": str(args.out)}
        print_json(whole | {name: value for name, value in asdict(search).items() if name != "id"})
        return
    screen, table = (
        console(),
        plain_table("prompt", "", "characters", f"validation {printable(search.measure)}", ""),
    )
    for one in search.candidates:
        score = "dropped" if one.score is None else search_score(search.measure, one.score)
        table.add_row(
            str(one.number), one.origin, f"{len(one.prompt):,}", score, "best" * (one == search.best)
        )
    screen.print(table)
    if test := search.test:
        heading = f"test, {count(test.pairs, 'case')}"
        table = plain_table(heading, "original", f"prompt {search.best.number}", "difference (95% interval)")
        for name, found in shown_measures(test).items():
            if name in (search.measure, "success", "tokens", "cost"):
                label = f"{name} an episode" if name in ("tokens", "cost") else printable(name)
                values = (amount(name, found, value) for value in (found.a, found.b))
                table.add_row(label, *values, "".join(change(name, found)))
        screen.print()
        screen.print(table)
        if any(test.unscored.values()):
            screen.print(
                f"{sum(test.unscored.values()):,} episodes did not fit the model's context, and are left out."
            )
        if unjudged := sum(test.unjudged.values()):
            screen.print(f"Success leaves out {count(unjudged, 'unjudged episode')}.")
    held = f"prompt {search.best.number}" if search.best.number else "the original prompt"
    cost = "" if search.cost is None else f" and {dollars(search.cost)}"
    screen.print(f"\n{sentence}", style="bold")
    screen.print(
        printable(f"{args.out} has {held}. The search took {count(search.calls, 'call')}{cost}."),
        soft_wrap=True,
    )
    screen.print(f"`headway view` shows each prompt's changes, at #/searches/{search.id}", soft_wrap=True)
