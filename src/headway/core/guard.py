"""Tell when an agent is stuck: it repeats itself, and has learnt or changed nothing since.

An action with a result that it has not had before is news: the agent learnt something, or may have changed
something. A step is a repeat if it gets the same results for the same actions, with no news since the last
time. Those actions are then stuck until there is news. The guard, `looped` and repetition all use this rule.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from headway.core.attachments import Attachment
from headway.core.details import Details, Refusal
from headway.core.options import GuardMode
from headway.core.records import Call, Decision
from headway.core.sandbox import TIMES
from headway.core.searching import quick_search
from headway.core.text import excerpt

# How often `block` asks again within one step.
GUARD_RETRIES = 3
# A new call with a familiar result may be an edit, or mere padding beside a repeated call.
# It counts as a change for this many such steps in a row.
_MOST_PADDED_STEPS = 8
_FIRST_WORD = re.compile(r"\s*([\w.-]*)")
# These differ from one try to the next, and tell the agent nothing.
_NOISE = re.compile(
    "|".join(
        [
            TIMES,
            # A time on the whole minute is more likely an appointment than a reading of the clock.
            r"\b(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:(?:\d\d[.,]\d+|(?!00)\d\d)",
            r"\b(?i:(?:request|trace|correlation)[ _-]?id|timestamp)\W{1,4}[\w.:+-]+",
            r"\b\d+ (?:try|tries|attempts?|guess|guesses) (?:left|remaining)",
            r"\b(?i:tries|attempts|guesses) (?:left|remaining): \d+",
        ]
    )
)
# Each kind of noise above has one of these.
_SIGN_OF_NOISE = (
    r" in \d+\.\d|\d\d:\d\d"
    r"|(?i:(?:request|trace|correlation)[ _-]?id|timestamp)"
    r"|(?i:try|tries|attempts?|guess|guesses) (?:left|remaining)"
)


class Attempt(NamedTuple):
    """One tool call, or an action that calls no tool, and what came of it."""

    action: str
    result: str


class Ruling(NamedTuple):
    """What the guard does about a step that is stuck. The agent is told the `notice`."""

    notice: str
    is_refused: bool = False
    # It has been refused so often that the episode ends.
    is_stuck: bool = False


def actions_in(action: str, calls: int) -> list[str]:
    """Split a step's action into its calls, which have a line each."""
    lines = action.split("\n")
    return lines if len(lines) == calls else [action]


def attempts_in(
    action: str, calls: Sequence[Call], observation: str, attachments: Iterable[Attachment] = ()
) -> list[Attempt]:
    """Pictures are part of a result. A reminder beside the results of calls is not."""
    pictures = "".join(f" (attachment {attachment.digest[:12]})" for attachment in attachments)
    actions, results = actions_in(action, len(calls)), [call.result for call in calls]
    if not any(results):
        results = [observation] * len(actions)
    elif len(actions) != len(results):
        results = ["\n".join(results)]
    return [Attempt(action, result + pictures) for action, result in zip(actions, results, strict=True)]


def without_noise(text: str) -> str:
    """Leave out clock times, request ids and counts of tries, unless they are all that the text says."""
    quiet = _NOISE.sub("", text) if quick_search(_SIGN_OF_NOISE)(text) else text
    return quiet.strip() or text


