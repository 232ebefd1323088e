"""The world's rules and state as sentences. Each is filed under the name that it is about."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from headway.tasks.world.level import HAND, Level, State, Thing, Tile, distance

# The scope of what everybody knows. No character can have this name.
EVERYBODY = "*"
# How the id of something that was said begins.
HEARD = "/heard/"
# A speaker, a hearer and what was said.
Speech = tuple[str, str, str]
Facts = dict[str, dict[str, str]]


def true_facts(
    level: Level, state: State, speeches: Sequence[Speech] = (), hints: bool = True, with_places: bool = False
) -> Facts:
    """For everybody and for each character: the sentences that they know, by id.

    With `hints`, a rule spells out its action.
    """
    facts: Facts = {scope: {} for scope in (EVERYBODY, *level.actors)}
    holders, open_ways = level.holders(state), level.open_ways(state)
    for thing in level.things.values():
        facts[EVERYBODY][f"{thing.name}/state"] = _state_of(level, thing, holders, open_ways, hints)
        if with_places and (tile := level.tile_of(state, thing.name)):
            facts[EVERYBODY][f"{thing.name}/state"] += _place_of(level, tile)
        if rule := _rule_of(level, state, thing, open_ways, hints):
            knowers = [actor for actor in level.actors if level.knows(state, actor, thing)]
            for scope in [EVERYBODY] if thing.known_to is None else knowers:
                facts[scope][f"{thing.name}/rule"] = rule
    for character, tile in zip(level.characters, state.tiles, strict=True):
        near = ", ".join(_near(level, state, character.name))
        on_plate = next((f"stands on {plate.name}" for plate in level.plates if plate.tile == tile), None)
        where = on_plate or (f"is beside {near}" if near else "is beside nothing")
        facts[EVERYBODY][f"{character.name}/state"] = (
            f"{character.name} {where}.{_place_of(level, tile) if with_places else ''}"
        )
        facts[character.name] |= {f"/knows/{place}": text for place, text in enumerate(character.knows)}
    facts[EVERYBODY] |= {f"/rule/{place}": text for place, text in enumerate(level.rules)}
    for place, (speaker, hearer, text) in enumerate(speeches):
        facts[hearer][f"{HEARD}{place:05}"] = heard(speaker, text)
    return facts


def heard(speaker: str, text: str) -> str:
    return f'{speaker} said to you: "{text}"'


def _state_of(
    level: Level, thing: Thing, holders: dict[str, str], open_ways: frozenset[str], hints: bool
) -> str:
    name, changed = thing.name, thing.name in open_ways
    match thing.kind:
        case "item" if name not in holders:
            return f"{name} lies on the ground." + (
                f" interact({HAND}, {name}) picks it up." if hints else ""
            )
        case "item" if holders[name] in level.actors:
            return f"{holders[name]} carries {name}."
        case "item":
            return f"{name} is {'spent' if changed else 'for sale'} at {holders[name]}."
        case "door" | "gate":
            return f"{name} is {'open' if changed else 'closed'}."
        case "shop":
            return f"{name} has {'traded, and has nothing left' if changed else 'not traded yet'}."
        case "goal":
            return f"{name} is {'touched' if changed else 'not touched yet'}."
        case "plate":
            return f"{name} is {'pressed' if thing.holds in open_ways else 'not pressed'}."
        case "hatch":
            return f"Two characters beside {name} can give each other items through it."
    return f"{name} is only scenery."


def _rule_of(level: Level, state: State, thing: Thing, open_ways: frozenset[str], hints: bool) -> str | None:
    """A rule that has been used up is no longer true, and an agent that still saw it would try again."""
    name = thing.name
    if thing.kind == "gate":
        plates = " or ".join(plate.name for plate in level.plates if plate.holds == name)
        return f"{name} is open while another character stands on {plates}."
    if name in open_ways or thing.kind not in ("door", "goal", "shop"):
        return None
    untold = [actor for actor in level.actors if not level.knows(state, actor, thing)]
    if not hints:
        return _rule_in_words(thing, untold)
    does = (
        f"trades {thing.needs} for {thing.gives}"
        if thing.gives
        else "opens it"
        if thing.kind == "door"
        else "touches it"
    )
    rule = f"interact({thing.needs or HAND}, {name}) {does}."
    if not thing.word:
        return rule
    teaching = "".join(f" say({actor}, {thing.word}) tells it to {actor}." for actor in untold)
    return f"The word for {name} is {thing.word}.{teaching} For one who knows it, {rule}"


def _rule_in_words(thing: Thing, untold: list[str]) -> str | None:
    if thing.gives:
        return f"{thing.name} gives {thing.gives} in return for {thing.needs}."
    who = f"{' and '.join(untold)} has not been told it" if untold else "Everybody knows it"
    word = thing.word and f"The word for {thing.name} is {thing.word}. {who}. One who knows it can open it."
    return " ".join(filter(None, [thing.needs and f"{thing.name} needs {thing.needs}.", word])) or None


def _place_of(level: Level, tile: Tile) -> str:
    return next((f" That is in {name}." for name, room in level.places.items() if tile in room), "")


def _near(level: Level, state: State, actor: str) -> Iterator[str]:
    here = state.tiles[level.actors.index(actor)]
    for name in (*level.things, *level.actors):
        if name != actor and any(distance(here, tile) <= 1 for tile in level.tiles_of(state, name)):
            yield name
