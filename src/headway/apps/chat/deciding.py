"""Turn what a model proposes into edits. Nothing is added or removed that the user's words do not bear on."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

from headway.apps.chat import sentences
from headway.apps.chat.facts import Edit, edited, gist, is_deletion, key_meant, plain_key, shown, values_of

StillTrue = Callable[[str, Any, str], Awaitable[bool]]
_MOST_PROPOSED, _MOST_SUSPECTS, _LONGEST_KEY, _LONGEST_VALUE = 20, 3, 60, 300
_ONES_OWN = ("name", "age", "job", "employer", "city", "birthday")
_HAS_ONE_VALUE = re.compile(
    r"^(?:name|nickname|city|country|job|employer|diet|address|email|phone|salary|blood_type)$|favou?rite"
    r"|(?:^|_)(?:age|birthday|number|count|status|height|weight)(?:_|$)"
)
_GATHERS = re.compile(r"(?<![su])s$|^(?:pet|hobby|allergy|language|children|sport|instrument)$")
_PASSING = re.compile(r"(?:^|_)(?:mood|feeling|today|tonight|weather|question|request|greeting|topic)(?:_|$)")
_A_WHILE = re.compile(r"\b(?:minutes?|hours?|yesterday|today|tonight|this (?:morning|afternoon|evening))\b")
_A_PROPERTY = re.compile(
    r"^(?:has|have|is|owns?|likes?|loves?|can|plays?|uses?|wears?|lives?)_|_free$|allerg"
)
_FOR = re.compile(r"^(?:likes?|loves?|enjoys?|favou?rite|hobb)")
_AGAINST = re.compile(r"^(?:dislike|hate)")
_NEGATIONS = gist("not non no ex former never")
_BARE = (gist("yes"), gist("true"), gist("no"), gist("false"))


async def decide(
    facts: Mapping[str, Any], proposed: Mapping[str, Any], question: str, words: str, still_true: StillTrue
) -> list[Edit]:
    """Deletions come first, so that one which goes with a new value cannot take that value too."""
    turn = _Turn(facts, question, words, still_true)
    pairs = list(_flat(proposed))[:_MOST_PROPOSED]
    for key, value in pairs:
        if is_deletion(value):
            await turn.delete(key)
    for key, value in pairs:
        if not is_deletion(value):
            await turn.put(key, value)
    await turn.check_endings()
    return turn.edits


class _Turn:
    def __init__(self, facts: Mapping[str, Any], question: str, words: str, still_true: StillTrue) -> None:
        self.edits: list[Edit] = []
        self._before = facts
        self._words = words
        self._question = question.lower()
        self._lower = sentences.plain(words)
        self._said = gist(sentences.statements(words))
        self._asked = gist(question) if question else frozenset()
        self._denied = [gist(one) for one in sentences.denied(words)]
        self._judge = still_true

    @property
    def _facts(self) -> dict[str, Any]:
        return edited(self._before, self.edits)

    async def delete(self, written: str) -> None:
        """`written` is a key, the thing that several keys are about, or a value."""
        facts, thing = self._facts, gist(written)
        key = key_meant(written, facts)
        own = [(key, one) for one in values_of(facts.get(key))]
        about = [(other, one) for other, one in _pairs(facts) if thing in (_subject(other), gist(one))]
        # "Tennis" may mean "playing tennis", but only where it means nothing else.
        vague = [(other, one) for other, one in _pairs(facts) if thing < gist(one)]
        named = [(other, one) for other, one in own if self._ending_of(one)]
        for other, value in named or own or about or vague:
            signs = (value, written, _subject(other))
            # A list is not emptied on the word of its key alone.
            certain = any(map(self._ending_of, signs[: 1 if len(own) > 1 else 3])) and (own or about)
            possible = any(map(self._mentions, signs)) or sentences.MAY_END.search(self._lower)
            if certain or (possible and not await self._judge(other, value, self._words)):
                self._drop(other, value)

    async def check_endings(self) -> None:
        """A small model overlooks them, so it is asked about each known thing that may have ended."""
        ending = [gist(clause) for clause in sentences.clauses(self._words) if sentences.ENDS.search(clause)]
        if ending and sentences.PRONOUN.search(self._lower):
            ending.append(self._asked)
        now, touched = _pairs(self._facts), {edit.key for edit in self.edits}
        suspects = [
            (key, value)
            for key, value in _pairs(self._before)
            if (key, value) in now and key not in touched and not _is_number(value)
            if any(gist(value) <= said or gist(key) <= said for said in ending)
        ]
        for key, value in suspects[:_MOST_SUSPECTS]:
            if not await self._judge(key, value, self._words):
                self._drop(key, value)

    async def put(self, written: str, value: Any) -> None:
        facts, new = self._facts, gist(value)
        key = key_meant(self._owned(written, new), facts)
        bears = self._mentions(key) if new in _BARE else self._mentions(value)
        if not bears or self._is_noise(key, value):
            return
        held = values_of(facts.get(key))
        if any(new == gist(one) for one in held):
            return
        for one in held:
            if gist(one) < new and not (new - gist(one)) & _signed(value):
                self.edits.append(Edit("set", key, value, old=one))
                return
            if new < gist(one) and not (gist(one) - new) & _signed(one):
                if len(held) == 1 and await self._is_outdated_by_less(key, one, new):
                    self.edits.append(Edit("set", key, value, old=one))
                return
        for other, one in _pairs(facts):
            if other != key and gist(one) == new:
                if _are_opposites(other, key):
                    self.edits.append(Edit("drop", other, one))
                elif _is_rewording(other, key, self._said):
                    return
        await self._place(key, value, held)

    def _is_noise(self, key: str, value: Any) -> bool:
        """What a small model makes of small talk."""
        new, known = gist(value), {gist(one) for _, one in _pairs(self._before)}
        ended = any(new <= gist(one) for one in sentences.clauses(self._words) if sentences.ENDS.search(one))
        return bool(
            _PASSING.search(key)
            or (key not in self._before and _A_WHILE.search(shown(value).lower()))
            or (new in _BARE and "_" in key and not _A_PROPERTY.search(key))
            or (new in known and ended and key.endswith("_name"))
            or (new in self._denied and not _AGAINST.search(key) and "allerg" not in key)
        )

    async def _is_outdated_by_less(self, key: str, old: Any, new: frozenset[str]) -> bool:
        """ "Manager" may restate "sales manager", or end "assistant manager"."""
        if (gist(old) - new) & _NEGATIONS or sentences.REPLACES.search(self._lower):
            return True
        return not gist(old) <= self._said and not await self._judge(key, old, self._words)

    def _clause_of(self, thing: Any) -> str:
        terms = thing if isinstance(thing, frozenset) else gist(thing)
        return next((one for one in sentences.clauses(self._words) if terms & gist(one)), "")

    def _ending_of(self, thing: Any) -> bool:
        """Whether one clause both names the thing and may end it."""
        terms = thing if isinstance(thing, frozenset) else gist(thing)
        ending = [gist(one) for one in sentences.clauses(self._words) if sentences.MAY_END.search(one)]
        return any(_alike(term, said) for term in terms for clause in ending for said in clause)

    def _owned(self, key: str, value: frozenset[str]) -> str:
        """A daughter's age must not replace the user's."""
        own = key_meant(key, dict.fromkeys(_ONES_OWN))
        person = own in _ONES_OWN and sentences.other_person(self._clause_of(value), self._words)
        return f"{person}_{own}" if person else key

    async def _place(self, key: str, value: Any, held: list[Any]) -> None:
        # Two values from one sentence stand together.
        held = [one for one in held if one in values_of(self._before.get(key))]
        single = _is_number(value) or _HAS_ONE_VALUE.search(
            plain_key(key_meant(key, dict.fromkeys(_ONES_OWN)))
        )
        gathers, replaces = len(held) > 1 or _GATHERS.search(key), sentences.REPLACES.search(self._lower)
        if (
            held
            and "favo" in key
            and not (replaces or sentences.PREFERS.search(f"{self._lower} {self._question}"))
        ):
            return  # What was had for lunch is not a new favourite.
        if corrected := [one for one in held if gist(one) in self._denied]:
            outdated = corrected
        elif not held or (
            sentences.ADDS.search(self._clause_of(value)) and not (_is_number(value) or replaces)
        ):
            outdated = []
        elif len(held) == 1 and (single or (replaces and not gathers)):
            outdated = held
        elif replaces:
            outdated = [one for one in held if self._mentions(one)]
        else:
            doubtful = [one for one in held if self._ending_of(one)] if gathers else held
            outdated = [one for one in doubtful if not await self._judge(key, one, self._words)]
        self.edits.append(Edit("set", key, value, outdated[0]) if outdated else Edit("add", key, value))

    def _drop(self, key: str, value: Any) -> None:
        """When a dog is gone, so are its name and its age. When only its name was wrong, the dog stays."""
        self.edits.append(Edit("drop", key, value))
        facts = self._facts
        bearer_gone = key.endswith("_name") and key not in facts and not self._said & gist("name call")
        if key not in facts and "_" not in key and self._ending_of(key):  # The car goes, and `car_colour`.
            self.edits += [Edit("drop", other) for other in facts if other.startswith(f"{key}_")]
        if not (bearer_gone or _GATHERS.search(key)):
            return
        thing = _subject(key) if bearer_gone else gist(value)
        for other, one in _pairs(facts):
            is_listed = bearer_gone and gist(one) == thing and other.lower().startswith("pet")
            if is_listed or (_subject(other) == thing and (bearer_gone or gist(other) != thing)):
                self.edits.append(Edit("drop", other, one))

    def _mentions(self, thing: Any) -> bool:
        terms = thing if isinstance(thing, frozenset) else gist(thing)
        return any(_alike(term, said) for term in terms for said in self._said | self._asked)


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


def _pairs(facts: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(key, one) for key, value in facts.items() for one in values_of(value)]


def _are_opposites(first: str, second: str) -> bool:
    return any(
        _FOR.search(one) and _AGAINST.search(other) for one, other in ((first, second), (second, first))
    )


def _is_rewording(old_key: str, new_key: str, said: frozenset[str]) -> bool:
    """Whether a new key for a value that is known says nothing new. "My son is Max too" would."""
    old, new = gist(old_key), gist(new_key)
    alike = bool(old & new) or all(_FOR.search(key) for key in (old_key, new_key))
    return alike and not (new - old) & said


def _subject(key: str) -> frozenset[str]:
    """What a key is about: the dog, for `dog_name`."""
    return gist(plain_key(key).rpartition("_")[0] or key)


def _alike(first: str, second: str) -> bool:
    shorter, longer = sorted((first, second), key=len)
    return first == second or (len(shorter) >= 4 and longer.startswith(shorter[:5]) and shorter.isalpha())


def _signed(value: Any) -> frozenset[str]:
    """Terms such as "c++", which make another value and not a fuller one."""
    return frozenset(term for term in gist(value) if term[-1] in "+-#")


def _is_number(value: Any) -> bool:
    return all(term.isdigit() for term in gist(value))
