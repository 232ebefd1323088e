"""The endings that plain English leaves in no doubt. A small model can neither find nor confirm them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from headway.apps.chat import sentences, topics
from headway.apps.chat.facts import gist, pairs_of, subject_of, values_of

_LONGEST_CLAUSE, _WORDS_OF_A_PLAIN_QUESTION = 200, 6
_AFTER_ALL = r"(?:(?:has|have|had|just|sadly|finally|actually) )*"
# "Poor old Rex" and "my dog Rex", but not "my old dog", "my first husband" or "Rex's vet".
_THING = (
    r"(?:(?:my|our|the) )?(?:(?:poor|dear)(?: old| little)? )?"
    rf"(?:(?P<kind>{'|'.join(topics.BEINGS.split())}) )?(?P<thing>\w+)\b(?!'s)"
)
_BEGINNING = r"(?:^|, (?!the)|\b(?:so|that|and|afraid) )"
_I = r"(?:^|, |\b(?:i|we)(?:'ve)? )" + _AFTER_ALL + r"(?:had to )?"
_PARTED = [
    rf"{_BEGINNING}{_THING} {_AFTER_ALL}(?:died|passed away|(?:was|been) put (?:down|to sleep))",
    rf"{_THING} and i(?:'ve)? {_AFTER_ALL}"
    r"(?:broken? up|split up|(?:got |are )?(?:divorced|separated))(?! to\b)",
    rf"{_I}(?:(?:broken?|split) up with|divorced|dumped|rehomed) {_THING}",
    rf"{_I}(?:had|have) {_THING} put (?:down|to sleep)",
]
_GIVEN = [
    rf"{_I}(?:gave|given?) {_THING} away",
    rf"{_I}(?:sold|got rid of|gave away|given away) {_THING}(?=\W*$|,| (?:last|to|in|and|for|on \w+day)\b)",
]
_CEASED = [
    rf"{_I}(?:quit|(?:gave|given?) up|packed in|no longer|stopped(?= \w+ing\b)) (?P<thing>[\w ]+)",
    rf"{_I}(?:gave|given?|packed) (?P<thing>(?:\w+ ){{1,3}})(?:up|in)\b",
    r"\b(?:took|taken) me off (?P<thing>[\w ]+)",
    r"\b(?:i|we) (?:don't|do not) (?P<thing>(?:\w+ ){1,6})any ?more",
]
_NOT_FOR_GOOD = re.compile(
    r"\b(?:watching|might|should|could|would|if|dreamt?|dreamed|before|after \w+ any|when|while|until"
    r"|today|tonight"
    r"|for (?:a|now|lent|the)|in (?:19|20)\d\d|years ago)\b"
)
# In "I gave up tennis for golf", golf goes on.
_ITS_END = re.compile(
    r"\b(?:for|and|after|as|so|with|to (?!the|my)"
    r"|in|on|last|altogether|completely|now)\b"
)
_PRONOUNS = frozenset({"he", "she", "him", "her", "it", "them", "that"})


def surely_ended(facts: Mapping[str, Any], question: str, words: str) -> Iterator[tuple[str, Any]]:
    clauses = sentences.clauses(sentences.without_questions(words))
    for place, clause in enumerate(clauses):
        if len(clause) > _LONGEST_CLAUSE or _NOT_FOR_GOOD.search(clause):
            continue
        is_answer = not place and len(question.split()) <= _WORDS_OF_A_PLAIN_QUESTION
        for key, value in pairs_of(facts):
            for found in filter(None, (re.search(pattern, clause) for pattern in _patterns_for(key.lower()))):
                if _means(found, key, value, len(values_of(facts[key])) == 1, question if is_answer else ""):
                    yield key, value


def _patterns_for(key: str) -> list[str]:
    if topics.BEING.search(key):
        return [] if topics.PURSUIT.search(key) or topics.TRAIT.search(key) else [*_PARTED, *_GIVEN]
    return _CEASED if topics.PURSUIT.search(key) else _GIVEN


def _means(found: re.Match[str], key: str, value: Any, is_alone: bool, question: str) -> bool:
    """`is_alone` says that the key has no other value, so that "the dog" can only mean this one."""
    thing, kind = _ITS_END.split(found["thing"])[0].strip(), found.groupdict().get("kind")
    if thing in _PRONOUNS:
        return bool(question) and gist(value) <= gist(question)
    if kind:  # My friend Paul is not my husband Paul.
        return gist(value) <= gist(thing) and bool(gist(kind) & gist(key))
    # It is the last that is named: to quit a gardening job is not to quit gardening.
    names, last = [gist(value), *([subject_of(key)] if is_alone else [])], gist(thing.split()[-1:])
    return any(name <= gist(thing) and name & last for name in names)
