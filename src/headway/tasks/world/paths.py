"""Find where a walk ends, or what is in its way."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from functools import lru_cache

from headway.tasks.world.level import Level, Thing, Tile, neighbours


def walk_end(
    level: Level, open_ways: frozenset[str], start: Tile, targets: Iterable[Tile], onto: bool
) -> Tile | None:
    """The nearest place beside one of the targets, or with `onto` the nearest target itself."""
    steps = _steps_from(level, open_ways, start)
    ends = (tile for target in targets for tile in _ends(level, target, onto) if tile in steps)
    return min(ends, key=steps.__getitem__, default=None)


@lru_cache(maxsize=4096)
def region_of(level: Level, open_ways: frozenset[str], tile: Tile) -> Tile:
    """The same for all the tiles between which one can walk."""
    return min(_steps_from(level, open_ways, tile))


def obstacle(level: Level, open_ways: frozenset[str], start: Tile, target: Tile, onto: bool) -> Thing | None:
    """The first thing in the way on the route that has fewest. None if only walls are."""
    for immovable in (("shop", "goal", "hatch", "scenery"), ()):
        ends, seen = set(_ends(level, target, onto)), set()
        waiting: deque[tuple[Tile, Thing | None]] = deque([(start, None)])
        while waiting:
            tile, first = waiting.popleft()
            if tile in seen:
                continue
            seen.add(tile)
            if tile in ends and first:
                return first
            for beside in (one for one in neighbours(tile) if one in level.floor):
                thing = _blocker(level, open_ways, beside)
                if thing is None:
                    waiting.appendleft((beside, first))
                elif thing.kind not in immovable:
                    waiting.append((beside, first or thing))
    return None


def _ends(level: Level, target: Tile, onto: bool) -> list[Tile]:
    def kind(tile: Tile) -> str | None:
        return level.on_tile[tile].kind if tile in level.on_tile else None

    # Nobody stops in a gate, which might close, or on a plate by accident.
    return [target] if onto else [t for t in neighbours(target) if kind(t) not in ("gate", "plate")]


def _blocker(level: Level, open_ways: frozenset[str], tile: Tile) -> Thing | None:
    thing = level.on_tile.get(tile)
    if thing is None or thing.kind == "plate":
        return None
    return None if thing.kind in ("door", "gate", "item") and thing.name in open_ways else thing


@lru_cache(maxsize=4096)
def _steps_from(level: Level, open_ways: frozenset[str], start: Tile) -> dict[Tile, int]:
    steps, waiting = {start: 0}, deque([start])
    while waiting:
        tile = waiting.popleft()
        for beside in neighbours(tile):
            if beside not in steps and beside in level.floor and not _blocker(level, open_ways, beside):
                steps[beside] = steps[tile] + 1
                waiting.append(beside)
    return steps
