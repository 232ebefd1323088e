"""What a level is, and what can change in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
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


@dataclass(frozen=True, slots=True)
class Character:
    name: str
    tile: Tile
    carries: tuple[str, ...] = ()
    knows: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Condition:
    """`door is open`, `flag is touched`, `shop has traded`, `red has key` or `red is beside flag`."""

    subject: str
    verb: Literal["is open", "is touched", "has traded", "has", "is beside"]
    target: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, [self.subject, self.verb, self.target]))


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


@dataclass(frozen=True, eq=False)
class Level:
    name: str
    floor: frozenset[Tile]
    things: Mapping[str, Thing]
    characters: tuple[Character, ...]
    goal: tuple[Condition, ...]
    rules: tuple[str, ...] = ()
    # A generated level carries the actions that win it.
    solution: tuple[str, ...] = field(default=())

    @cached_property
    def start(self) -> State:
        return State(tuple(character.tile for character in self.characters))

    @cached_property
    def actors(self) -> tuple[str, ...]:
        return tuple(character.name for character in self.characters)

    @cached_property
    def on_tile(self) -> dict[Tile, Thing]:
        return {thing.tile: thing for thing in self.things.values() if thing.tile}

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

    def holds(self, state: State, condition: Condition) -> bool:
        subject, target = condition.subject, condition.target or ""
        if condition.verb == "has":
            holder = self.holders(state).get(target)
            return holder in self.actors if subject == "anyone" else holder == subject
        if condition.verb == "is beside":
            tile = self.tile_of(state, target)
            return tile is not None and distance(state.tiles[self.actors.index(subject)], tile) <= 1
        return subject in self.open_ways(state)

    def progress(self, state: State) -> float:
        return sum(self.holds(state, condition) for condition in self.goal) / len(self.goal)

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
