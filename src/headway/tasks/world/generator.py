"""Seeded levels of up to 1,000 objects, in which a few chains of trades matter and the rest do not."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from random import Random

from headway.tasks.world.actions import Action
from headway.tasks.world.level import HAND, Character, Condition, Level, Thing, Tile
from headway.tasks.world.rules import apply

FEWEST_OBJECTS, MOST_OBJECTS = 20, 1000
_LOOKS = """amber ashen azure bent black brass bright brown chalk clay copper coral dusty faded frosty glass
golden grey heavy iron ivory jade lucky mossy oak olive pale pink plain rusty silver smoky stone tall tiny"""
_WARES = """acorn apple bead bell boot bottle candle coin comb cup feather flute gem glove horn jar key lamp
map mask nail pearl quill ring rope shell spoon whistle"""
_FIXTURES = {
    "shop": "shop stall booth cart market kiosk wagon tent",
    "door": "door portal shutter trapdoor",
    "scenery": "tree bench well statue barrel fountain",
}
_DOORS = 2
_MOST_TRADES = 3


def generate(seed: int, objects: int) -> Level:
    """A hall of things, with a corridor whose doors each want an item from the end of a chain of trades."""
    return _Builder(Random(seed), objects).build()


class _Builder:
    def __init__(self, random: Random, objects: int) -> None:
        self._random = random
        self._objects = objects
        self._things: dict[str, Thing] = {}
        self._names = {
            kind: random.sample(
                names := [f"{a}_{b}" for a, b in product(_LOOKS.split(), nouns.split())], len(names)
            )
            for kind, nouns in {"item": _WARES, **_FIXTURES}.items()
        }
        # Things stand on every other tile of every other row, so none can shut another in.
        self._side = 2 * (int(objects**0.5) + 1) + 1
        self._free: list[Tile] = list(product(range(2, self._side, 2), range(2, self._side, 2)))
        random.shuffle(self._free)

    def build(self) -> Level:
        floor = set(product(range(1, self._side + 1), range(1, self._side + 1)))
        floor |= {(self._side + step, 1) for step in range(1, 2 * _DOORS + 3)}
        actions, goal = [], []
        for number in range(_DOORS):
            item, trades = self._chain(self._random.randint(1, _MOST_TRADES))
            door = self._add(
                Thing(self._names["door"].pop(), "door", (self._side + 2 * number + 2, 1), needs=item)
            )
            actions += [*trades, Action("interact", door, item)]
            goal.append(Condition(door, "is open"))
        self._add(Thing("flag", "goal", (self._side + 2 * _DOORS + 2, 1)))
        self._fill()
        things = dict(sorted(self._things.items()))
        start = Character("red", (1, 1))
        goal.append(Condition("flag", "is touched"))
        actions.append(Action("interact", "flag", HAND))
        return _with_solution(Level("generated", frozenset(floor), things, (start,), tuple(goal)), actions)

    def _fill(self) -> None:
        """Other chains and doors, which look just like those that matter."""
        while (left := self._objects - len(self._things)) > 0:
            if left < 2 * _MOST_TRADES + 2 or (
                self._random.random() < 0.4 and len(self._names["scenery"]) > 10
            ):
                self._add(Thing(self._names["scenery"].pop(), "scenery", self._free.pop()))
                continue
            item, _ = self._chain(self._random.randint(0, min(_MOST_TRADES, len(self._names["shop"]))))
            if self._names["door"]:
                self._add(Thing(self._names["door"].pop(), "door", self._free.pop(), needs=item))

    def _chain(self, trades: int) -> tuple[str, list[Action]]:
        """An item on the ground, and shops that trade it on. Returns the last item, and how to get it."""
        item = self._add(Thing(self._names["item"].pop(), "item", self._free.pop()))
        actions = [Action("interact", item, HAND)]
        for _ in range(trades):
            ware = self._add(Thing(self._names["item"].pop(), "item", None))
            shop = self._add(
                Thing(self._names["shop"].pop(), "shop", self._free.pop(), needs=item, gives=ware)
            )
            actions.append(Action("interact", shop, item))
            item = ware
        return item, actions

    def _add(self, thing: Thing) -> str:
        self._things[thing.name] = thing
        return thing.name


def _with_solution(level: Level, interactions: list[Action]) -> Level:
    state, solution = level.start, []
    for interaction in interactions:
        for action in (Action("walk", interaction.target), interaction):
            if after := apply(level, state, "red", action).state:  # The walk fails if it is already there.
                state = after
                solution.append(str(action))
    return replace(level, solution=tuple(solution))
