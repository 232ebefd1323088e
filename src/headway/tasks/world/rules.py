"""What each action does. Every answer names its cause, and one that fails changes nothing."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from headway.tasks.world.actions import Action
from headway.tasks.world.level import HAND, Level, State, Thing, Tile, distance
from headway.tasks.world.paths import obstacle, walk_end


class Result(NamedTuple):
    answer: str
    # None if the action failed.
    state: State | None = None


def apply(level: Level, state: State, actor: str, action: Action) -> Result:
    if action.verb == "wait":
        return Result("You wait.", state)
    if action.target == actor:
        return Result(f"You are {actor} yourself.")
    if action.verb == "say":
        return _say(level, state, actor, action)
    if action.target in level.places:
        return _enter(level, state, actor, action.target)
    if level.tile_of(state, action.target) is None:
        holder = level.holders(state)[action.target]
        return Result(
            f"You already carry {action.target}." if holder == actor else f"{holder} has {action.target}."
        )
    return (
        _walk(level, state, actor, action.target)
        if action.verb == "walk"
        else _interact(level, state, actor, action)
    )


def state_after(level: Level, state: State, actor: str, action: Action) -> State | None:
    """`apply` for a search, which need not work out what is in the way of a walk."""
    if action.verb == "walk" and action.target not in (actor, *level.places):
        return (
            _walk(level, state, actor, action.target, False).state
            if level.tile_of(state, action.target)
            else None
        )
    return apply(level, state, actor, action).state


def has_effect_already(level: Level, state: State, actor: str, action: Action) -> bool:
    """Whether the walker is there, the item is had or given, or the thing has been used, by anybody."""
    target, holders = action.target, level.holders(state)
    if action.verb not in ("walk", "interact") or target == actor:
        return False
    if target in level.places:
        return state.tiles[level.actors.index(actor)] in level.places[target]
    if action.verb == "interact" and target in level.actors:
        return holders.get(action.detail) == target
    there = _nearest(level, state, actor, target)
    if there is None:  # An item that has left the ground. One that is still for sale has not been got.
        return target in level.open_ways(state)
    if action.verb == "interact":
        return target in state.done
    return distance(state.tiles[level.actors.index(actor)], there) <= (not _is_plate(level, target))


def _is_plate(level: Level, name: str) -> bool:
    return name in level.things and level.things[name].kind == "plate"


def _nearest(level: Level, state: State, actor: str, name: str) -> Tile | None:
    tiles = level.tiles_of(state, name)
    return min(tiles, key=partial(distance, state.tiles[level.actors.index(actor)]), default=None)


def _enter(level: Level, state: State, actor: str, room: str) -> Result:
    place = level.actors.index(actor)
    if state.tiles[place] in level.places[room]:
        return Result(f"You are already in {room}.")
    open_ways = level.open_ways(replace(state, tiles=state.tiles[:place] + state.tiles[place + 1 :]))
    free = sorted(level.places[room] - {plate.tile for plate in level.plates})
    end = walk_end(level, open_ways, state.tiles[place], free, onto=True)
    if end is None:
        thing = obstacle(level, open_ways, state.tiles[place], free[0], onto=True) if free else None
        return Result(f"You cannot reach {room}: {f'{thing.name} is' if thing else 'walls are'} in the way.")
    tiles = (*state.tiles[:place], end, *state.tiles[place + 1 :])
    return Result(f"You are now in {room}.", replace(state, tiles=tiles))


def _walk(level: Level, state: State, actor: str, target: str, explains: bool = True) -> Result:
    place = level.actors.index(actor)
    here, there = state.tiles[place], _nearest(level, state, actor, target)
    assert there is not None
    is_plate = _is_plate(level, target)
    where = "on" if is_plate else "beside"
    if distance(here, there) <= (0 if is_plate else 1):
        return Result(f"You are already {where} {target}.")
    # Without the walker, since a plate does not hold its gate for the one who steps off it.
    open_ways = level.open_ways(replace(state, tiles=state.tiles[:place] + state.tiles[place + 1 :]))
    end = walk_end(level, open_ways, here, level.tiles_of(state, target), is_plate)
    if end is None:
        thing = obstacle(level, open_ways, here, there, is_plate) if explains else None
        return Result(
            f"You cannot reach {target}: {f'{thing.name} is' if thing else 'walls are'} in the way."
        )
    tiles = (*state.tiles[:place], end, *state.tiles[place + 1 :])
    return Result(f"You are now {where} {target}.", replace(state, tiles=tiles))


def _say(level: Level, state: State, actor: str, action: Action) -> Result:
    if action.target not in level.actors:
        return Result(f"{action.target} cannot hear. Only characters can.")
    spoken = set(re.findall(r"\w+", action.detail.lower()))
    taught = {
        (action.target, thing.name)
        for thing in level.things.values()
        if thing.word in spoken
        and level.knows(state, actor, thing)
        and not level.knows(state, action.target, thing)
    }
    said = {one for one in level.conditions if one.verb == "has told" and one.subject == actor}
    said = {one for one in said if _is_told(level, str(one.target), action.target, spoken)}
    return Result(
        f"{action.target} hears you.", replace(state, told=state.told | taught, said=state.said | said)
    )


def _is_told(level: Level, wanted: str, hearer: str, spoken: set[str]) -> bool:
    who, _, word = wanted.partition(" ")
    return who == hearer and (not word or word_for(level, word) in spoken)


def word_for(level: Level, name: str) -> str:
    """A door's name stands for its word."""
    return (name in level.things and level.things[name].word) or name


