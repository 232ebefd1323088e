"""Find a win, though not the shortest, in a level that is too large to search turn by turn.

The search leaves out whose turn it is, takes a walk and what is done at its end as one move, and tells
states apart only by the region that each character is in. It tries first the states in which something is
true for the first time (best-first width search).
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count

from headway.tasks.world.actions import WAIT, Action
from headway.tasks.world.level import HAND, Level, State
from headway.tasks.world.paths import region_of
from headway.tasks.world.rules import has_effect_already, state_after
from headway.tasks.world.search import Node, Verdict, for_the_goal, shortest_win

MOST_MOVES_TRIED = 60_000
# Who does what, in order.
Move = tuple[tuple[str, Action], ...]


@lru_cache(maxsize=64)
def find_win(level: Level, start: Node | None = None) -> Verdict:
    """The shortest, if the level is small enough for that."""
    if not level.solution and shortest_win(level).certain and (exact := shortest_win(level, start)).certain:
        return exact
    return any_win(level, start or (level.start, 0))


def any_win(level: Level, start: Node) -> Verdict:
    moves = _search(level, start[0])
    if moves is None:
        return Verdict(None, certain=False)
    for place in reversed(range(len(moves))):
        if _wins(level, start[0], _joined(fewer := moves[:place] + moves[place + 1 :])):
            moves = fewer
    return Verdict(tuple(_in_turns(level, start, _joined(moves))))


def _search(level: Level, start: State) -> list[Move] | None:
    order, tried = count(), 0
    waiting: list[tuple[object, int, State, list[Move]]] = [(None, next(order), start, [])]
    seen, known = {_atoms(level, start)}, defaultdict[Hashable, set[Hashable]](set)
    while waiting and tried < MOST_MOVES_TRIED:
        *_, state, path = heapq.heappop(waiting)
        for move in _moves(level, state):
            tried += 1 + len(level.things) // 40
            after = _after(level, state, move)
            if after is None or after is state or (atoms := _atoms(level, after)) in seen:
                continue
            if (progress := level.progress(after)) == 1:
                return [*path, move]
            seen.add(atoms)
            gain = len(after.done) + len(after.told), progress
            is_stale = atoms <= known[gain]
            known[gain] |= atoms
            heapq.heappush(
                waiting, ((is_stale, -gain[0], -gain[1], len(path)), next(order), after, [*path, move])
            )
    return None


def _atoms(level: Level, state: State) -> frozenset[Hashable]:
    # With the gates shut, so that being on either side of one is a difference.
    fixed, plates = level.open_ways(replace(state, tiles=())), [plate.tile for plate in level.plates]
    places = [(tile in plates and tile, region_of(level, fixed, tile)) for tile in state.tiles]
    met = [one for one in level.conditions if one.verb in ("is beside", "is in") and level.holds(state, one)]
    return frozenset([*enumerate(places), *state.moved, *state.done, *state.told, *state.said, *met])


def _moves(level: Level, state: State) -> Iterator[Move]:
    hatches = [Action("walk", thing.name) for thing in level.things.values() if thing.kind == "hatch"]
    for actor in level.actors:
        carried = level.carried(state, actor)
        for thing in (one for one in level.things.values() if level.tile_of(state, one.name)):
            yield (walk := (actor, Action("walk", thing.name)),)
            is_usable = thing.kind in ("item", "door", "goal", "shop") and thing.name not in state.done
            if is_usable and thing.needs in (None, *carried):
                yield walk, (actor, Action("interact", thing.name, thing.needs or HAND))
        words = [one.word for one in level.things.values() if one.word and level.knows(state, actor, one)]
        for other in (one for one in level.actors if one != actor):
            yield (walk := (actor, Action("walk", other)),)
            if words:
                yield ((actor, Action("say", other, f"The word is {' and '.join(words)}.")),)
            for give in ((actor, Action("interact", other, item)) for item in carried):
                yield from ((walk, give), ((other, Action("walk", actor)), give))
                yield from (((actor, hatch), (other, hatch), give) for hatch in hatches)
        yield from (((actor, action),) for action in for_the_goal(level, actor))


def _after(level: Level, state: State, steps: Iterable[tuple[str, Action]]) -> State | None:
    """A walk to where one is already is passed over."""
    for actor, action in steps:
        if action.verb != "walk" or not has_effect_already(level, state, actor, action):
            if (after := state_after(level, state, actor, action)) is None:
                return None
            state = after
    return state


def _wins(level: Level, state: State, steps: Sequence[tuple[str, Action]]) -> bool:
    end = _after(level, state, steps)
    return end is not None and level.progress(end) == 1


def _joined(moves: Sequence[Move]) -> list[tuple[str, Action]]:
    return [step for move in moves for step in move]


def _in_turns(level: Level, start: Node, steps: list[tuple[str, Action]]) -> Iterator[Action]:
    """A character takes its next step ahead of the others' where the win still follows, and else waits."""
    state, turn = start
    while level.progress(state) < 1:
        actor, action = level.actors[turn], WAIT
        while own := [place for place, step in enumerate(steps) if step[0] == actor][:1]:
            step, rest = steps[own[0]], steps[: own[0]] + steps[own[0] + 1 :]
            if _wins(level, state, rest):
                steps = rest
            elif _wins(level, state, [step, *rest]) and (after := state_after(level, state, *step)):
                state, steps, action = after, rest, step[1]
                break
            else:
                break
        yield action
        turn = (turn + 1) % len(level.actors)
