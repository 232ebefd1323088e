"""Answer a program's request from the journal, or else from its model, and store the answer first."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from headway.core.errors import Diverged, ModelError, Paused
from headway.core.journal import MODEL, Entry, Journal
from headway.core.messages import Request
from headway.endpoint.matching import Masks, RecordedCalls
from headway.endpoint.upstream import Upstream
from headway.models.forwarding import rejection
from headway.wire.formats import error_reply
from headway.wire.proxied import as_proxied
from headway.wire.split_secrets import with_secrets_joined

# Beside twice the longest pause on record: how long a request waits for the recorded ones to be made.
_PATIENCE_SECONDS = 3.0


class JournaledCalls:
    """`upstream` is None in a replay."""

    def __init__(
        self,
        journal: Journal,
        actor: str,
        masks: Masks,
        upstream: Upstream | None,
        seed: int | None,
        is_finished: bool,
    ) -> None:
        """With a `seed`, equal requests get seeds by which the cache tells them apart."""
        self._journal = journal
        self._actor = actor
        self._masks = masks
        self._upstream = upstream
        self._seed = seed
        self._is_finished = is_finished
        self.recorded = [entry for entry in journal.foreign if entry.branch.startswith(f"{actor}/")]
        self._waiting = RecordedCalls(self.recorded, masks)
        self._made = max((entry.number + 1 for entry in self.recorded), default=0)
        self._occurrences: Counter[Hashable] = Counter()
        self._matched = asyncio.Event()
        pauses = [
            (after.started or 0) - (before.started or 0) - (before.seconds or 0)
            for before, after in pairwise(self.recorded)
        ]
        self._patience = _PATIENCE_SECONDS + 2 * max([0, *pauses])
        # By request: the outages that no later attempt has made up for.
        self.failures: dict[Hashable, ModelError] = {}
        self._outages: list[Entry] = []

    @property
    def has_more(self) -> bool:
        """Whether some recorded call has yet to be made again."""
        return bool(self._waiting.left)

    def take(self, request: Request) -> Entry | None:
        if entry := self._waiting.take(request):
            self._journal.foreign[:] = [one for one in self._journal.foreign if one is not entry]
            entry.answer = self._journal.with_secrets(entry.answer)
            self._matched.set()
            self._next_seed(request)
            if self._upstream:
                self._upstream.remember(entry.answer)
        return entry

    async def wait_to_go_live(self, request: Request) -> None:
        """For a request that is not on record. It raises if the request should have been."""
        assert request.envelope is not None
        if self._is_turn_on_record() and (self._upstream is None or request.envelope.is_generation):
            raise self._diverged(request)
        # Of parallel calls, this may be one that was in flight when the others were stored.
        while self._waiting.left and request.envelope.is_generation:
            left = len(self._waiting.left)
            self._matched.clear()
            with suppress(TimeoutError):
                await self._journal.control.unless_stopped(
                    asyncio.wait_for(self._matched.wait(), self._patience)
                )
            if len(self._waiting.left) == left:
                raise self._diverged(request, f"no recorded request came for {self._patience:.0f} s, and ")

    async def make(self, request: Request, place: Callable[[Entry], None]) -> Entry:
        """`place` gives the entry its branch and its step, once there is a reply."""
        recorder, began = self._journal.live_recorder(), self._journal.clock()
        if self._upstream is None:
            raise Paused("the record ends here")
        number, self._made = self._made, self._made + 1
        entry = Entry("", number, 0, MODEL, request, started=began)
        entry.model = self._upstream.model_of(as_proxied(request))
        try:
            sent = replace(request, index=number, seed=self._next_seed(request))
            entry.answer = await self._upstream.complete(sent)
        except ModelError as failure:
            self.note_failure(request, failure)
            entry.answer = rejection(
                str(failure), error_reply(as_proxied(request).provider, 502, str(failure))
            )
            self._outages.append(entry)
            raise
        finally:
            entry.seconds = self._journal.clock() - began
        self.clear_failure(request)
        place(entry)
        joined = with_secrets_joined(entry.answer, request)
        stored = [*self._outages_made_up_for(entry), replace(entry, answer=joined)]
        for saved in [recorder.save_call(one) for one in stored]:
            await saved
        return entry

    def _outages_made_up_for(self, answered: Entry) -> list[Entry]:
        """Those after which the agent asked another model the same. They must fail again in a replay."""
        if not self._outages or answered.answer.finish == "rejected":
            return []
        question, found = answered.request.messages[-1].text, []
        for outage in [one for one in self._outages if one.request.messages[-1].text == question]:
            if self._masks.identity(outage.request) not in self.failures:
                self._outages.remove(outage)  # It was a plain retry.
            elif as_proxied(outage.request).model != as_proxied(answered.request).model:
                self._outages.remove(outage)
                outage.branch, outage.step = f"{self._actor}/requests", answered.step
                found.append(outage)
        for outage in found:
            self.clear_failure(outage.request)
        return found

    def note_failure(self, request: Request, failure: ModelError) -> None:
        self.failures[self._masks.identity(request)] = failure
        self._journal.failed_foreign = request

    def clear_failure(self, request: Request) -> None:
        if self.failures:
            self.failures.pop(self._masks.identity(request), None)
        if not self.failures:
            self._journal.failed_foreign = None

    def _next_seed(self, request: Request) -> int:
        if self._seed is None:
            return 0
        identity = hash(self._masks.identity(request))
        self._occurrences[identity] += 1
        return self._seed + self._occurrences[identity]

    def _is_turn_on_record(self) -> bool:
        """Then every call of it is too."""
        details = [step.details for step in self._journal.recorded_steps[self._journal.step - 1 :]]
        return self._is_finished or any(one.is_answer or one.conversation is None for one in details)

    def _diverged(self, request: Request, lead: str = "") -> Diverged:
        step, difference = self._waiting.difference(request)
        return Diverged(step or self._journal.step, lead + difference)
