"""Read a goal's conditions from text."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from headway.core.errors import UsageError, unknown_name
from headway.tasks.world.level import Condition, Either, Level, Not, Requirement

FORMS = (
    "DOOR is open, GOAL is touched, SHOP has traded, WHO has ITEM, WHO is beside NAME, WHO is in PLACE, "
    "WHO has told WHO [WORD], not CONDITION, or either CONDITION or CONDITION"
)
_SUBJECT_KINDS = {"is open": ("door", "gate"), "is touched": ("goal",), "has traded": ("shop",)}
_CONDITION = re.compile(
    r"(\w+) (?:(is open|is touched|has traded)|(has told) (\w+(?: \w+)?)|(has|is beside|is in) (\w+))"
)
# Each way to deny, and the words that it stands for.
_DENIALS = {"^not ": "", " is closed$": " is open", " does not have ": " has ", r" (is|has) not ": r" \1 "}


def read_condition(text: str, level: Level) -> Requirement:
    plain = " ".join(text.lower().split()).removesuffix(".").removeprefix("either ")
    options = tuple(_read_one(part, level) for part in plain.split(" or "))
    return Either(options) if options[1:] else options[0]


def has_the_form(text: str) -> bool:
    options = text.lower().strip().removeprefix("either ").split(" or ")
    return all(_CONDITION.fullmatch(_affirmed(option)) for option in options)


def of_kind(level: Level, *kinds: str) -> list[str]:
    return [thing.name for thing in level.things.values() if thing.kind in kinds]


def _affirmed(text: str) -> str:
    for denial, plain in _DENIALS.items():
        if re.search(denial, text):
            return re.sub(denial, plain, text, count=1)
    return text


def _read_one(text: str, level: Level) -> Condition | Not:
    found = _CONDITION.fullmatch(_affirmed(text))
    if found is None:
        raise UsageError(f"{text!r:.80} is not a condition. Write: {FORMS}.")
    subject, target, everyone = found[1], found[4] or found[6], [*level.actors, "anyone"]
    verb: Any = found[2] or found[3] or found[5]
    if verb in _SUBJECT_KINDS:
        _check_name(subject, " or ".join(_SUBJECT_KINDS[verb]), of_kind(level, *_SUBJECT_KINDS[verb]))
    elif verb == "has told":
        _check_name(subject, "character", level.actors)
        _check_name(target.partition(" ")[0], "hearer", [one for one in level.actors if one != subject])
    else:
        _check_name(subject, "character", everyone)
        known = {"has": of_kind(level, "item"), "is in": level.places}.get(
            verb, [*level.things, *level.actors]
        )
        _check_name(target, {"has": "item", "is in": "place"}.get(verb, "name"), known)
    condition = Condition(subject, verb, target)
    return condition if _affirmed(text) == text else Not(condition)


def _check_name(name: str, kind: str, known: Collection[str]) -> None:
    if name not in known:
        raise unknown_name(kind, name, known)
