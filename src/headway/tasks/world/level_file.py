"""Read a level from its TOML file. Whatever is wrong is named with its line."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from textwrap import dedent
from typing import Any

import regex

from headway.core.errors import UsageError, unknown_name
from headway.files.caching import cached_reader
from headway.files.toml import Table, TomlFile
from headway.tasks.world.conditions import of_kind, read_condition
from headway.tasks.world.level import HAND, KINDS, Character, Level, Thing, Tile

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("levels")
LARGEST_SIDE, MOST_CHARACTERS = 200, 8
# For each kind: the keys that it must have, and those that it may.
_KEYS = {
    "door": ((), ("needs", "word", "known_to")),
    "goal": ((), ("needs", "known_to")),
    "shop": (("needs", "gives"), ("known_to",)),
    "plate": (("holds",), ()),
    "gate": ((), ("known_to",)),
}
SPRITES = (
    *("item", "key", "coin", "crown", "torch", "flower", "chest", "rock", "water", "table", "tree"),
    *("door", "gate", "plate", "shop", "hatch", "goal"),
)
_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


class _LevelTable(Table):
    version: int = FORMAT_VERSION
    map: str = ""
    goal: list[Any] = []
    rules: list[Any] = []
    characters: dict[str, Any] = {}
    objects: dict[str, Any] = {}
    places: dict[str, Any] = {}


class _CharacterTable(Table):
    mark: str = ""
    carries: list[Any] = []
    knows: list[Any] = []


class _ObjectTable(Table):
    kind: str = ""
    mark: str = ""
    needs: str = ""
    gives: str = ""
    holds: str = ""
    word: str = ""
    sprite: str = ""
    known_to: list[Any] = []


def shipped_levels() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def read_level(name: str) -> Level:
    """A shipped level's name, or the path of a file."""
    path = Path(name).expanduser() if name.lower().endswith(".toml") else SHIPPED / f"{name}.toml"
    if path.parent == SHIPPED and name not in shipped_levels():
        raise unknown_name(
            "level",
            name,
            [*shipped_levels(), "generated", "cooperative"],
            "Or give the path of a .toml file.",
        )
    return _read(path.resolve())


@cached_reader
def _read(path: Path) -> Level:
    return _Reader(TomlFile(path, "level", FORMAT_VERSION)).level()


