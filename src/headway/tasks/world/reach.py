"""What a character cannot get to, and who can help, as sentences.

A planner spends no step on a walk that would fail, so no failure ever tells it what is in the way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from headway.tasks.world.actions import Action
from headway.tasks.world.level import Level, State, Thing, Tile
from headway.tasks.world.paths import obstacle
from headway.tasks.world.rules import has_effect_already, state_after


class Reach:
    """Of one character, on one turn, among the things that it has been told of."""

    def __init__(self, level: Level, state: State, actor: str, names: Collection[str]) -> None:
        self._level, self._state, self._actor = level, state, actor
        self._others = [one for one in level.actors if one != actor]
        used = level.open_ways(state)
        self._wanted = [
            thing
            for name, thing in level.things.items()
            if name in names and name not in used and thing.tile and thing.kind not in ("gate", "hatch")
        ]
        # The things that it cannot reach, by the door or gate in the way. None stands for walls.
        self.barred: dict[str | None, list[str]] = defaultdict(list)
        for thing in self._wanted:
            if thing.tile and not self._can_reach(actor, thing.name):
                way = obstacle(
                    level, self._open_to(actor), self._tile(actor), thing.tile, thing.kind == "plate"
                )
                self.barred[way.name if way else None].append(thing.name)

    def sentences(self, hints: bool) -> Iterator[str]:
        """With `hints`, they spell out their actions."""
        for way, names in self.barred.items():
            yield f"You cannot reach {', '.join(names)}: {f'{way} is' if way else 'walls are'} in the way."
        if self._others:
            yield from self._plates(hints)
            yield from self._hand_overs(hints)
            yield from self._own_part(hints)

    def items_to_keep(self) -> set[str]:
        """Those whose every use is within its own reach, and that the goal wants in nobody's hands."""
        level, used = self._level, self._level.open_ways(self._state)
        asked = (one for one in level.goal if not level.holds(self._state, one))
        elsewhere = {one.target for one in replace(level, goal=tuple(asked)).conditions if one.verb == "has"}
        here: set[str | None] = set()
        for thing in (one for one in level.things.values() if one.needs and one.name not in used):
            is_mine = thing in self._wanted and level.knows(self._state, self._actor, thing)
            (here if is_mine and self._can_reach(self._actor, thing.name) else elsewhere).add(thing.needs)
        return {item for item in here - elsewhere if item}

    def _own_part(self, hints: bool) -> Iterator[str]:
        """Or it would ask the others for what it can do itself."""
        level, actor = self._level, self._actor
        carried = level.carried(self._state, actor)
        for thing in (one for one in self._wanted if one.kind not in ("plate", "scenery")):
            is_ready = level.knows(self._state, actor, thing) and thing.needs in (None, *carried)
            if is_ready and self._can_reach(actor, thing.name) and not self._is_beside(actor, thing.name):
                yield f"You can reach {thing.name} yourself." + (
                    f" walk({thing.name}) gets you there." if hints else ""
                )

    def _plates(self, hints: bool) -> Iterator[str]:
        level, others = self._level, " and ".join(self._others)
        for plate in (one for one in self._wanted if one.kind == "plate"):
            if not level.knows(self._state, self._actor, level.things[plate.holds or ""]):
                continue
            holder = next((one for one in level.actors if self._tile(one) == plate.tile), None)
            if holder == self._actor:
                yield f"You hold {plate.holds} open for {others}. " + (
                    "wait() keeps it open." if hints else "It shuts if you walk away."
                )
            elif holder:
                yield f"{holder} holds {plate.holds} open for you."
            elif hints and self._can_reach(self._actor, plate.name):
                yield f"walk({plate.name}) opens {plate.holds} for {others}."

    def _hand_overs(self, hints: bool) -> Iterator[str]:
        level, holders = self._level, self._level.holders(self._state)
        for thing in self._wanted:
            item = thing.needs or ""
            if holders.get(item) not in level.actors or not level.knows(self._state, self._actor, thing):
                continue
            giver = holders[item]
            taker, place = self._next_in_line(giver, thing) or (None, None)
            if taker is None or self._actor not in (giver, taker):
                continue
            yield f"{giver} cannot reach {thing.name}, so {taker} must take {item}" + (
                f" at {place}." if place else "."
            )
            if hints:
                yield self._hand_over_hint(item, giver, taker, place)

    def _hand_over_hint(self, item: str, giver: str, taker: str, hatch: str | None) -> str:
        other = taker if giver == self._actor else giver
        if not self._is_beside(self._actor, hatch or other):
            return f"walk({hatch or other}) meets {other}."
        if giver == self._actor and (hatch is None or self._is_beside(taker, hatch)):
            return f"interact({item}, {taker}) gives {item} to {taker}."
        return f"wait() keeps you here for {other}."

    def _next_in_line(self, giver: str, thing: Thing) -> tuple[str, str | None] | None:
        """Who takes an item next on its way to a thing, and at which hatch."""
        nearer = [one for one in self._level.actors if self._can_reach(one, thing.name)]
        if giver in nearer:
            return None
        hatches = [name for name, one in self._level.things.items() if one.kind == "hatch"]
        for taker in nearer:
            for one in (one for one in self._level.actors if one not in nearer):
                shared = [
                    name for name in hatches if self._can_reach(one, name) and self._can_reach(taker, name)
                ]
                if shared or self._can_reach(one, taker):
                    if one == giver:
                        return taker, None if self._can_reach(one, taker) else shared[0]
                    nearer.append(one)
        return None

    def _tile(self, actor: str) -> Tile:
        return self._state.tiles[self._level.actors.index(actor)]

    def _open_to(self, actor: str) -> frozenset[str]:
        """A plate does not hold its gate for the one who steps off it."""
        rest = tuple(self._tile(one) for one in self._level.actors if one != actor)
        return self._level.open_ways(replace(self._state, tiles=rest))

    def _is_beside(self, actor: str, name: str) -> bool:
        return has_effect_already(self._level, self._state, actor, Action("walk", name))

    def _can_reach(self, actor: str, name: str) -> bool:
        walked = state_after(self._level, self._state, actor, Action("walk", name))
        return walked is not None or self._is_beside(actor, name)
