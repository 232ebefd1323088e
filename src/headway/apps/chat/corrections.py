"""Put right what a small model proposes: give each fact its owner, part lists, and leave out the noise."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from headway.apps.chat import sentences, topics
from headway.apps.chat.facts import gist, key_meant, values_of
from headway.apps.chat.noise import is_noise

Pairs = Sequence[tuple[str, Any]]
_ONES_OWN = dict.fromkeys(("name", "age", "job", "employer", "city", "birthday"))
_ANEW = re.compile(r"\b(?:bought|got an?|new)\b")


def mended(
    facts: Mapping[str, Any], stated: Pairs, ended: Pairs, question: str, words: str
) -> Iterator[tuple[str, Any]]:
    """It often copies a known value, even one that has just `ended`."""
    over = [] if _ANEW.search(sentences.plain(words)) else [gist(value) for _, value in ended]
    for written, whole in stated:
        key = key_meant(_with_owner(written, whole, words), facts)
        for value in _parts(key, whole, values_of(facts.get(key))):
            is_over = any(one == gist(value) or one < gist(key) for one in over)
            if not (is_over or is_noise(facts, key, value, question, words)):
                yield key, value


def _with_owner(key: str, value: Any, words: str) -> str:
    """A daughter's age must not replace the user's."""
    own = key_meant(key, _ONES_OWN)
    is_personal = own in _ONES_OWN or topics.TRAIT.fullmatch(own)
    person = is_personal and sentences.other_person(sentences.clause_of(gist(value), words), words)
    return f"{person}_{own}" if person else key


def _parts(key: str, value: Any, held: list[Any]) -> list[Any]:
    """Two languages in one value are parted, but not "Paris, Texas" or "fish and chips"."""
    if not (isinstance(value, str) and topics.GATHERS.search(key)):
        return [value]
    parts = re.split(r", (?:and )?| and ", value)
    return parts if ", " in value or set(map(gist, parts)) & set(map(gist, held)) else [value]
