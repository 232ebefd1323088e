"""What a character can do from where it stands, for a planner."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from headway.tasks.world.actions import Action
from headway.tasks.world.level import HAND, Level, State
from headway.tasks.world.rules import apply, has_effect_already


def possible_plans(
    level: Level,
    state: State,
    actor: str,
    names: Collection[str],
    visited: Collection[str],
    kept: Collection[str],
) -> Iterator[str]:
    """Each interaction that would work, here or after its walk, and each other walk that would.

    A small model walks to and fro. So a walk is offered once while nothing changes, and a walk to a thing
    that can be used comes with its use, unless standing there may be the point. It also hands an item to and
    fro, so those that are `kept` are offered to nobody.
    """
    wanted = {one.target for one in level.conditions if one.verb in ("is beside", "is in")}
    carried, others = level.carried(state, actor), [one for one in level.actors if one != actor]
    spare = [item for item in carried if item not in kept]

    def interactions(state: State, targets: list[str]) -> Iterator[Action]:
        for target in targets:
            thing = level.things.get(target)
            # To offer only the right item would give away a rule that it has not been told.
            is_secret = thing is not None and bool(thing.needs) and not level.knows(state, actor, thing)
            items = spare if thing is None else carried if is_secret else [thing.needs or HAND]
            for item in items:
                action = Action("interact", target, item)
                is_near = has_effect_already(level, state, actor, Action("walk", target))
                if (
                    is_near
                    if is_secret and target not in state.done
                    else apply(level, state, actor, action).state
                ):
                    yield action

    things = [name for name in names if name in level.things]
    yield from map(str, interactions(state, [*things, *others]))
    for name in (*names, *others):
        if there := apply(level, state, actor, walk := Action("walk", name)).state:
            kind = level.things[name].kind if name in level.things else None
            targets = others if kind == "hatch" else [] if name in level.places else [name]
            yield from (uses := [f"{walk}\n{action}" for action in interactions(there, targets)])
            is_for_standing = kind in ("hatch", "plate") or name in wanted or not level.goal
            if is_for_standing or not (name in visited or (uses and kind)):
                yield str(walk)