class _Reader:
    def __init__(self, file: TomlFile) -> None:
        self._file = file
        self._top = file.table(file.top, _LevelTable)
        for key in ("map", "goal", "characters"):
            if not self._top.get(key):
                raise file.error(key, f"A level needs `{key}`.")
        self._marks: dict[str, list[Tile]] = {}
        self._names: set[str] = {HAND, "anyone"}

    def level(self) -> Level:
        file, top, floor = self._file, self._top, self._read_map()
        if len(top["characters"]) > MOST_CHARACTERS:
            raise file.error("characters", f"A level has at most {MOST_CHARACTERS} characters.")
        characters = tuple(self._character(name, entry) for name, entry in top["characters"].items())
        things = [self._thing(name, entry) for name, entry in top.get("objects", {}).items()]
        for mark, ((_, row), *_) in self._marks.items():
            raise file.error(
                "map", f"The map has {mark!r}, which is no character's or object's mark.", below=row + 1
            )
        rules = self._sentences(top, "rules")
        level = Level(file.path.stem, floor, {thing.name: thing for thing in things}, characters, (), rules)
        self._check_links(level)
        level = self._with_places(level)
        goal = []
        for text in self._sentences(top, "goal"):
            try:
                goal.append(read_condition(text, level))
            except UsageError as error:
                raise file.error("goal", str(error), holding=text) from None
        level = replace(level, goal=tuple(dict.fromkeys(goal)))
        if level.progress(level.start) == 1:
            raise file.error("goal", "The goal is already met at the start.")
        return level

    def _read_map(self) -> frozenset[Tile]:
        rows = dedent(self._top["map"]).rstrip().split("\n")
        if max(len(rows), *map(len, rows)) > LARGEST_SIDE:
            raise self._file.error("map", f"A map has at most {LARGEST_SIDE} rows and columns.")
        tiles = {
            (x, y): mark
            for y, row in enumerate(rows)
            for x, mark in enumerate(row.rstrip())
            if mark not in "# "
        }
        for tile, mark in tiles.items():
            if mark != ".":
                self._marks.setdefault(mark, []).append(tile)
        return frozenset(tiles)

    def _character(self, name: str, entry: object) -> Character:
        name, values = self._entry(name, entry, _CharacterTable)
        tile = self._tile(name, values)
        if tile is None:
            raise self._file.error(name, f"{name} needs a `mark` on the map.")
        carries = tuple(item.lower() for item in self._sentences(values, "carries", name))
        return Character(name, tile, carries, self._sentences(values, "knows", name))

    def _thing(self, name: str, entry: object) -> Thing:
        name, values = self._entry(name, entry, _ObjectTable)
        kind = values.get("kind", "").lower()
        if kind not in KINDS:
            raise self._file.error("kind", str(unknown_name(f"kind of {name}", kind, KINDS)), within=name)
        required, optional = _KEYS.get(kind, ((), ()))
        for key in values.keys() - {"kind", "mark", "sprite", *required, *optional}:
            raise self._file.error(key, f"A thing of the kind {kind} has no `{key}`.", within=name)
        needed = [*required] if kind == "item" else [*required, "mark"]
        if "word" in values:
            needed.append("known_to")
        for key in needed:
            if key not in values:
                raise self._file.error(name, f"{name} needs `{key}`.")
        links = {key: values[key].lower() for key in ("needs", "gives", "holds", "word") if key in values}
        if not re.fullmatch(r"\w+", links.get("word", "none")):
            raise self._file.error("word", "A word is one word.", within=name)
        knowers = tuple(who.lower() for who in self._sentences(values, "known_to", name))
        tiles = self._marks.get(values["mark"], []) if kind == "scenery" else []
        more, tiles[1:] = tuple(tiles[1:]), []
        sprite = values.get("sprite", "").strip().lower() or None
        if sprite and sprite not in SPRITES and not regex.fullmatch(r"\X", sprite):
            hint = "Or give one emoji."
            raise self._file.error("sprite", str(unknown_name("sprite", sprite, SPRITES, hint)), within=name)
        known_to = knowers if "known_to" in values else None
        tile = self._tile(name, values)
        return Thing(name, kind, tile, **links, known_to=known_to, sprite=sprite, more_tiles=more)

    def _with_places(self, level: Level) -> Level:
        """Each is named after something that starts in it."""
        within = {
            name: thing.tile
            for name, thing in level.things.items()
            if thing.kind not in ("door", "gate", "hatch")
        }
        starts = {name: tile for name, tile in within.items() if tile} | {
            one.name: one.tile for one in level.characters
        }
        places = {}
        for written, inside in self._top.get("places", {}).items():
            name, _ = self._entry(written, {}, Table)
            if str(inside).lower() not in starts:
                cause = unknown_name("object or character in a room", str(inside), starts)
                raise self._file.error(written, str(cause))
            places[name] = starts[inside.lower()]
        return replace(level, named_places=places)

    def _entry(self, written: str, entry: object, table: type[Table]) -> tuple[str, dict[str, Any]]:
        name = written.lower()
        if not _NAME.fullmatch(name) or name in self._names:
            raise self._file.error(
                written, f"{written!r} cannot be a name. Use a new one, of letters, digits and _."
            )
        if not isinstance(entry, dict):
            raise self._file.error(
                written, f'{written} must be a table, such as {{ mark = "k", kind = "item" }}.'
            )
        self._names.add(name)
        return name, self._file.table(entry, table, within=written)

    def _tile(self, name: str, values: dict[str, Any]) -> Tile | None:
        if "mark" not in values:
            return None
        tiles = self._marks.pop(values["mark"], [])
        if len(tiles) != 1:
            cause = f"The mark {values['mark']!r} of {name} must be its own, and on the map exactly once."
            cause += " Only scenery may be there many times." if tiles else ""
            raise self._file.error("mark", cause, within=name)
        return tiles[0]

    def _sentences(self, values: dict[str, Any], key: str, within: str | None = None) -> tuple[str, ...]:
        if not all(isinstance(one, str) and one.strip() for one in values.get(key, ())):
            raise self._file.error(key, f"`{key}` is a list of texts in quotes.", within=within)
        return tuple(one.strip() for one in values.get(key, ()))

    def _check_links(self, level: Level) -> None:
        items, gates = of_kind(level, "item"), of_kind(level, "gate")
        links = [
            (one.name, "carries", item, "item", items) for one in level.characters for item in one.carries
        ]
        for thing in level.things.values():
            named = (
                ("needs", thing.needs, "item", items),
                ("gives", thing.gives, "item", items),
                ("holds", thing.holds, "gate", gates),
            )
            links += [(thing.name, key, name, kind, known) for key, name, kind, known in named if name]
            links += [
                (thing.name, "known_to", who, "character", list(level.actors)) for who in thing.known_to or ()
            ]
        for owner, key, name, kind, known in links:
            if name not in known:
                raise self._file.error(key, str(unknown_name(kind, name, known)), within=owner)
        for item in items:
            places = bool(level.things[item].tile) + sum(
                link[1:3] in (("gives", item), ("carries", item)) for link in links
            )
            if places != 1:
                raise self._file.error(
                    item, f"{item} must start in one place: on the map, in a shop, or carried."
                )
        for gate in set(gates) - {plate.holds for plate in level.plates}:
            raise self._file.error(gate, f"No plate holds {gate}.")