def _interact(level: Level, state: State, actor: str, action: Action) -> Result:
    item, target = action.detail, action.target
    if item == target:  # interact(key, key) is a common way to ask for the key.
        item = HAND
    if item != HAND and level.holders(state).get(item) != actor:
        return Result(f"You do not carry {item}. {_whereabouts(level, state, item)}".strip())
    here, there = state.tiles[level.actors.index(actor)], _nearest(level, state, actor, target)
    assert there is not None
    if target in level.actors:
        if item == HAND:
            return Result(f"Name an item to give to {target}.")
        hatches = (thing.tile for thing in level.things.values() if thing.kind == "hatch" and thing.tile)
        if distance(here, there) > 1 and not any(
            distance(here, at) == 1 == distance(there, at) for at in hatches
        ):
            return Result(f"{target} is too far away. Stand beside them, or both beside one hatch.")
        return Result(f"You give {item} to {target}.", _handed(state, {item: target}))
    if distance(here, there) > 1:
        return Result(f"You are too far from {target}. Walk to {target} first.")
    return _use(level, state, actor, item, level.things[target])


def _use(level: Level, state: State, actor: str, item: str, thing: Thing) -> Result:
    name = thing.name
    if thing.kind == "item":
        return Result(f"You pick up {name}.", _handed(state, {name: actor}))
    if name in level.open_ways(state):
        was = {"goal": "is already touched", "shop": "has nothing left to trade"}.get(
            thing.kind, "is already open"
        )
        return Result(f"{name} {was}.")
    if thing.kind in _NO_USE:
        return Result(_NO_USE[thing.kind].format(name))
    if thing.word and not level.knows(state, actor, thing):
        return Result(f"{name} opens only for one who knows its word, and you have not been told it.")
    if thing.needs and item != thing.needs:
        used = "no item" if item == HAND else item
        if not level.knows(state, actor, thing):
            return Result(f"{name} needs some other item, and you used {used}.")
        lacking = thing.needs not in level.carried(state, actor)
        where = _whereabouts(level, state, thing.needs) if lacking else ""
        return Result(f"{name} needs {thing.needs}, and you used {used}. {where}".strip())
    state = replace(state, done=state.done | {name})
    if thing.gives:
        return Result(
            f"You trade {item} for {thing.gives}.", _handed(state, {item: name, thing.gives: actor})
        )
    return Result(f"You {'open' if thing.kind == 'door' else 'touch'} {name}.", state)


def _whereabouts(level: Level, state: State, item: str) -> str:
    holder = level.holders(state).get(item)
    if holder:
        return f"{holder} has it."
    is_item = item in level.things and level.things[item].kind == "item"
    return f"{item} lies on the ground, so pick it up first." if is_item else ""


_NO_USE = {
    "gate": "{} does not open by hand. Somebody must stand on its plate.",
    "plate": "{} works while somebody stands on it. Walk to it.",
    "hatch": "{} is for passing items. Interact with the character on its other side.",
    "scenery": "{} does nothing.",
}


def _handed(state: State, holders: dict[str, str]) -> State:
    return replace(state, moved=frozenset((dict(state.moved) | holders).items()))
