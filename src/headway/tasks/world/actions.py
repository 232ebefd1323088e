"""The four actions, and how they are read from text."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass

from headway.core.text import excerpt
from headway.tasks.world.level import HAND, Level

LONGEST_SPEECH = 300
HOW = "The actions are walk(target), interact(item, target), say(target, text) and wait()."
_CALL = re.compile(r"\s*(walk|interact|say|wait)\s*(?:\((.*)\))?[\s.]*", re.IGNORECASE | re.DOTALL)
_EMPTY_HANDED = ("", "none", "nothing", "hands", HAND)


class NotUnderstood(Exception):
    """The text is no action in this level. The message says why."""


@dataclass(frozen=True, slots=True)
class Action:
    verb: str
    target: str = ""
    # The item to interact with, or the text to say.
    detail: str = ""

    def __str__(self) -> str:
        parts = [self.detail, self.target] if self.verb == "interact" else [self.target, self.detail]
        return f"{self.verb}({', '.join(filter(None, parts))})"


WAIT = Action("wait")


def read_action(text: str, level: Level) -> Action:
    found = _CALL.fullmatch(text)
    if found is None:
        raise NotUnderstood(f'"{excerpt(text, 60)}" is not an action. {HOW}')
    verb, inside = found[1].lower(), found[2] or ""
    first, comma, rest = inside.partition(",")
    if verb == "wait":
        return WAIT
    if verb == "walk":
        return Action(verb, _name(inside) if _name(inside) in level.places else _known(inside, level))
    if verb == "say":
        speech = excerpt(rest, LONGEST_SPEECH).strip("\"'")
        if not speech:
            raise NotUnderstood("Say what? Write say(target, text).")
        return Action(verb, _known(first, level), speech)
    item, target = (first, rest) if comma else ("", first)
    return Action(verb, _known(target, level), HAND if _name(item) in _EMPTY_HANDED else _known(item, level))


def _name(written: str) -> str:
    return "_".join(written.lower().strip(" \"'`").removeprefix("the ").split())


def _known(written: str, level: Level) -> str:
    name = _name(written)
    if name in level.things or name in level.actors:
        return name
    nearest = difflib.get_close_matches(name[:60], [*level.things, *level.actors], n=1)
    raise NotUnderstood(
        f'Nothing here is called "{excerpt(name, 40)}".' + "".join(f" Did you mean {n}?" for n in nearest)
    )
