"""An entry in sentences, for the terminal, the page and the files alike."""

from __future__ import annotations

from collections.abc import Iterator

from headway.apps.pickem.pools.entries import Choice, Entry
from headway.apps.pickem.pools.survivor import Option
from headway.core.text import percent


def handicap(points: float) -> str:
    return f"{points:+g}" if points else "PK"


def line_for(choice: Choice, line: float | None) -> float | None:
    """What a line adds to the chosen team's points."""
    return None if line is None else (-line if choice.team == choice.home else line) + 0.0


def taken(choice: Choice) -> str:
    line = line_for(choice, choice.line)
    return choice.team if line is None else f"{choice.team} {handicap(line)}"


def about_choice(choice: Choice) -> Iterator[str]:
    if choice.is_own:
        yield "Your own pick."
    if choice.state == "kept":
        yield "Kept: its game has begun."
        return
    if upset := choice.upset:
        gain = (
            f"adds {percent(upset.gain, 2)} to"
            if upset.gain >= 0
            else f"takes {percent(-upset.gain, 2)} from"
        )
        yield (
            f"An upset, which {percent(upset.share)} of rivals take. "
            f"It costs {upset.cost:.2f} points on average, and {gain} the chance to finish first."
        )
    if choice.line is not None:
        yield _about_line(choice) + (
            f" A push has a chance of {percent(choice.push)}." if choice.push else ""
        )


def _about_line(choice: Choice) -> str:
    present, pool = line_for(choice, choice.present_line), line_for(choice, choice.line) or 0
    if present is None:
        return "There is no present line, so no edge is known."
    if present == pool:
        return "The line has not moved, so there is no edge."
    moved = f"{abs(pool - present):g} {'better' if pool > present else 'worse'}"
    return f"The line is now {handicap(present)}, so the pool's is {moved} for {choice.team}."


def about_entry(entry: Entry) -> Iterator[str]:
    if entry.chances and entry.pool:
        own, plain = (percent(one, 1) for one in entry.chances)
        others = (
            "favourites in the other games"
            if any(one.is_own or one.state == "kept" for one in entry.choices)
            else "all favourites"
        )
        contest = f"first of {entry.pool.entries:,} in the {entry.pool.prize}"
        yield f"Chance to finish {contest}: {own}. With {others}: {plain}."
    chosen = [one for one in entry.options if one.team == entry.choices[0].team]
    if chosen and chosen[0].plan:
        weeks = ", ".join(f"{week} {team} {percent(chance)}" for week, team, chance in chosen[0].plan)
        yield f"Plan for later weeks, made anew each week: {weeks}."
    if entry.used:
        yield f"Used: {', '.join(entry.used)}."
    if last := entry.tiebreaker:
        yield f"Tiebreaker: {last.total} points in {last.away} at {last.home}, by {last.source}."
    elif entry.pool and entry.pool.kind != "survivor":
        yield "No tiebreaker: the last game has no betting total, and its teams have no past games."
    yield from entry.notes


OPTION_HEADINGS = ("team", "wins this week", "future cost", "survives every week")


def option_cells(option: Option) -> tuple[str, ...]:
    if not option.plan:
        return option.team, percent(option.chance), "-", "-"
    cost = percent(round(option.future_cost, 3), 1)
    return option.team, percent(option.chance), cost, percent(option.survival, 2)
