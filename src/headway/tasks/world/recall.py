"""Keep an episode's facts in a memory, and retrieve those that bear on the task in hand."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterable

from headway.memory.index import Memory
from headway.tasks.world.facts import EVERYBODY, HEARD, Facts
from headway.tasks.world.level import Level

MOST_RETRIEVED = 30
_MOST_HEARD, _HEARD_ABOUT_A_NAME = 15, 4
# Many names share a word, and a short sentence about another can outrank a long one about this.
_HITS_FOR_A_NAME = 50
_HITS_FOR_THE_QUESTION = 6


class Recall:
    def __init__(self, memory: Memory, level: Level) -> None:
        self._memory = memory
        self._level = level
        # Episodes, runs and machines may share one database.
        self._prefix = secrets.token_hex(8)
        self._stored: Facts = {}

    async def update(self, facts: Facts) -> None:
        """Write only what has changed."""
        for owner, sentences in facts.items():
            before = self._stored.get(owner, {})
            if gone := before.keys() - sentences.keys():
                await self._memory.delete(self._scope(owner), gone)
            if changed := {key: text for key, text in sentences.items() if before.get(key) != text}:
                await self._memory.put(self._scope(owner), changed)
        self._stored = facts

    async def held(self) -> Facts:
        return {owner: await self._memory.texts(self._scope(owner)) for owner in self._stored}

    async def forget(self) -> None:
        for owner in self._stored:
            await self._memory.clear(self._scope(owner))

    async def retrieve(self, actor: str, question: str) -> list[str]:
        """The facts about each name in the question, then about each name in those, and so on.

        One search would not do: what is wanted next is often several trades away from the goal's words.
        """
        scopes = [self._scope(EVERYBODY), self._scope(actor)]
        hits = await self._memory.search(scopes, question, MOST_RETRIEVED)
        # Speech and a level's own sentences are filed under no name, so the question's words must find them.
        found = {
            hit.id: hit.text
            for hit in [hit for hit in hits if hit.id.startswith("/")][:_HITS_FOR_THE_QUESTION]
        }
        names = self.names_in([question, *found.values()])
        most_hits = _HITS_FOR_A_NAME + sum(key.startswith(HEARD) for key in self._stored[actor])
        for name in names:
            if sum(not key.startswith(HEARD) for key in found) >= MOST_RETRIEVED:
                break
            hits = await self._memory.search(scopes, name, most_hits)
            about = {
                hit.id: hit.text
                for hit in sorted(hits, key=lambda hit: hit.id)
                if self._is_about(hit.id, hit.text, name)
            }
            for key in [key for key in about if key.startswith(HEARD)][:-_HEARD_ABOUT_A_NAME]:
                del about[key]
            found |= about
            names += [other for other in self.names_in(about.values()) if other not in names]
        # A level's own sentences take the places that are left.
        known = self._stored[EVERYBODY] | self._stored[actor]
        found |= {
            key: text for key, text in known.items() if key.startswith("/") and not key.startswith(HEARD)
        }
        # Speech has places of its own, so that no amount of it pushes the world out.
        heard = [key for key in found if key.startswith(HEARD)]
        kept = {*heard[:_MOST_HEARD], *[key for key in found if key not in heard][:MOST_RETRIEVED]}
        return [text for key, text in found.items() if key in kept]

    def names_in(self, texts: Iterable[str]) -> list[str]:
        words = dict.fromkeys(word for text in texts for word in re.findall(r"\w+", text.lower()))
        return [word for word in words if word in self._level.things or word in self._level.actors]

    def _is_about(self, key: str, text: str, name: str) -> bool:
        return key.startswith(f"{name}/") or (key.startswith("/") and name in self.names_in([text]))

    def _scope(self, owner: str) -> str:
        return f"world {self._prefix} {owner}"
