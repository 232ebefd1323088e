"""Write down every answer from outside before acting on it, and give it back when asked again."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Protocol, TypeVar

from headway.core.control import Control
from headway.core.differences import call_difference, record_difference
from headway.core.errors import Diverged, OutcomeUnknown, Paused
from headway.core.records import Opening, Step, Tally

T = TypeVar("T")
# The kind of a model call. Every other kind is a name that the caller chose.
MODEL = ""


@dataclass(frozen=True, slots=True)
class Entry:
    """One call. A model's holds a `Request` and a `Reply`; any other holds JSON values."""

    branch: str
    number: int
    step: int
    kind: str
    request: Any
    answer: Any = None
    seconds: float = 0.0
    finished: bool = True


@dataclass(slots=True)
class Past:
    """What is already on record for an episode."""

    opening: Opening | None = None
    entries: dict[tuple[str, int], Entry] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    # Steps up to here came from another run, whose prompts may have been different.
    inherited: int = 0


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

    async def call(
        self,
        branch: str,
        kind: str,
        request: Any,
        perform: Callable[[Any], Awaitable[T]],
        side_effects: bool = False,
    ) -> T:
        number = self._counts.get(branch, 0)
        self._counts[branch] = number + 1
        step = self.step
        if self._past.entries and (entry := self._past.entries.pop((branch, number), None)):
            return self._recall(entry, kind, request)  # type: ignore[no-any-return]
        recorder = self._go_live(f"{'a model' if kind == MODEL else kind} is called, which is not on record")
        if side_effects:
            await recorder.save_call(Entry(branch, number, step, kind, request, finished=False))
        started = monotonic()
        try:
            answer = await perform(request)
        except Exception:
            # A failure leaves no entry, so a caller's own retry must take the same number.
            if not side_effects and self._counts[branch] == number + 1:
                self._counts[branch] = number
            raise
        await recorder.save_call(Entry(branch, number, step, kind, request, answer, monotonic() - started))
        return answer

    def open(self, opening: Opening) -> None:
        if self._past.opening is not None:
            self._compare(self._past.opening, opening)
        elif self._recorder is not None:
            self._recorder.save_opening(opening)

    def add_step(self, step: Step) -> bool:
        """Record the step, or check it against the record. True if it is new."""
        if step.number <= len(self._past.steps):
            self._compare(self._past.steps[step.number - 1], step)
            return False
        if self._recorder is None:
            raise Paused("the record ends here")
        self._recorder.save_step(step)
        return True

    def check_used_up(self, steps: int) -> None:
        """At the end of an episode: nothing on record may be left over."""
        if steps < len(self._past.steps):
            raise Diverged(self.step, f"the episode ends, but {len(self._past.steps)} steps are on record")
        if self._past.entries:
            first = min(self._past.entries.values(), key=lambda entry: entry.step)
            raise Diverged(first.step, f"the recorded call to {first.kind or 'a model'} is no longer made")

    def _recall(self, entry: Entry, kind: str, request: Any) -> Any:
        trusted = 0 < entry.step <= self._past.inherited and kind == entry.kind == MODEL
        if not trusted and (kind != entry.kind or request != entry.request):
            raise Diverged(self.step, call_difference(entry.kind, entry.request, kind, request))
        if not entry.finished:
            raise OutcomeUnknown(f"{kind} was started earlier and left no result, so it is not run again.")
        return entry.answer

    def _go_live(self, difference: str) -> Recorder:
        if self.step <= len(self._past.steps) and self._past.opening is not None:
            raise Diverged(self.step, difference)
        if self._recorder is None:
            raise Paused("the record ends here")
        self.control.check()
        return self._recorder

    def _compare(self, recorded: Opening | Step, now: Opening | Step) -> None:
        if difference := record_difference(recorded, now):
            raise Diverged(self.step, difference)
