"""Collect what a week's entry is made from: the pool, the user's files and picks, and earlier entries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from headway.apps.pickem.data.entities import Schedule, Week
from headway.apps.pickem.picks import Sheet
from headway.apps.pickem.pools.entries import Entry, Order, Wishes
from headway.apps.pickem.pools.inputs import read_lines, read_own_picks, read_shares
from headway.apps.pickem.pools.rules import Pool
from headway.apps.pickem.pools.survivor import check_solver
from headway.core.errors import UsageError


@dataclass(frozen=True, slots=True)
class Given:
    pool: Pool | None = None
    # Each is TEAM or TEAM=POINTS. `none` takes back the earlier ones.
    picks: Sequence[str] = ()
    shares: Path | None = None
    lines: Path | None = None


def pool_of(sheet: Sheet) -> tuple[str, str] | None:
    return (sheet.entry.pool.kind, sheet.entry.pool.name) if sheet.entry and sheet.entry.pool else None


def make_order(
    given: Given, schedule: Schedule, sheets: Sequence[Sheet], by: tuple[str, str | None], now: float
) -> Order:
    """`sheets` are the store's weeks, oldest first. `by` is the predictor and its model."""
    pool, week = given.pool, schedule.week
    kind = pool.kind if pool else None
    _check_files(given, kind)
    ours = [one for one in sheets if pool_of(one) == (pool and (pool.kind, pool.name)) and one.is_whole]
    same = [one for one in ours if one.week == week]
    # With no pool, each predictor keeps its own picks, so that they can be compared.
    same = (not pool and [one for one in same if (one.predictor, one.model) == by]) or same
    order = Order(pool, earlier=same[-1].as_entry().rescheduled(schedule.matches) if same else None)
    before = order.earlier.wishes if order.earlier else Wishes()
    named = [one for one in given.picks if one.strip().lower() != "none"]
    own = read_own_picks(named, schedule.matches)
    starts_anew = len(named) < len(given.picks) or (own and kind == "survivor")
    wishes = Wishes(
        ({} if starts_anew else _without_points_of(before.picks, own)) | own,
        read_shares(given.shares, schedule.matches) if given.shares else before.shares,
        before.lines | (read_lines(given.lines, schedule.matches) if given.lines else {}),
    )
    order = replace(order, wishes=wishes, used=_used(ours, week) if kind == "survivor" else ())
    _check_points(order, kind, now)
    if pool and kind == "survivor":
        _check_survivor(order, pool, week)
    return order


def _without_points_of(
    earlier: dict[str, tuple[str, int | None]], newer: dict[str, tuple[str, int | None]]
) -> dict[str, tuple[str, int | None]]:
    taken = {points for _, points in newer.values()}
    return {game: (team, None if points in taken else points) for game, (team, points) in earlier.items()}


def _used(sheets: Sequence[Sheet], week: Week) -> tuple[str, ...]:
    last: dict[Week, Entry] = {one.week: one.as_entry() for one in sheets if one.week.season == week.season}
    earlier = (last[one] for one in sorted(last) if one < week)
    return tuple(one.team for entry in earlier for one in entry.choices if one.state != "late")


def _check_files(given: Given, kind: str | None) -> None:
    if given.shares and kind not in ("straight", "confidence"):
        raise UsageError("--shares goes with --pool straight or --pool confidence.")
    if given.lines and kind != "spread":
        raise UsageError("--lines goes with --pool spread.")


def _check_points(order: Order, kind: str | None, now: float) -> None:
    asked = {game: pick for game, pick in order.wishes.picks.items() if pick[1]}
    if asked and kind not in (None, "confidence"):
        raise UsageError(
            f"A {kind} pool has no points to give. Write --pick {next(iter(asked.values()))[0]}."
        )
    holders = {one.points: one.team for game, one in order.settled(now).items() if game not in asked}
    for team, points in asked.values():
        if holders.setdefault(points or 0, team) != team:
            raise UsageError(f"{team} cannot have {points} points: they are on {holders[points or 0]}.")


def _check_survivor(order: Order, pool: Pool, week: Week) -> None:
    check_solver()
    teams = [team for team, _ in order.wishes.picks.values()]
    if teams[1:]:
        raise UsageError("A survivor pool takes one team a week. Keep one --pick.")
    if teams and teams[0] in (*pool.used, *order.used):
        raise UsageError(f"{teams[0]} has been used. Name another team, or give --pick none.")
    if len(pool.used) >= week.number:
        raise UsageError(
            f"The pool's file lists more used teams than there are weeks before {week}. "
            "For a new season, empty `used`."
        )
