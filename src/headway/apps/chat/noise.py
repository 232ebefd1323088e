"""Tell a lasting fact from what a small model makes of small talk."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from headway.apps.chat import sentences, topics
from headway.apps.chat.facts import alike, gist, is_bare, pairs_of, shown, usual_key

_A_WHILE = re.compile(r"\b(?:minutes?|hours?|yesterday|today|tonight|this (?:morning|afternoon|evening))\b")
_IMAGINED = re.compile(
    r"\b(?:if (?:i|we|some\w+)|i wish|imagine|suppos(?:e|ing) (?:i|we) were"
    r"|i wonder|how (?:do|would) \w+ say)\b"
    r"|\b(?:i|we)(?:'ll|'m gonna| might)\b"
)
_AN_EVENT = re.compile(
    r"\b(?:was|were|went|had|got|did|took|saw|made|came|ate|spent|stood|stole|sat|ran|fell|found|told"
    r"|(?<!'m )(?<!am )(?<!'re )(?<!is )(?<!a )(?<!-)[a-z]{3,}ed"
    r"|just want|feel(?:ing)?|last night|right now|outside|out there)\b|" + _A_WHILE.pattern
)
_STANDS = re.compile(
    r"\b(?:years?|always|never|since|every|usually|used to|born|grew|raised|these days|now(?<!right now)"
    r"|bought|adopted|joined|started|became|moved|graduated|passed|won(?!')|diagnosed|called|named"
    r"|got (?:an?|my)|i was an?|in (?:19|20)\d\d|'ve (?:got|been|had))\b"
)
_ASKED_TO_KEEP = re.compile(r"(?:^|[.,!] |please |you )(?:remember|note)(?::| (?:that|this|my)\b)")
_I_AM = re.compile(r"\bi(?:'m| am| have)\b")
_A_REMARK = re.compile(r"\bso (?:it|that|what|there|nothing|not)\b")


def is_noise(facts: Mapping[str, Any], key: str, value: Any, question: str, words: str) -> bool:
    new, known = gist(value), {gist(one) for _, one in pairs_of(facts)}
    clause = sentences.clause_of(gist(key) if is_bare(value) else new, words)
    if new in map(gist, sentences.denied(words)) and not topics.AGAINST.search(key) and "allerg" not in key:
        return True
    if new in known and key.endswith("_name") and sentences.ENDS.search(clause):
        return True
    if _ASKED_TO_KEEP.search(sentences.plain(words)):
        return False
    is_told_by_a_case = re.search("allerg|birthday", key) and sentences.is_owned(clause)
    may_be_imagined = not (topics.BEING.search(key) or is_told_by_a_case)
    if may_be_imagined and _is_imagined(new, clause) and not sentences.other_person(clause, words):
        return True
    if "favo" in key and not sentences.PREFERS.search(sentences.plain(f"{words} {question}")):
        # What was had for lunch is no favourite.
        return not sentences.MAY_REPLACE.search(clause) and (key in facts or _is_an_event(clause, question))
    if topics.GATHERS.search(key) and new not in known and _was_only_met(value, clause):
        return True
    if key in facts:
        return False
    is_passing = topics.PASSING.search(key) or _A_WHILE.search(shown(value).lower())
    if is_passing and not (_STANDS.search(clause) or re.search("favo|disorder|shift", key)):
        return True
    if is_bare(value) and "_" in key and not (topics.PROPERTY.search(key) or _I_AM.search(clause)):
        return True
    if key.endswith("_name") and (
        new < gist(key) or (not topics.BEING.search(key) and _is_no_name(value, words))
    ):
        return True
    if topics.FAMILIAR.search(usual_key(key)):
        return False
    is_an_aside = sentences.is_owned(words) and not sentences.is_owned(clause) and not question
    return is_an_aside or _is_unfounded(new, known, clause, question)


def _is_imagined(new: frozenset[str], clause: str) -> bool:
    before, *imagined = _IMAGINED.split(clause, 1)
    return bool(imagined) and not new & gist(before) and not _STANDS.search(clause)


def _was_only_met(value: Any, clause: str) -> bool:
    """The seagull that took a sandwich this morning is no pet."""
    is_anybodys = re.search(rf"(?:^|, )(?:an?|some) (?:\w+ )?{re.escape(shown(value).lower())}", clause)
    return bool(is_anybodys and _AN_EVENT.search(clause)) and not _STANDS.search(clause)


def _is_no_name(value: Any, words: str) -> bool:
    """One who writes with capitals gives a name one."""
    return words != words.lower() and shown(value).islower() and shown(value) in words


def _is_unfounded(new: frozenset[str], known: set[frozenset[str]], clause: str, question: str) -> bool:
    """For a key that the model made up: its value repeats a known one, or comes from an event or a remark."""
    if all(any(alike(term, old) for one in known for old in one) for term in new):
        return True
    before, *remark = _A_REMARK.split(clause, 1)
    return bool(remark and not new & gist(before)) or _is_an_event(clause, question)


def _is_an_event(clause: str, question: str) -> bool:
    told = f"{sentences.plain(question)} {clause}" if sentences.leans_on_question(clause) else clause
    return bool(_AN_EVENT.search(told)) and not _STANDS.search(told)
