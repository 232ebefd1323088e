"""Write down every answer from outside before acting on it, and give it back when asked again."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import Any, Protocol, TypeVar

from headway.core.control import Control
from headway.core.differences import call_difference, contrast, record_difference
from headway.core.errors import Diverged, Interruption, ModelError, OutcomeUnknown, Paused, UsageError
from headway.core.records import Opening, Step, Tally
from headway.core.secrets import lost_secrets, restored, same_but_for_secrets
from headway.core.tree import CallKey, Link, Tree

T = TypeVar("T")
# The kind of a model call. Every other kind is a name that the caller chose.
MODEL = ""
# A tool's kind is this and its name. Its answer is its result and whether it succeeded.
TOOL = "tool "
# The branches of a simulated user, of a task's own tools, and of scorers. No actor's name has a slash.
USER_BRANCH, TOOLS_BRANCH, SCORE_BRANCH = "/user", "/tools", "/score"
# That of a person who takes part in the world.
PERSON_BRANCH = "/person"


@dataclass(slots=True)
class Entry:
    """One call. A model's holds a `Request` and a `Reply`; any other holds JSON values."""

    branch: str
    number: int
    step: int
    kind: str
    request: Any
    answer: Any = None
    seconds: float | None = 0.0
    finished: bool = True
    # Within a nested agent, the step of that agent. `step` is always the episode's own.
    nested_step: int | None = None
    # Seconds since the episode began.
    started: float | None = field(default=None, compare=False)
    # The model that answered, if that is not the run's own.
    model: str | None = field(default=None, compare=False)
    # False for an imported call whose tokens are not known.
    metered: bool = True
    # Whose conversations it is part of: its branch, or an actor whose calls have many branches.
    # None for a call that is part of none, such as a tool's or one for embeddings.
    speaker: str | None = field(default=None, compare=False)
    link: Link | None = field(default=None, compare=False)
    # Why a request has no answer.
    error: str | None = None

    @property
    def key(self) -> CallKey:
        return self.branch, self.number

    def add_to(self, tree: Tree) -> None:
        """Put it in the tree, which gives it a link if it has none."""
        if self.speaker is None:
            return
        reply, error = self.answer, self.error
        if reply and reply.finish in ("rejected", "overflow"):
            reply, error = None, reply.reasoning
        message = reply.message if reply else None
        self.link = tree.add(self.key, self.speaker, self.request.messages, message, error, self.link).link


@dataclass(slots=True)
class Past:
    """What is already on record for an episode."""

    opening: Opening | None = None
    entries: dict[tuple[str, int], Entry] = field(default_factory=dict)
    # The requests that had no answer when it stopped. They are never recalled, and a resume makes them again.
    unanswered: dict[CallKey, Entry] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    # Nested agents' steps, by branch and number.
    nested: dict[tuple[str, int], Step] = field(default_factory=dict)
    # Steps up to here came from another run, whose prompts may have been different.
    inherited: int = 0
    # How long it has been played.
    seconds: float = 0.0
    # Whether placeholders stand for secrets anywhere in it.
    has_placeholders: bool = False


def tree_of(past: Past) -> Tree:
    """A node's key is that of its entry, among `entries` or else among `unanswered`."""
    tree = Tree()
    for entry in (*past.entries.values(), *past.unanswered.values()):
        entry.add_to(tree)
    return tree


def steps_in_order(past: Past, last: int | None = None) -> Iterator[Step]:
    """The episode's steps, up to `last`, each after the nested steps that worked for it."""
    working_for: dict[tuple[str, int | None], list[Step]] = defaultdict(list)
    for step in sorted(past.nested.values(), key=lambda step: (len(step.branch), step.branch, step.number)):
        working_for[step.branch.rpartition(">")[0], step.parent].append(step)

    def with_nested(steps: list[Step]) -> Iterator[Step]:
        for step in steps:
            yield from with_nested(working_for.get((step.branch, step.number), []))
            yield step

    return with_nested(past.steps[:last])


class Recorder(Protocol):
    """Keeps one episode's record, in the order given."""

    def save_opening(self, opening: Opening) -> None: ...

    def save_call(self, entry: Entry) -> Awaitable[None]:
        """Done once the entry would outlive a crash."""

    def save_step(self, step: Step) -> None: ...

    def save_end(self, tally: Tally) -> None: ...


