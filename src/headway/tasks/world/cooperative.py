"""Seeded levels that need each of two to four characters.

One runs along a row of rooms to the flag. Each of the others is shut in a cell above one of those rooms, and
alone has what opens the way out of it.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from itertools import product
from random import Random

from headway.tasks.world.large_search import any_win
from headway.tasks.world.level import Character, Condition, Kind, Level, Thing, Tile

NAMES = ("red", "blue", "green", "yellow")
_WORDS = {
    "item": "key coin gem ring bell shell lamp feather pearl horn mask flute",
    "shop": "smith pedlar baker tinker weaver",
    "scenery": "tree rock well statue barrel",
    "word": "almond bramble cinder damson ember fennel gorse heather",
    "look": "oak iron brass stone glass",
}
_WIDTH = 6
_CELL_ROWS, _ROOM_ROWS = (1, 2, 3), (5, 6, 7)


@lru_cache(maxsize=64)
def generate_cooperative(seed: int, characters: int) -> Level:
    level = _Builder(Random(seed)).build(NAMES[:characters])
    return replace(level, solution=tuple(map(str, any_win(level, (level.start, 0)).actions or ())))


class _Builder:
    def __init__(self, random: Random) -> None:
        self._random = random
        self._names = {
            kind: random.sample(words := text.split(), len(words)) for kind, text in _WORDS.items()
        }
        self._things: dict[str, Thing] = {}
        self._floor: set[Tile] = set()

    def build(self, actors: tuple[str, ...]) -> Level:
        runner, *helpers = self._random.sample(actors, len(actors))
        starts, goal = {runner: (1, _ROOM_ROWS[1])}, []
        for place, helper in enumerate(helpers):
            left = 1 + place * _WIDTH
            starts[helper] = left + 2, _CELL_ROWS[1]
            way = self._obstacle(helper, left)
            goal += [Condition(way.name, "is open")] if way.kind == "door" else []
        last = self._room(1 + len(helpers) * _WIDTH, _ROOM_ROWS)
        goal.append(Condition(self._add("goal", last.pop(), name="flag").name, "is touched"))
        self._add("scenery", last.pop())
        characters = tuple(Character(name, starts[name]) for name in actors)
        return Level("cooperative", frozenset(self._floor), self._things, characters, tuple(goal))

    def _obstacle(self, helper: str, left: int) -> Thing:
        cell, room = self._room(left, _CELL_ROWS), self._room(left, _ROOM_ROWS)
        look, way = self._names["look"].pop(), (left + _WIDTH - 1, _ROOM_ROWS[1])
        kind = self._random.choice(["word", "plate", "hatch", "trade", "round trip"])
        if kind == "word":
            return self._add(
                "door", way, name=f"{look}_door", word=self._names["word"].pop(), known_to=(helper,)
            )
        if kind == "plate":
            self._add("plate", cell.pop(), name=f"{look}_plate", holds=f"{look}_gate")
            return self._add("gate", way, name=f"{look}_gate")
        self._add("hatch", (left + 2, _CELL_ROWS[-1] + 1), name=f"{look}_hatch")
        item = self._add("item", (room if kind == "round trip" else cell).pop()).name
        if kind != "hatch":
            ware, where = (
                self._add("item", None).name,
                cell if kind == "round trip" else self._random.choice([cell, room]),
            )
            item = self._add("shop", where.pop(), needs=item, gives=ware).gives or item
        return self._add("door", way, name=f"{look}_door", needs=item)

    def _room(self, left: int, rows: tuple[int, ...]) -> list[Tile]:
        """Its corners, where nothing is in anybody's way."""
        self._floor.update(product(range(left, left + _WIDTH - 1), rows))
        return self._random.sample(list(product((left, left + _WIDTH - 2), (rows[0], rows[-1]))), 4)

    def _add(self, kind: Kind, tile: Tile | None, name: str | None = None, **rules: object) -> Thing:
        thing = Thing(name or self._names[kind].pop(), kind, tile, **rules)  # type: ignore[arg-type]
        self._things[thing.name] = thing
        self._floor.update([tile] if tile else [])
        return thing
