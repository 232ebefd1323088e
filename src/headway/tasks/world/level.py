"""What a level is, and what can change in it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

Tile = tuple[int, int]
Kind = Literal["item", "door", "gate", "plate", "shop", "hatch", "goal", "scenery"]
KINDS: tuple[Kind, ...] = ("item", "door", "gate", "plate", "shop", "hatch", "goal", "scenery")
HAND = "hand"


@dataclass(frozen=True, slots=True)
class Thing:
    name: str
    kind: Kind
    # None for an item that starts in a shop or with a character.
    tile: Tile | None
    # The item that a door or a goal wants, or that a shop takes.
    needs: str | None = None
    gives: str | None = None
    # The gate that a plate holds open.
    holds: str | None = None
    # What a character must know to open this door.
    word: str | None = None
    # Who knows its rule at the start. None means everybody.
    known_to: tuple[str, ...] | None = None
    # A level's version is a hash of its repr, which these must not change for earlier levels.
    sprite: str | None = field(default=None, repr=False)
    # For scenery that is on the map many times: its tiles besides the first.
    more_tiles: tuple[Tile, ...] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class Character:
    name: str
    tile: Tile
    carries: tuple[str, ...] = ()
    knows: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Condition:
    """Such as `door is open` or `red has key`. The target of `has told` is a hearer, and perhaps a word."""

    subject: str
    verb: Literal["is open", "is touched", "has traded", "has", "is beside", "is in", "has told"]
    target: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, [self.subject, self.verb, self.target]))


@dataclass(frozen=True, slots=True)
class Not:
    condition: Condition

    def __str__(self) -> str:
        subject, verb, target = self.condition.subject, self.condition.verb, self.condition.target
        denied = "does not have" if verb == "has" else verb.replace(" ", " not ")
        return " ".join(filter(None, [subject, denied, target]))


@dataclass(frozen=True, slots=True)
class Either:
    options: tuple[Condition | Not, ...]

    def __str__(self) -> str:
        return f"either {' or '.join(map(str, self.options))}"


Requirement = Condition | Not | Either


@dataclass(frozen=True, slots=True)
class State:
    # Where each character stands, in the order of their turns.
    tiles: tuple[Tile, ...]
    # Each item that has changed hands, and the character or shop that has it. So it is in one place only.
    moved: frozenset[tuple[str, str]] = frozenset()
    # Doors that are open, goals that are touched and shops that have traded.
    done: frozenset[str] = frozenset()
    # Each character that has been told a door's word, and that door.
    told: frozenset[tuple[str, str]] = frozenset()
    # The goal's `has told` conditions that have been met.
    said: frozenset[Condition] = frozenset()


@dataclass(frozen=True, eq=False)
class Level:
    name: str
    floor: frozenset[Tile]
    things: Mapping[str, Thing]
    characters: tuple[Character, ...]
    goal: tuple[Requirement, ...]
    rules: tuple[str, ...] = ()
    # A generated level carries the actions that win it.
    solution: tuple[str, ...] = field(default=())
    # The rooms that the level names itself, each by a tile in it.
    named_places: Mapping[str, Tile] = field(default_factory=dict)

    @cached_property
    def start(self) -> State:
        return State(tuple(character.tile for character in self.characters))

    @cached_property
    def actors(self) -> tuple[str, ...]:
        return tuple(character.name for character in self.characters)

    @cached_property
    def on_tile(self) -> dict[Tile, Thing]:
        placed = (thing for thing in self.things.values() if thing.tile)
        return {tile: thing for thing in placed for tile in (thing.tile, *thing.more_tiles) if tile}

    @cached_property
    def places(self) -> dict[str, frozenset[Tile]]:
        """Rooms end at doors, gates and hatches."""
        ways = {thing.tile for thing in self.things.values() if thing.kind in ("door", "gate", "hatch")}
        rooms, names = rooms_of(self.floor - ways), {*self.things, *self.actors}
        if self.named_places:
            return {name: room for name, tile in self.named_places.items() for room in rooms if tile in room}
        return {name: room for name, room in zip(_names_of(rooms), rooms, strict=True) if name not in names}

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """All that the goal is made of."""
        parts = (part for one in self.goal for part in (one.options if isinstance(one, Either) else [one]))
        return tuple(part.condition if isinstance(part, Not) else part for part in parts)

    @cached_property
    def plates(self) -> tuple[Thing, ...]:
        return tuple(thing for thing in self.things.values() if thing.kind == "plate")

    @cached_property
    def first_holders(self) -> dict[str, str]:
        stocked = {thing.gives: thing.name for thing in self.things.values() if thing.gives}
        return stocked | {item: character.name for character in self.characters for item in character.carries}

    def holders(self, state: State) -> dict[str, str]:
        """Who has each item that is not on the ground."""
        return self.first_holders | dict(state.moved)

    def carried(self, state: State, actor: str) -> list[str]:
        return sorted(item for item, holder in self.holders(state).items() if holder == actor)

    def open_ways(self, state: State) -> frozenset[str]:
        """The doors and gates that are open, and the items that no longer lie in the way."""
        held = (plate.holds for plate in self.plates if plate.holds and plate.tile in state.tiles)
        return state.done.union(held, (item for item, _ in state.moved))

    def knows(self, state: State, actor: str, thing: Thing) -> bool:
        return thing.known_to is None or actor in thing.known_to or (actor, thing.name) in state.told

    def holds(self, state: State, condition: Requirement) -> bool:
        if isinstance(condition, Not):
            return not self.holds(state, condition.condition)
        if isinstance(condition, Either):
            return any(self.holds(state, one) for one in condition.options)
        subject, target = condition.subject, condition.target or ""
        if condition.verb == "has":
            holder = self.holders(state).get(target)
            return holder in self.actors if subject == "anyone" else holder == subject
        if condition.verb == "has told":
            return condition in state.said
        if condition.verb in ("is beside", "is in"):
            tiles = state.tiles if subject == "anyone" else [state.tiles[self.actors.index(subject)]]
            if condition.verb == "is in":
                return any(tile in self.places[target] for tile in tiles)
            return any(distance(here, at) <= 1 for here in tiles for at in self.tiles_of(state, target))
        return subject in self.open_ways(state)

    def progress(self, state: State) -> float:
        """A goal with no conditions is never met."""
        return sum(self.holds(state, condition) for condition in self.goal) / max(len(self.goal), 1)

    def tiles_of(self, state: State, name: str) -> tuple[Tile, ...]:
        first = self.tile_of(state, name)
        return (first, *(self.things[name].more_tiles if name in self.things else ())) if first else ()

    def tile_of(self, state: State, name: str) -> Tile | None:
        """Where a character or a thing is, or None for an item that somebody has."""
        if name in self.actors:
            return state.tiles[self.actors.index(name)]
        return None if any(item == name for item, _ in state.moved) else self.things[name].tile


def distance(first: Tile, second: Tile) -> int:
    return abs(first[0] - second[0]) + abs(first[1] - second[1])


def neighbours(tile: Tile) -> tuple[Tile, ...]:
    x, y = tile
    return (x, y - 1), (x - 1, y), (x + 1, y), (x, y + 1)


def rooms_of(tiles: Collection[Tile]) -> list[frozenset[Tile]]:
    """The parts that hang together, from west to east."""
    rooms, left = [], set(tiles)
    for first in sorted(tiles):
        if first in left:
            left.remove(first)
            for tile in (room := [first]):
                room += (beside := [one for one in neighbours(tile) if one in left])
                left.difference_update(beside)
            rooms.append(frozenset(room))
    return rooms


def _names_of(rooms: list[frozenset[Tile]]) -> list[str]:
    in_a_row = all(max(one)[0] < min(other)[0] for one, other in pairwise(rooms))
    sides = {2: ["west", "east"], 3: ["west", "middle", "east"]}.get(len(rooms) if in_a_row else 0)
    return [f"{side}_room" for side in sides] if sides else [f"room_{n + 1}" for n in range(len(rooms))]