class Journal:
    """One episode's calls and steps. With no recorder it only replays, and going live is a difference."""

    def __init__(self, recorder: Recorder | None, control: Control, past: Past | None = None) -> None:
        self.control = control
        self.step = 0
        self._recorder = recorder
        self._past = past or Past()
        self._counts: dict[str, int] = {}
        # Recorded calls that came through the endpoint. They are matched by their content, not their place.
        self.foreign = [
            one for one in self._past.entries.values() if one.kind == MODEL and one.request.envelope
        ]
        for entry in self.foreign:
            del self._past.entries[entry.branch, entry.number]
        # The latest request that came through the endpoint and failed, while any is unanswered.
        self.failed_foreign: Any = None
        # Once the endpoint is in use, steps are stored some time after their calls.
        self.steps_lag = False
        # Set by a replay. It takes out of a result whatever is allowed to vary.
        self.replay_mask: Callable[[str], str] | None = None
        self._origin = monotonic() - self._past.seconds
        # By branch: when its latest call of a tool started, and how long it took.
        self.timings: dict[str, tuple[float, float]] = {}
        # The branches whose calls no step depends on. They may fail, or be cancelled, and leave no trace.
        self.background: set[str] = set()
        self._owner = asyncio.current_task()
        self._in_flight: set[asyncio.Task[Any]] = set()
        # An agent may catch these, but what it does about them is not on record and would not replay.
        self.interruption: Interruption | None = None
        self._failed: dict[tuple[str, int], tuple[Entry, BaseException]] = {}
        self._abandoned: dict[tuple[str, int], asyncio.Task[Any]] = {}

    async def call(
        self,
        branch: str,
        kind: str,
        request: Any,
        perform: Callable[[Any], Awaitable[T]],
        side_effects: bool = False,
        nested_step: int | None = None,
    ) -> T:
        number = self._counts.get(branch, 0)
        self._counts[branch] = number + 1
        try:
            if self._past.entries and (entry := self._past.entries.pop((branch, number), None)):
                return self._recall(entry, kind, request)  # type: ignore[no-any-return]
            recorder = self._go_live(kind)
            start = Entry(branch, number, self.step, kind, request, None, 0, False, nested_step)
            failed = self._failed.get((branch, number))
            if failed and failed[0] != start:  # Not a retry but a fallback, which must not take its place.
                self._counts[branch] = number
                self._check_answered()
            is_own = asyncio.current_task() is self._owner and (branch, number) not in self._abandoned
            if is_own or branch in self.background:
                return await self._perform(recorder, start, perform, side_effects)
            return await self._shielded(start, partial(self._perform, recorder, start, perform, side_effects))
        except Interruption as interruption:
            self.interruption = self.interruption or interruption
            raise

    def check_rerun(self, call: str, recorded: str, now: str) -> None:
        """In a replay, a tool that runs again must give its recorded result. A resume goes on regardless."""
        if (mask := self.replay_mask) and not same_but_for_secrets(mask(recorded), mask(now)):
            difference = f"the result of {call} {contrast(mask(recorded), mask(now))}"
            self.interruption = self.interruption or Diverged(self.step, difference)
            raise self.interruption

    def clock(self) -> float:
        """Seconds since the episode began, without the time for which its run was stopped."""
        return monotonic() - self._origin

    @property
    def recorded_steps(self) -> Sequence[Step]:
        return self._past.steps

    def recorded_calls(self, branch: str) -> list[Entry]:
        """Those of a branch that have yet to be made again, in order."""
        return [entry for key, entry in self._past.entries.items() if key[0] == branch]

    def with_secrets(self, recorded: T) -> T:
        """Put the secrets back into a part of the record that the episode is given again."""
        if not self._past.has_placeholders:
            return recorded
        missing: set[str] = set()
        recorded = restored(recorded, missing)
        if missing and self._recorder:
            self.control.notice_once(lost_secrets(missing))
        return recorded

    def live_recorder(self) -> Recorder:
        """For a call that is not on record."""
        if self.interruption:
            raise self.interruption
        if self._recorder is None:
            raise Paused("the record ends here")
        self.control.check()
        return self._recorder

    def forget_if_unfinished(self, branch: str) -> None:
        """Let the next call be made again, if it was cut off and nothing has been built on that."""
        key = branch, self.next_number(branch)
        entry = self._past.entries.get(key)
        if entry and not entry.finished and self._recorder and self.step > len(self._past.steps):
            del self._past.entries[key]

    async def settle(self, wait: bool = True) -> None:
        """Before an episode is left: let its parallel calls finish and be stored, or else cancel them."""
        try:
            while wait and self._in_flight:
                await asyncio.wait(self._in_flight)
        finally:
            for task in self._in_flight:
                task.cancel()

    def open(self, opening: Opening) -> None:
        self._check_answered()
        if self._past.opening is not None:
            self._compare(self._past.opening, opening)
        elif self._recorder is not None:
            self._recorder.save_opening(opening)

    def add_step(self, step: Step) -> bool:
        """Record the step, or check it against the record. True if it is new."""
        if self.interruption or (self._failed and not step.branch):
            self._check_answered()
        if not step.branch and step.number <= len(self._past.steps):
            self._compare(self._past.steps[step.number - 1], step)
            return False
        if step.branch and (recorded := self._past.nested.get((step.branch, step.number))):
            self._compare(recorded, step)
            return False
        if self._recorder is None:
            raise Paused("the record ends here")
        self._recorder.save_step(step)
        return True

    @property
    def has_failed_call(self) -> bool:
        """Whether a call to the outside was left without an answer."""
        return bool(self._failed)

    @property
    def unanswered(self) -> Any:
        """A request that no model answered, or None."""
        own = (start.request for start, _ in self._failed.values() if start.kind == MODEL)
        return next(own, self.failed_foreign)

    def next_number(self, branch: str) -> int:
        return self._counts.get(branch, 0)

    def has_next_call(self, branch: str) -> bool:
        return (branch, self.next_number(branch)) in self._past.entries

    def drop_turn(self) -> None:
        """The episode ends in mid-turn, so what that turn left unanswered or unasked is no fault."""
        self._failed.clear()
        self.foreign.clear()
        self._past.entries = {
            key: entry for key, entry in self._past.entries.items() if entry.step != self.step
        }

    def skip_branch(self, branch: str) -> list[Entry]:
        """Pass over the calls that were made inside one whose answer is already known."""
        inside = (f"{branch}/", f"{branch}#")
        keys = [
            key
            for key in (*self._past.entries, *self._failed)
            if key[0] == branch or key[0].startswith(inside)
        ]
        for key in keys:
            self._failed.pop(key, None)
        return [self._past.entries.pop(key) for key in keys if key in self._past.entries]

    def check_used_up(self, steps: int) -> None:
        """At the end of an episode: nothing on record may be left over."""
        self._check_answered()
        if steps < len(self._past.steps):
            raise Diverged(self.step, f"the episode ends, but {len(self._past.steps)} steps are on record")
        if left := [
            *self._past.entries.values(),
            *(one for one in self.foreign if one.request.envelope.is_generation),
        ]:
            first = min(left, key=lambda entry: entry.step)
            raise Diverged(first.step, f"the recorded call to {first.kind or 'a model'} is no longer made")

    def _recall(self, entry: Entry, kind: str, request: Any) -> Any:
        trusted = 0 < entry.step <= self._past.inherited and kind == entry.kind == MODEL
        if not trusted and (kind != entry.kind or not same_but_for_secrets(entry.request, request)):
            raise Diverged(self.step, call_difference(entry.kind, entry.request, kind, request))
        if not entry.finished:
            raise OutcomeUnknown(f"{kind} was started earlier and left no result, so it is not run again.")
        self._keep_timing(entry)
        return self.with_secrets(entry.answer)

    async def _perform(
        self, recorder: Recorder, start: Entry, perform: Callable[[Any], Awaitable[T]], side_effects: bool
    ) -> T:
        key = start.branch, start.number
        if side_effects:
            await recorder.save_call(start)
        began = self.clock()
        try:
            answer = await perform(start.request)
        except BaseException as failure:
            self._note_failure(start, failure, frees_number=not side_effects)
            raise
        if key not in self._abandoned:
            self._failed.pop(key, None)
        head = start.branch, start.number, start.step, start.kind, start.request
        entry = Entry(*head, answer, self.clock() - began, True, start.nested_step, began)
        self._keep_timing(entry)
        await recorder.save_call(entry)
        return answer

    def _keep_timing(self, entry: Entry) -> None:
        if entry.kind and entry.started is not None and entry.seconds is not None:
            self.timings[entry.branch] = entry.started, entry.seconds

    async def _shielded(self, start: Entry, perform: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """A strand may be cancelled, but its call is being paid for. A retry waits for that same call."""
        key = start.branch, start.number
        task: asyncio.Task[T] | None = self._abandoned.pop(key, None)
        if task is None:
            task = asyncio.create_task(perform())
            self._in_flight.add(task)
            task.add_done_callback(self._landed)
        try:
            answer = await asyncio.shield(task)
        except asyncio.CancelledError as cancelled:
            self._abandoned[key] = task
            self._note_failure(start, cancelled, frees_number=True)
            raise
        self._failed.pop(key, None)
        return answer

    def _note_failure(self, start: Entry, failure: BaseException, frees_number: bool) -> None:
        if start.branch not in self.background:
            self._failed.setdefault((start.branch, start.number), (start, failure))
        # A failure leaves no entry, so a caller's own retry must take the same number.
        if frees_number and self._counts[start.branch] == start.number + 1:
            self._counts[start.branch] = start.number

    def _landed(self, task: asyncio.Task[Any]) -> None:
        self._in_flight.discard(task)
        if not task.cancelled():
            task.exception()  # Its caller may be gone. `_failed` has it all the same.

    def _check_answered(self) -> None:
        if self.interruption:
            raise self.interruption
        for start, failure in self._failed.values():
            if isinstance(failure, ModelError | Interruption):
                raise failure
            raise UsageError(
                f"The call to {start.kind or 'a model'} raised {type(failure).__name__}, and the code "
                "went on without it, which could not be resumed. Retry that call at once on the same "
                "context, or return its failure as a value."
            )

    def _go_live(self, kind: str) -> Recorder:
        is_behind = self.step <= len(self._past.steps) and self._past.opening is not None
        if is_behind and not (self.interruption or self.steps_lag):
            raise Diverged(self.step, f"{kind or 'a model'} is called, which is not on record")
        return self.live_recorder()

    def _compare(self, recorded: Opening | Step, now: Opening | Step) -> None:
        if difference := record_difference(recorded, now):
            raise Diverged(self.step, difference)
