"""The endings that plain English leaves in no doubt. A small model can neither find nor confirm them."""

from __future__ import annotations

import re
from typing import Any

from headway.apps.chat import sentences, topics
from headway.apps.chat.facts import gist, subject_of

_OWN = r"(?:(?:my|our|the|poor|old|little|dear) )*"
_AFTER_ALL = r"(?:(?:has|have|had|just|sadly|finally|actually) )*"
_THING = r"(?P<thing>\w+)\b(?!'s)"
_GONE = [
    re.compile(pattern)
    for pattern in (
        rf"(?:^|, |\b(?:so|that|and|my|our|poor|afraid) ){_OWN}(?:\w+ )??{_THING} {_AFTER_ALL}"
        r"(?:died|passed away|passed on|(?:was|been) put (?:down|to sleep))",
        rf"{_THING} and i(?:'ve)? {_AFTER_ALL}(?:broken? up|split up|(?:got |are )?(?:divorced|separated))",
        rf"\b(?:(?:broken?|split) up with|divorced|dumped) {_OWN}{_THING}",
        rf"\b(?:gave|given|had to give) {_OWN}{_THING} away",
        rf"\b(?:had|have) {_OWN}{_THING} put (?:down|to sleep)",
        rf"\b(?:sold|rehomed|rid of|gave away|given away) {_OWN}{_THING}"
        r"(?=\W*$|,| (?:last|to|in|on|and|for)\b)",
    )
]
_CEASED = [
    re.compile(pattern)
    for pattern in (
        r"\b(?:quit|(?:gave|given|had to give) up(?: on)?|packed in|(?:took|taken) me off|(?:came|come) off"
        r"|cancell?ed|no longer|stopped(?= \w+ing\b)) (?P<thing>(?:\w+ ?){1,4})",
        r"\b(?:gave|given|had to give|packed) (?P<thing>(?:\w+ ){1,3})(?:up|in)\b",
        r"\b(?:i|we) (?:don't|do not) (?P<thing>(?:\w+ ){1,6})any ?more",
    )
]
_NOT_SO = re.compile(
    r"\b(?:never|nearly|almost|might|may|should|could|would|if|will|won't|going to|thinking|wants?"
    r"|dreamt?|dreamed|(?:have|has|did)(?:n't| not)|for (?:today|now|lent|the \w+))\b|'ll\b"
    r"|(?:\w's|\b(?:his|her|their|a)) \w+ (?:died|passed)"
)
# In "I gave up tennis for golf", golf goes on.
_ITS_END = re.compile(r"\b(?:for|and|because|when|after|as|so|with|to (?!the|my)|in|on)\b")
_PRONOUNS = frozenset({"he", "she", "him", "her", "it", "them", "that"})


def has_surely_ended(key: str, value: Any, is_alone: bool, words: str, question: str) -> bool:
    """`is_alone` says that the key has no other value, so that "the dog" can only mean this one."""
    is_pursuit = bool(topics.PURSUIT.search(key.lower()))
    names = [gist(value), *[subject_of(key)] * is_alone]
    for clause in sentences.clauses(sentences.without_questions(words)):
        if _NOT_SO.search(clause):
            continue
        for found in filter(None, (pattern.search(clause) for pattern in (_CEASED if is_pursuit else _GONE))):
            if (is_pursuit or found.start("thing") > found.start()) and _is_anothers_doing(clause, found):
                continue
            thing = _ITS_END.split(found["thing"])[0].strip()
            if thing in _PRONOUNS and (is_pursuit or key.lower().endswith("name")):
                thing = question if len(sentences.clauses(words.partition(found[0])[0])) == 1 else ""
                names = names[:1]
            if thing and any(name <= gist(thing) for name in names):
                return True
    return False


def _is_anothers_doing(clause: str, found: re.Match[str]) -> bool:
    return " me " not in found[0] and bool(sentences.other_person(clause[: found.start()], ""))