class Guard:
    """Follows one actor, or one conversation of a program.

    A state key tells exactly what has changed, so an action is stuck in any state in which it was taken.
    `changes` counts the states that a sandbox's files have had. Each new one is news.
    """

    def __init__(
        self,
        may_repeat: Iterable[str] = (),
        theta: float = 1.0,
        changes: Callable[[], int] | None = None,
        mode: GuardMode = "off",
    ) -> None:
        self._mode = mode
        self._may_repeat = {tool.casefold() for tool in may_repeat}
        self._changes, self._changes_seen = changes, 0
        self._exact = _Memory()
        # Only the measure takes similar actions for equal ones.
        self._similar = (RepeatCounter(theta), _Memory()) if theta < 1 else None
        self._views: set[int] = set()
        # By state and action: the step at which it was last taken, and its result.
        self._stuck: dict[Hashable, dict[str, tuple[int, str]]] = {}

    def exempts(self, action: str) -> bool:
        word = _FIRST_WORD.match(action) if self._may_repeat else None
        return word is not None and word[1].casefold() in self._may_repeat

    def record(self, attempts: Sequence[Attempt], step: int, state: Hashable = None) -> bool:
        """Take in a step, and return whether it is a repeat."""
        self._look_for_changes()
        if any(self.exempts(attempt.action) for attempt in attempts):
            # The agent is waiting for something, so what it does between two polls is no loop either.
            self.note_news()
            return False
        keys = [((state, action), hash(without_noise(result))) for action, result in attempts]
        is_news, repeated = self._exact.add(keys)
        if is_news:
            self._stuck.pop(None, None)
        for attempt, is_repeated in zip(attempts, repeated, strict=True):
            if is_repeated or state is not None:
                self._stuck.setdefault(state, {})[attempt.action] = step, attempt.result
        if self._similar:
            counter, memory = self._similar
            _, repeated = memory.add([(counter.first_like(action), result) for (_, action), result in keys])
        return any(repeated)

    def see(self, view: str) -> None:
        """Take in what the agent is shown besides the results of its actions."""
        if (key := hash(without_noise(view))) not in self._views:
            self._views.add(key)
            self.note_news()

    def note_news(self) -> None:
        self._stuck.pop(None, None)
        self._exact.since_news.clear()
        if self._similar:
            self._similar[1].since_news.clear()

    def objection(self, actions: Sequence[str], state: Hashable = None) -> str | None:
        """Say what came of these actions before, if the step that takes them is stuck."""
        self._look_for_changes()
        known = self._stuck.get(state, {})
        stuck = [action for action in actions if action in known]
        if not stuck or any(map(self.exempts, actions)):
            return None
        if len(stuck) < len(actions) and self._exact.padded_steps <= _MOST_PADDED_STEPS:
            return None
        step, result = known[stuck[0]]
        return f'You already tried "{excerpt(stuck[0], 80)}" at step {step}, and got: {excerpt(result, 300)}'

    def rule_on(
        self, actions: Sequence[str], decision: Decision, details: Details, state: Hashable = None
    ) -> Ruling | None:
        """Warn of a stuck step or refuse it, and note that in the step's details. None lets it pass."""
        objection = None if self._mode == "off" else self.objection(actions, state)
        if objection is None:
            return None
        if self._mode == "warn":
            details.warning = f"You are going in circles. {objection}"
            return Ruling(f"{details.warning}\nTry something different.")
        refusal = Refusal(action=decision.action, thought=decision.thought, reason=objection)
        details.refused = [*details.refused, refusal]
        notice = f"Refused. {objection}\nChoose a different action."
        return Ruling(notice, is_refused=True, is_stuck=len(details.refused) > GUARD_RETRIES)

    @property
    def may_refuse(self) -> bool:
        return self._mode == "block" and bool(self.stuck_actions())

    def stuck_actions(self, state: Hashable = None) -> list[str]:
        self._look_for_changes()
        return list(self._stuck.get(state, ()))

    def _look_for_changes(self) -> None:
        if self._changes and self._changes() != self._changes_seen:
            self._changes_seen = self._changes()
            self.note_news()


class _Memory:
    """The pairs of an action and a result that an agent has met, ever and since its latest news."""

    def __init__(self) -> None:
        self.since_news: set[tuple[Hashable, int]] = set()
        self.padded_steps = 0
        self._pairs: set[tuple[Hashable, int]] = set()
        self._actions: set[Hashable] = set()
        self._results: set[int] = set()

    def add(self, pairs: Sequence[tuple[Hashable, int]]) -> tuple[bool, list[bool]]:
        """Return whether the step is news, and for each pair whether it is a repeat."""
        new = [pair for pair in pairs if pair not in self._pairs]
        has_learnt = any(action in self._actions or result not in self._results for action, result in new)
        is_padded = 0 < len(new) < len(pairs) and not has_learnt
        self.padded_steps = self.padded_steps + 1 if is_padded else 0
        if is_news := bool(new) and self.padded_steps <= _MOST_PADDED_STEPS:
            self.since_news.clear()
        repeated = [pair in self.since_news for pair in pairs]
        self.since_news.update(pairs)
        for action, result in new:
            self._pairs.add((action, result))
            self._actions.add(action)
            self._results.add(result)
        return is_news, repeated


class RepeatCounter:
    """In a game, a move is a repeat if its Levenshtein ratio to an earlier one is at least `theta`."""

    def __init__(self, theta: float = 1.0) -> None:
        self.count = 0
        self._theta = theta
        # For each action, the first of those that it resembles.
        self._firsts: dict[str, str] = {}
        self._met: set[tuple[str, int]] = set()

    def add(self, action: str) -> bool:
        repeated = action in self._firsts or self.first_like(action) != action
        self.count += repeated
        return repeated

    def add_with_result(self, attempt: Attempt, view: str) -> bool:
        """In a task that may be no game, the action must also have met this view and result before."""
        key = self.first_like(attempt.action), hash((without_noise(view), without_noise(attempt.result)))
        repeated = key in self._met
        self._met.add(key)
        self.count += repeated
        return repeated

    def first_like(self, action: str) -> str:
        if action not in self._firsts:
            self._firsts[action] = self._first_similar(action) if self._theta < 1 else action
        return self._firsts[action]

    def _first_similar(self, action: str) -> str:
        from rapidfuzz import fuzz, process

        # The margin keeps a ratio of exactly theta from being lost to rounding.
        cutoff = max(self._theta * 100 - 1e-5, 0)
        found = process.extractOne(action, self._firsts.keys(), scorer=fuzz.ratio, score_cutoff=cutoff)
        return action if found is None else self._firsts[found[0]]


def repetition_rate(repeats: int, chances: int) -> float:
    """Repeats over the steps that could have been one, which is every step but the first."""
    return repeats / chances if chances > 0 else 0.0
