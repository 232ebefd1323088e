"""Find the past turns that bear on what was just said.

A turn alone often lacks its topic ("Yes, since May"), so it is also found by the passage around it.
The weights were fitted on LoCoMo: docs/figures.md says on which part.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Self

from headway.apps.chat.dates import Period, period_in, without_dates
from headway.apps.chat.history import COMPANION, USER, History, Turn
from headway.core.options import ModelSettings
from headway.core.threads import in_thread
from headway.memory.index import Hit, Memory
from headway.memory.words import terms_of

_TURNS, _PASSAGES = "turns", "passages"
_REACH = 2
_HITS, _RERANKED = 200, 40
_WEIGHTS = {
    "words": 1.7,
    "passage": 4.5,
    "meaning": 2.0,
    "meaning_before": 1.8,
    "speaker": 2.8,
    "month": 4.7,
    "week": 2.4,
    "length": 1.0,
}
# The reranker reads the turn itself, so only what lies around the turn is added to its score.
_WEIGHTS_WITH_RERANKER = {
    "reranker": 0.41,
    "passage": 2.8,
    "meaning_before": 0.9,
    "speaker": 1.6,
    "month": 3.4,
    "week": 2.0,
}
# Below this, the reranker sees no link at all.
_LEAST_RELEVANCE = -9.0
_ABOUT_TALK = frozenset(
    terms_of(
        "i me my we us you tell told say said talk speak spoke chat discuss mention about remember "
        "remind recall can again thing anything happen "
        "qué te dije conté hablamos de que t ai je dit ce est habe ich dir erzählt gesagt"
    )
)
_ABOUT_THE_COMPANION = re.compile(
    r"\byou (?:said|say|told|tell|suggest|recommend|mention|gave)", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Recalled:
    turn: Turn
    # Whether it is worth a place in a prompt, and is not merely the best there is.
    relevant: bool


class Recall:
    """Use it as `async with`. Entering brings the indexes up to date with the history."""

    def __init__(
        self, history: History, embedder: str | None, rerank: bool, settings: ModelSettings | None = None
    ) -> None:
        self._history = history
        self._rerank = rerank
        self._words = Memory(history.home.index(None))
        self._turns = Memory(history.home.index(embedder), embedder, settings) if embedder else self._words
        self._held = AsyncExitStack()
        self._speakers: set[str] = set()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as held:
            for memory in dict.fromkeys((self._words, self._turns)):
                await held.enter_async_context(memory)
            turns = await in_thread(self._history.turns)
            for memory, scope, wanted in self._entries(turns):
                stored = await memory.texts(scope)
                await memory.put(
                    scope, {key: text for key, text in wanted.items() if stored.get(key) != text}
                )
            # So that a model which cannot be had is found out now.
            await self._turns.search(_TURNS, "hello", 1)
            if self._rerank:
                await self._relevance("", [""])
            self._held = held.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._held.aclose()

    async def add(self, chat_so_far: Sequence[Turn], new: int) -> None:
        """Index the last `new` turns of a chat, and the passages that they extend."""
        for memory, scope, wanted in self._entries(chat_so_far[-new - 2 * _REACH :]):
            await memory.put(
                scope, dict(list(wanted.items())[-new - (_REACH if scope == _PASSAGES else 0) :])
            )

    async def search(self, query: str, now: float, limit: int, skip: Collection[int] = ()) -> list[Recalled]:
        names = [name for name in self._speakers - {USER, COMPANION} if _names(query, name)]
        speaker = COMPANION if _ABOUT_THE_COMPANION.search(query) else names[0] if len(names) == 1 else USER
        # Speakers are named all through a conversation, mostly by the other one.
        topic = " ".join(word for word in query.split() if not any(_names(word, name) for name in names))
        own = _by_id(await self._turns.search(_TURNS, query, _HITS, words=topic))
        around = _by_id(await self._words.search(_PASSAGES, topic, _HITS))
        period = period_in(query, now)
        found = await in_thread(partial(self._candidates, {*own, *around}, period))

        def signs_of(turn: Turn, before: Turn | None) -> dict[str, float]:
            hit, hit_before = own.get(turn.id), own.get(before.id) if before else None
            return {
                "words": hit.by_words if hit else 0,
                "passage": around[turn.id].by_words if turn.id in around else 0,
                "meaning": hit.by_meaning if hit else 0,
                "meaning_before": hit_before.by_meaning if hit_before else 0,
                "speaker": turn.speaker == speaker,
                "month": period is not None and period.covers(turn.time),
                "week": period is not None and period.is_close(turn.time),
                "length": math.log1p(len(terms_of(turn.text))),
            }

        signs = {turn: signs_of(turn, before) for turn, before in found.items() if turn.id not in skip}
        if period and not set(terms_of(without_dates(query))) - _ABOUT_TALK:
            # "What did I tell you yesterday?" has no topic, so the fullest turns of that time are meant.
            then = [one for one in signs if period.covers(one.time) and one.speaker == speaker]
            return [
                Recalled(one, True) for one in sorted(then, key=lambda one: -signs[one]["length"])[:limit]
            ]
        best = _ranked(signs, _WEIGHTS)[: max(_RERANKED, limit)]
        if self._rerank:
            logits = await self._relevance(query, [_with_question(turn, found[turn]) for turn in best])
            signs = {turn: signs[turn] | {"reranker": one} for turn, one in zip(best, logits, strict=True)}
            best = _ranked(signs, _WEIGHTS_WITH_RERANKER)
        return [Recalled(turn, _is_relevant(signs[turn])) for turn in best[:limit]]

    def _entries(self, turns: Sequence[Turn]) -> list[tuple[Memory, str, dict[str, str]]]:
        self._speakers |= {turn.speaker for turn in turns}
        passages = {}
        for _, group in groupby(sorted(turns, key=lambda turn: turn.chat), lambda turn: turn.chat):
            chat = list(group)
            for place, turn in enumerate(chat):
                near = chat[max(place - _REACH, 0) : place + _REACH + 1]
                passages[str(turn.id)] = "\n".join(one.text[:10_000] for one in near)
        own = {str(turn.id): f"{turn.speaker}: {turn.text[:10_000]}" for turn in turns}
        return [(self._turns, _TURNS, own), (self._words, _PASSAGES, passages)]

    def _candidates(self, ids: set[int], period: Period | None) -> dict[Turn, Turn | None]:
        """Those that were hit, follow a hit or are of the time named, each with the turn before it."""
        if period:
            where = "id IN (SELECT id FROM turns WHERE time BETWEEN ? AND ? LIMIT ?)"
            ids |= {turn.id for turn in self._history.turns(where, *period.close, 5 * _HITS)}
        near = sorted({number + offset for number in ids for offset in (-1, 0, 1)})
        turns = {turn.id: turn for turn in self._history.turns(f"id IN ({','.join(map(str, near))})")}
        return {
            turn: before if (before := turns.get(turn.id - 1)) and before.chat == turn.chat else None
            for turn in turns.values()
            if turn.id in ids or turn.id - 1 in ids
        }

    async def _relevance(self, query: str, texts: list[str]) -> list[float]:
        from headway.memory.reranker import relevance

        return await in_thread(partial(relevance, query, texts))


def _ranked(signs: dict[Turn, dict[str, float]], weights: dict[str, float]) -> list[Turn]:
    scores = {turn: sum(own[name] * weights[name] for name in weights) for turn, own in signs.items()}
    return sorted(scores, key=lambda turn: (-scores[turn], -turn.id))


def _is_relevant(signs: dict[str, float]) -> bool:
    if "reranker" in signs:
        return signs["reranker"] > _LEAST_RELEVANCE or bool(signs["week"])
    return bool(signs["words"] or signs["week"] or signs["meaning"] == 1)


def _by_id(hits: list[Hit]) -> dict[int, Hit]:
    return {int(hit.id): hit for hit in hits}


def _names(text: str, name: str) -> bool:
    return re.search(rf"\b{re.escape(name)}\b", text, re.IGNORECASE) is not None


def _with_question(turn: Turn, before: Turn | None) -> str:
    questions = re.findall(r"[^.!?]*\?", before.text[-1000:]) if before else []
    return " ".join([*(question.strip() for question in questions[-1:]), f"{turn.speaker}: {turn.text}"])
