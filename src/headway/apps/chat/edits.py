"""Turn what a model proposes into edits. Each fact changes by itself, so no other is lost with it."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

from headway.apps.chat import sentences, topics
from headway.apps.chat.corrections import mended
from headway.apps.chat.endings import surely_ended
from headway.apps.chat.facts import (
    Edit,
    alike,
    edited,
    gist,
    is_bare,
    is_deletion,
    key_meant,
    pairs_of,
    plain_key,
    shown,
    subject_of,
    usual_key,
    values_of,
)

StillTrue = Callable[[str, Any, str], Awaitable[bool]]
_MOST_PROPOSED, _MOST_SUSPECTS, _LONGEST_KEY, _LONGEST_VALUE = 20, 3, 60, 300
_NEGATIONS = gist("not non no ex former never")
_COUNTING = gist("number num count total")


async def decide(
    facts: Mapping[str, Any],
    proposed: Mapping[str, Any],
    question: str,
    words: str,
    still_true: StillTrue,
    believed: bool,
) -> list[Edit]:
    """A model that is `believed` settles what is in doubt. For any other, rules of thumb do."""
    turn = _Turn(facts, question, words, still_true, believed)
    pairs = list(_flat(proposed))[:_MOST_PROPOSED]
    ended = [] if believed else list(surely_ended(facts, question, words))
    # Deletions come first, so that one which goes with a new value cannot take that value too.
    for key, value in ended:
        turn.drop(key, value)
    for key in [key for key, value in pairs if is_deletion(value)]:
        await turn.delete(key)
    stated = [(key, value) for key, value in pairs if not is_deletion(value)]
    for key, value in stated if believed else mended(facts, stated, ended, question, words):
        await turn.put(key, value)
    await turn.check_endings()
    return turn.edits


class _Turn:
    def __init__(
        self, facts: Mapping[str, Any], question: str, words: str, still_true: StillTrue, believed: bool
    ) -> None:
        self.edits: list[Edit] = []
        self._before = facts
        self._words = words
        self._question = question.lower()
        self._lower = sentences.plain(words)
        self._said = gist(sentences.statements(words))
        self._asked = gist(question) if question else frozenset()
        self._denied = [gist(one) for one in sentences.denied(words)]
        self._believed = believed
        self._judge = still_true

    @property
    def _facts(self) -> dict[str, Any]:
        return edited(self._before, self.edits)

    async def delete(self, written: str) -> None:
        """`written` is a key, the thing that several keys are about, or a value."""
        facts, thing = self._facts, gist(written)
        key = key_meant(written, facts)
        own = [(key, one) for one in values_of(facts.get(key))]
        about = [(other, one) for other, one in pairs_of(facts) if thing in (subject_of(other), gist(one))]
        # "Tennis" may mean "playing tennis", but only where it means nothing else.
        vague = [(other, one) for other, one in pairs_of(facts) if thing < gist(one)]
        named = [(other, one) for other, one in own if self._ending_of(one)]
        for other, value in named or own or about or vague:
            signs = (value, written, subject_of(other))
            # A list is not emptied on the word of its key alone.
            is_named = bool(own or about) and any(map(self._ending_of, signs[: 1 if len(own) > 1 else 3]))
            # A model that picks out one value has not merely copied the keys.
            is_named = is_named or (
                not own and gist(value) == thing and bool(sentences.ENDS.search(self._lower))
            )
            # The day of the volunteering goes with its place.
            certain = is_named or (
                len(own) == 1 and any(_is_detail(other, one.key, facts) for one in self.edits)
            )
            possible = (
                self._believed or any(map(self._mentions, signs)) or sentences.MAY_END.search(self._lower)
            )
            if (certain and not self._believed) or (
                possible and not await self._judge(other, value, self._words)
            ):
                self.drop(other, value)

    async def check_endings(self) -> None:
        """A small model overlooks them, so it is asked about each known thing that may have ended."""
        ending = [gist(clause) for clause in sentences.clauses(self._words) if sentences.ENDS.search(clause)]
        if ending and sentences.PRONOUN.search(self._lower):
            ending.append(self._asked)
        now, touched = pairs_of(self._facts), {edit.key for edit in self.edits}
        suspects = [
            (key, value)
            for key, value in pairs_of(self._before)
            if (key, value) in now and key not in touched and not _is_number(value)
            if any(gist(value) <= said or gist(key) <= said for said in ending)
        ]
        for key, value in suspects[:_MOST_SUSPECTS]:
            if not await self._judge(key, value, self._words):
                self.drop(key, value)

    async def put(self, written: str, value: Any) -> None:
        facts, new = self._facts, gist(value)
        key = self._key_for(written, value)
        if not (self._believed or self._mentions(key if is_bare(value) else new - _NEGATIONS or new)):
            return
        held = values_of(facts.get(key))
        if any(new == gist(one) for one in held):
            return
        # "Pine nuts" is not "nuts" in more words.
        may_be_another = "allerg" in key or (self._believed and topics.GATHERS.search(key))
        for one in [] if self._adds(value) else held:
            if gist(one) < new and not may_be_another and not (new - gist(one)) & _signed(value):
                self.edits.append(Edit("set", key, value, old=one))
                return
            if new < gist(one) and "allerg" not in key and not (gist(one) - new) & _signed(one):
                if len(held) == 1 and await self._is_outdated_by_less(key, one, new):
                    self.edits.append(Edit("set", key, value, old=one))
                return
        for other, one in pairs_of(facts):
            if other != key and gist(one) == new:
                if _are_opposites(other, key):
                    self.edits.append(Edit("drop", other, one))
                elif _is_rewording(other, key, self._said):
                    return
        await self._place(key, value, held)

    async def _is_outdated_by_less(self, key: str, old: Any, new: frozenset[str]) -> bool:
        """ "Manager" may restate "sales manager", or end "assistant manager"."""
        if (gist(old) - new) & _NEGATIONS or sentences.MAY_REPLACE.search(self._lower):
            return True
        return not gist(old) <= self._said and not await self._judge(key, old, self._words)

    def _ending_of(self, thing: Any) -> bool:
        """Whether one clause both names the thing and may end it."""
        terms = thing if isinstance(thing, frozenset) else gist(thing)
        ending = [gist(one) for one in sentences.clauses(self._words) if sentences.MAY_END.search(one)]
        return any(alike(term, said) for term in terms for clause in ending for said in clause)

    def _key_for(self, written: str, value: Any) -> str:
        """A count of children must not replace their names."""
        facts = self._facts
        key = key_meant(written, facts)
        if not _is_number(value) or _is_number(facts.get(key, "none")):
            return key
        counted = gist(key) - _COUNTING
        counts = (other for other in facts if gist(other) - _COUNTING == counted and _is_number(facts[other]))
        return next(counts, f"number_of_{key}" if key in facts and topics.BEING.fullmatch(key) else key)

    async def _place(self, key: str, value: Any, held: list[Any]) -> None:
        # Two values from one sentence stand together.
        held = [one for one in held if one in values_of(self._before.get(key))]
        find_outdated = self._outdated_by_judge if self._believed else self._outdated_by_rule
        outdated = [one for one in held if gist(one) in self._denied] or await find_outdated(key, value, held)
        self.edits.append(Edit("set", key, value, outdated[0]) if outdated else Edit("add", key, value))

    async def _outdated_by_judge(self, key: str, value: Any, held: list[Any]) -> list[Any]:
        doubtful = held if len(held) == 1 else [one for one in held if self._mentions(one)]
        return [one for one in doubtful if not await self._judge(key, one, self._words)]

    async def _outdated_by_rule(self, key: str, value: Any, held: list[Any]) -> list[Any]:
        single = _is_number(value) or is_bare(value) or topics.has_one_value(usual_key(key))
        gathers = len(held) > 1 or topics.GATHERS.search(key)
        if self._adds(value) and not _is_number(value):
            return []
        if len(held) == 1 and (single or (sentences.MAY_REPLACE.search(self._lower) and not gathers)):
            return held
        if sentences.REPLACES.search(self._lower):
            return [one for one in held if self._mentions(one)]
        doubtful = [one for one in held if self._ending_of(one)] if gathers else held
        return [one for one in doubtful if not await self._judge(key, one, self._words)]

    def _adds(self, value: Any) -> bool:
        clause = sentences.clause_of(gist(value), self._words)
        return bool(sentences.ADDS.search(clause)) and not sentences.REPLACES.search(self._lower)

    def drop(self, key: str, value: Any) -> None:
        """When a dog is gone, so are its name and its age. When only its name was wrong, the dog stays."""
        self.edits.append(Edit("drop", key, value))
        facts = self._facts
        bearer_gone = key.endswith("_name") and key not in facts and not self._said & gist("name call")
        # The car goes, and `car_colour`.
        if key not in facts and "_" not in key and (self._ending_of(key) or topics.BEING.search(key)):
            self.edits += [Edit("drop", other) for other in facts if other.startswith(f"{key}_")]
        if not (bearer_gone or topics.GATHERS.search(key)):
            return
        thing = subject_of(key) if bearer_gone else gist(value)
        for other, one in pairs_of(facts):
            is_listed = bearer_gone and gist(one) == thing and other.lower().startswith("pet")
            if is_listed or (subject_of(other) == thing and (bearer_gone or gist(other) != thing)):
                self.edits.append(Edit("drop", other, one))

    def _mentions(self, thing: Any) -> bool:
        terms = thing if isinstance(thing, frozenset) else gist(thing)
        return any(alike(term, said) for term in terms for said in self._said | self._asked)


def _flat(proposed: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for written, value in proposed.items():
        key = plain_key(f"{prefix} {written}")[:_LONGEST_KEY]
        for one in [None] if value is None else values_of(value):
            if isinstance(one, dict) and not prefix:
                yield from _flat(one, key)
            elif key and (one is None or 0 < len(shown(one).strip()) <= _LONGEST_VALUE):
                text = one.strip() if isinstance(one, str) else one
                yield (
                    key,
                    int(text) if isinstance(text, str) and re.fullmatch(r"[1-9]\d{0,3}", text) else text,
                )


def _are_opposites(first: str, second: str) -> bool:
    return any(
        topics.FOR.search(one) and topics.AGAINST.search(other)
        for one, other in ((first, second), (second, first))
    )


def _is_detail(key: str, dropped: str, facts: Mapping[str, Any]) -> bool:
    are_kin = key.startswith(f"{dropped}_") or (subject_of(key) == subject_of(dropped) and "favo" not in key)
    return are_kin and dropped not in facts


def _is_rewording(old_key: str, new_key: str, said: frozenset[str]) -> bool:
    """Whether a new key for a value that is known says nothing new. "My son is Max too" would."""
    old, new = gist(old_key), gist(new_key)
    related = bool(old & new) or all(topics.FOR.search(key) for key in (old_key, new_key))
    is_anothers = topics.BEING.search(new_key) and not topics.BEING.search(old_key)
    return related and not (new - old) & said and not is_anothers


def _signed(value: Any) -> frozenset[str]:
    """Terms such as "c++", which make another value and not a fuller one."""
    return frozenset(term for term in gist(value) if term[-1] in "+-#")


def _is_number(value: Any) -> bool:
    return all(term.isdigit() for term in gist(value))
