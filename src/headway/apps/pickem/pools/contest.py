"""Simulate a pool's other entries, and search for the entry that most often finishes first.

An entry is a number for each game: its points, with a minus if they are on the away team.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.floating]
DRAWS = 20_000
# New rivals for every draw would be most of the work, so each set of them meets several sets of results.
_RIVAL_PICKS_A_DRAW, _FEWEST_FIELDS, _DRAWS_A_FIELD = 10, 40, 40
# How much a rival's confidence in a pick varies around the line's, in log odds.
_NOISE_OF_CONFIDENCE = 0.35
# A change must raise the chance by this share of it. A smaller rise is mostly the simulation's noise.
_LEAST_GAIN = 0.015
_ENTRIES_AT_ONCE = 64


@dataclass(frozen=True, slots=True)
class Slate:
    """One week. Each array has a number for each game, which is about the home team."""

    chances: Numbers
    # The chances that the rivals go by, and the share of them that takes the home team.
    believed: Numbers
    shares: Numbers
    # 1, 0 or a half where a game is over, and NaN where it is not.
    results: Numbers | None = None


def modelled_shares(believed: Numbers, lean: float) -> Numbers:
    shares: Numbers = believed**lean / (believed**lean + (1 - believed) ** lean)
    return shares


def favourites(chances: Numbers, ranked: bool) -> Numbers:
    points = np.abs(chances - 0.5).argsort(kind="stable").argsort() + 1 if ranked else 1
    return np.where(chances >= 0.5, 1.0, -1.0) * points


class Contest:
    """The first week is the one to pick. In later ones the user is taken to pick favourites."""

    def __init__(
        self, weeks: Sequence[Slate], ranked: bool, leads: Numbers, seed: Sequence[int], draws: int = DRAWS
    ) -> None:
        """`leads` has how many points each rival is ahead."""
        random, games = np.random.default_rng(seed), sum(len(week.chances) for week in weeks)
        affordable = _RIVAL_PICKS_A_DRAW * draws // (games * len(leads))
        fields = max(min(affordable, draws // _DRAWS_A_FIELD), _FEWEST_FIELDS)
        drawn = [_results(week, fields * (draws // fields), random) for week in weeks]
        best, tied = [], []
        for results in np.split(np.hstack(drawn), fields):
            rivals = np.hstack([_rivals(week, len(leads), ranked, random) for week in weeks])
            scores = _scores(results, rivals) + leads.astype(np.float32)
            best.append(scores.max(axis=1))
            tied.append((scores == best[-1][:, None]).sum(axis=1))
        self._results, self._to_beat = drawn[0], np.concatenate(best)[:, None]
        for week, results in zip(weeks[1:], drawn[1:], strict=True):
            self._to_beat -= _scores(results, favourites(week.chances, ranked)[None])
        self._share_of_tie = (1 / (np.concatenate(tied) + 1)).astype(np.float32)
        self._ranked = ranked

    def chances(self, entries: Numbers) -> Numbers:
        """Of finishing first, for each row. A tie for first is shared."""
        scores = _scores(self._results, entries)
        wins = np.count_nonzero(scores > self._to_beat, axis=0) + self._share_of_tie @ (
            scores == self._to_beat
        )
        chances: Numbers = wins / len(scores)
        return chances

    def chance(self, entry: Numbers) -> float:
        return float(self.chances(entry[None])[0])

    def best(self, start: Numbers, sides: Sequence[int], points: Sequence[int]) -> Numbers:
        """Climb from `start`. Only the games in `sides` may change teams, and those in `points` points."""
        entry, chance = start, self.chance(start)
        while changed := list(self._changes(entry, sides, points)):
            parts = np.array_split(np.array(changed), len(changed) // _ENTRIES_AT_ONCE + 1)
            chances = np.concatenate([self.chances(part) for part in parts])
            if chances.max() <= chance * (1 + _LEAST_GAIN):
                break
            entry, chance = changed[chances.argmax()], float(chances.max())
        return entry

    def gain(self, entry: Numbers, game: int) -> float:
        """Over the same entry with the game's other team."""
        return self.chance(entry) - self.chance(_turned(entry, game))

    def without_idle_changes(self, entry: Numbers, start: Numbers) -> Numbers:
        """Take back the changes of team that gain nothing here, the worst first."""
        while gains := {game: self.gain(entry, game) for game in np.flatnonzero(entry * start < 0).tolist()}:
            if gains[worst := min(gains, key=gains.__getitem__)] > 0:
                break
            entry = _turned(entry, worst)
        return entry if self.chance(entry) > self.chance(start) else start

    def _changes(self, entry: Numbers, sides: Sequence[int], points: Sequence[int]) -> Iterator[Numbers]:
        for game in sides:
            yield (turned := _turned(entry, game))
            if not self._ranked:
                yield from (_turned(turned, other) for other in sides if other > game)
        order = sorted(points, key=lambda game: abs(entry[game])) if self._ranked else []
        values = np.abs(entry[order])
        for game in order:
            rest = [one for one in order if one != game]
            for place in range(len(order)):
                moved, games = entry.copy(), [*rest[:place], game, *rest[place:]]
                moved[games] = np.sign(entry[games]) * values
                yield moved
                if game in sides:
                    yield _turned(moved, game)


def _turned(entry: Numbers, game: int) -> Numbers:
    return np.where(np.arange(len(entry)) == game, -entry, entry)


def _results(week: Slate, draws: int, random: np.random.Generator) -> Numbers:
    drawn = random.random((draws, len(week.chances))) < week.chances
    known = drawn if week.results is None else np.where(np.isnan(week.results), drawn, week.results)
    return known.astype(np.float32)


def _rivals(week: Slate, count: int, ranked: bool, random: np.random.Generator) -> Numbers:
    sides = np.where(random.random((count, len(week.shares))) < week.shares, 1.0, -1.0)
    if not ranked:
        return sides
    odds = np.log(week.believed.clip(0.001, 0.999) / (1 - week.believed.clip(0.001, 0.999)))
    sureness = sides * odds + random.normal(0, _NOISE_OF_CONFIDENCE, sides.shape)
    entries: Numbers = sides * (sureness.argsort(axis=1).argsort(axis=1) + 1)
    return entries


def _scores(results: Numbers, entries: Numbers) -> Numbers:
    entries = entries.astype(np.float32)
    scores: Numbers = results @ entries.T - entries.clip(max=0).sum(axis=1)
    return scores
