"""A profile as a value, the edits that can be made to it, and how its keys and values are compared."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from headway.memory.words import terms_of

Facts = dict[str, Any]
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: str(number) for number, word in enumerate(_SMALL.split())}
_NUMBERS |= {word: f"{tens}0" for tens, word in enumerate(_TENS.split(), 2)}
_FILLERS = frozenset(terms_of("i me my our we user am very really year years old"))
# Each line's first key stands for the others.
_SYNONYMS = {
    key: keys.split()[0]
    for keys in (
        "name first_name full_name",
        "job occupation profession career job_title work",
        "employer company workplace",
        "city location town residence home lives_in home_city current_city",
        "hobbies interests pastimes",
        "likes loves enjoys",
        "dislikes hates",
        "birthday date_of_birth birthdate",
        "children kids",
        "medications medicine meds pills prescriptions",
        "health_conditions conditions medical_conditions health_issues illness",
        "hometown birthplace home_town",
        "car vehicle",
        "doctor gp physician",
    )
    for key in keys.split()
}


@dataclass(frozen=True, slots=True)
class Edit:
    """`drop` takes one value out, or the whole key if it names none. `set` with `old` replaces that one."""

    kind: Literal["set", "add", "drop"]
    key: str
    value: Any = None
    old: Any = None


def edited(facts: Mapping[str, Any], edits: Iterable[Edit]) -> Facts:
    result = dict(facts)
    for edit in edits:
        values = values_of(result.get(edit.key))
        if edit.kind == "drop":
            values = [] if edit.value is None else [one for one in values if one != edit.value]
        elif edit.kind == "add":
            if edit.value not in values:
                values.append(edit.value)
        elif edit.old is not None and edit.old in values:
            values[values.index(edit.old)] = edit.value
        else:
            values = [edit.value]
        if not values:
            result.pop(edit.key, None)
        else:
            stays_a_list = isinstance(result.get(edit.key), list) and (edit.kind != "set" or edit.old)
            result[edit.key] = values if len(values) > 1 or stays_a_list else values[0]
    return result


def values_of(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list) else [value]


def pairs_of(facts: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(key, one) for key, value in facts.items() for one in values_of(value)]


def is_bare(value: Any) -> bool:
    """Its key says it all."""
    return shown(value).strip().lower() in ("yes", "no", "true", "false")


def is_deletion(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in ("none", "null"))


def shown(value: Any) -> str:
    return ", ".join(
        one if isinstance(one, str) else json.dumps(one, ensure_ascii=False) for one in values_of(value)
    )


def plain_key(written: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|'s\b", " ", written).lower())
    return "_".join(words[1:] if len(words) > 1 and words[0] in ("user", "my") else words)


def key_meant(written: str, facts: Mapping[str, Any]) -> str:
    """The profile's own key for this one, if it has one under another spelling."""
    wanted = _meaning(written)
    return written if written in facts else next((key for key in facts if _meaning(key) == wanted), written)


def gist(value: Any) -> frozenset[str]:
    """What two wordings of one value have in common."""
    text = re.sub(
        r"\b(\w+ty)[- ](one|two|three|four|five|six|seven|eight|nine)\b",
        lambda found: _NUMBERS[found[1]][0] + _NUMBERS[found[2]] if found[1] in _NUMBERS else found[0],
        shown(value).lower(),
    )
    text = re.sub(r"[a-z]+", lambda found: _NUMBERS.get(found[0], found[0]), text)
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text).replace("our", "or")
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    # The order within a date, and the sign of a blood group or of C++, tell values apart.
    exact = re.findall(r"(?<!\d)\d+(?:[-/.]\d+)+|\b[a-z]{1,2}[-+#]+(?!\w)|(?<=vitamin )[a-z]\b", text)
    return frozenset([*terms_of(text), *exact]) - _FILLERS or frozenset([text.strip()])


def subject_of(key: str) -> frozenset[str]:
    """What a key is about: the dog, for `dog_name`."""
    return gist(plain_key(key).rpartition("_")[0] or key)


def alike(first: str, second: str) -> bool:
    """Of two terms of a gist."""
    shorter, longer = sorted((first, second), key=len)
    return first == second or (len(shorter) >= 4 and longer.startswith(shorter[:5]) and shorter.isalpha())


def spelt_out(number: int) -> str | None:
    names = {digits: word for word, digits in _NUMBERS.items()}
    tens, ones = (names.get(str(part)) for part in (number // 10 * 10, number % 10))
    return names.get(str(number)) or (f"{tens} {ones}" if tens else None)


def usual_key(key: str) -> str:
    plain = plain_key(key)
    return _SYNONYMS.get(plain) or _SYNONYMS.get(f"{plain}s") or plain


def _meaning(key: str) -> frozenset[str]:
    return gist(usual_key(key))
